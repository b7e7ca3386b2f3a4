// The figures at the top of a model's page.

import { h } from "./dom.js";
import { NOTHING, count, counted, estimate, percent, placeOf, reading, withUnits, words } from "./format.js";
import { isRegression, labelAge, ownScore, score, scoreName } from "./health.js";
import { flagged, tile } from "./widgets.js";

const STATUSES = {
  warming_up: "Waiting for labels to learn from",
  filled: "A missing tag was estimated",
  repaired: "A drifting tag was replaced",
  not_running: "The plant is not running",
  out_of_range: "A tag is outside its valid range",
  frozen_input: "A tag is frozen",
  no_data: "No tag has a reading",
};

export function nowTiles(status, latest) {
  const { config, metrics, counts, waiting } = status;
  const { scored, baselines } = metrics.recent;
  const unserved = waiting.frozen || waiting.approval;
  return h(
    "div.tiles",
    prediction(latest, config),
    tile(
      scoreName(config),
      score(ownScore(metrics.recent), config),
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
  const caveat = status !== "ok" && flagged("notice", STATUSES[status] ?? words(status));
  if (value == null) return tile("Prediction", NOTHING, caveat, placeOf(latest));
  if (!isRegression(config)) {
    const sure = `${percent(Math.max(...Object.values(probabilities)), 0)} likely`;
    return tile(
      "Prediction",
      reading(value),
      source === "supervised" ? sure : `${sure}, by the ${source}`,
      placeOf(latest),
      caveat,
    );
  }
  const [middle, low, high] = estimate(value, lower, upper);
  const interval = lower != null && `${low} to ${high} (${percent(config.intervals.level, 0)} interval)`;
  return tile("Prediction", withUnits(middle, config.units), interval, placeOf(latest), caveat);
}
