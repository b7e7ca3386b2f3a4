// The figures at the top of a model's page.

import { h } from "./dom.js";
import { NOTHING, count, counted, estimate, percent, placeOf, reading, withUnits } from "./format.js";
import { isRegression, labelAge, ownScore, score, scoreName } from "./health.js";
import { risk, statusInWords } from "./verdicts.js";
import { flagged, tile } from "./widgets.js";

export function nowTiles(status, latest) {
  const { config, metrics, counts, waiting } = status;
  const { scored, baselines } = metrics.recent;
  const unserved = waiting.frozen || waiting.approval;
  const expected = isRegression(config) ? status.expected_error : 1 - status.expected_error;
  return h(
    "div.tiles",
    prediction(latest, config),
    tile(
      scoreName(config),
      score(ownScore(metrics.recent), config),
      status.expected_error != null && `Expected now: ${score(expected, config)}`,
      baselines.last_label != null && `${score(baselines.last_label, config)} by holding the last result`,
      scored ? `Over the last ${counted(scored, "label")}` : "No label has been scored yet",
    ),
    tile("Last label received", ...labelAge(status), counts.labels > 0 && `${counted(counts.labels, "label")} in all`),
    tile(
      "Version served",
      status.version ? count(status.version) : "None yet",
      `${counted(counts.learned, "label")} learned`,
      unserved
        ? "Newer learning is held back"
        : waiting.partial_batch > 0 && `${count(waiting.partial_batch)} in the next batch`,
    ),
  );
}

function prediction(latest, config) {
  if (!latest) return tile("Prediction", NOTHING, "No readings have come yet");
  const { value, lower, upper, probabilities, status, source } = latest;
  if (value == null) return tile("Prediction", NOTHING, flagged("notice", statusInWords(latest)), placeOf(latest));
  const caveat = status !== "ok" && flagged("warning", h("strong", "Doubtful: "), statusInWords(latest));
  const without = latest.without && `Without ${latest.without.join(", ")}`;
  const figure = (text) => (caveat ? h("span.doubtful", text) : text);
  if (!isRegression(config)) {
    const sure = `${percent(Math.max(...Object.values(probabilities)), 0)} likely`;
    return tile(
      "Prediction",
      figure(reading(value)),
      source === "supervised" ? sure : `${sure}, by the ${source}`,
      placeOf(latest),
      caveat,
      without,
    );
  }
  const [middle, low, high] = estimate(value, lower, upper);
  const interval = lower != null && `${low} to ${high} (${percent(config.intervals.level, 0)} interval)`;
  const offSpec = latest.off_spec != null && `Off-spec risk ${risk(latest.off_spec)}`;
  return tile("Prediction", figure(withUnits(middle, config.units)), caveat, without, interval, offSpec, placeOf(latest));
}
