// How the model adapted: a timeline of mechanisms and corrections, and the reason for each step.

import { h } from "./dom.js";
import { count, counted, number, percent, place } from "./format.js";
import { isRegression } from "./health.js";
import { laneNames, markers, points, shaded } from "./marks.js";
import { hover } from "./plot.js";
import { bars, empty, note } from "./widgets.js";

const STEPS_SHOWN = 20;
const [MOST_LANES, LANE_PIXELS] = [12, 34];
const CORRECTED = "Corrected in hindsight";

export function mechanismFigure(series, view, picked, colours) {
  const list = points(series.mechanisms, view);
  if (!list.length) return { empty: "The model did not adapt in this range." };
  const totals = new Map();
  const chosen = list.flatMap((point) => {
    const steps = Object.values(point.mechanisms).reduce((sum, times) => sum + times);
    return Object.entries(point.mechanisms).map(([name, times]) => {
      totals.set(name, (totals.get(name) ?? 0) + times);
      return { ...point, name, times, steps };
    });
  });
  const corrected = list.filter((point) => point.corrections);
  const names = [...totals.keys()]
    .sort((a, b) => totals.get(b) - totals.get(a))
    .slice(0, MOST_LANES)
    .sort();
  const lanes = corrected.length ? [...names, CORRECTED] : names;
  totals.set(
    CORRECTED,
    corrected.reduce((sum, point) => sum + point.corrections, 0),
  );
  const y = (lane) => lanes.length - 1 - lane + 0.25;
  const marks = chosen.filter((point) => names.includes(point.name));
  const pickable = (trace, list) => ({ ...trace, customdata: list.map(({ start, end }) => ({ start, end })) });
  const describe = (point) =>
    hover(
      point.when,
      `${point.name}: ${count(point.times)} of ${counted(point.steps, "step")}`,
      "Click for the reason",
    );
  const describeCorrection = (point) =>
    hover(point.when, counted(point.corrections, "correction"), "Click for the reason");
  const size = marks.map((point) => 3 + 4 * Math.sqrt(point.times / point.steps));
  const square = { symbol: "square", size, color: colours.series, opacity: 1, line: { width: 0 } };
  return {
    height: Math.max(210, 32 + LANE_PIXELS * lanes.length),
    yaxis: { range: [0, lanes.length], dtick: 1, showticklabels: false },
    annotations: laneNames(
      lanes.map((name) => `${name} (${count(totals.get(name))})`),
      (lane) => y(lane) + 0.13,
      colours,
    ),
    shapes: picked
      ? [{ ...shaded(picked.start, picked.end, colours.band), line: { width: 4, color: colours.band } }]
      : [],
    traces: [
      pickable(
        markers(marks, (point) => y(names.indexOf(point.name)), square, describe),
        marks,
      ),
      pickable(
        markers(
          corrected,
          () => y(names.length),
          { symbol: "diamond", size: 7, color: colours.text },
          describeCorrection,
        ),
        corrected,
      ),
    ],
    legend: [
      ["chosen", "Mechanism chosen"],
      corrected.length > 0 && ["diamond", "Correction"],
      ["none", "Click a mark for its reason"],
    ],
  };
}

/** The last of `every` step that lie in a span, the newest first. */
export function stepList(every, { start, end, timestamped }, config, firstOpen) {
  const steps = every
    .filter(({ time }) => time >= start && time <= end)
    .slice(-STEPS_SHOWN)
    .reverse();
  if (!steps.length) return empty("No steps.");
  const item = (step, index) =>
    h(
      "details",
      { "data-key": `${step.id} ${firstOpen}`, open: firstOpen && !index },
      h(
        "summary",
        h("time", place(step.time, timestamped)),
        h(
          "span",
          { first_fit: "First fit", quarantine: "Set aside" }[step.kind] ?? step.mechanism,
          step.correction?.overruled && " ◆",
        ),
      ),
      reason(step, config),
    );
  return h("div.steps", steps.map(item));
}

function reason({ message, losses, mechanism, correction, strategy, version }, config) {
  // A bank's loss for classes is a score of its probabilities, not a share of wrong answers.
  const spelled = isRegression(config) || strategy === "bank" ? (loss) => number(loss, 3) : percent;
  const compared = (title, found, winner, remark) => {
    const bar = ([name, loss]) => ({
      name: name === winner ? `${name} (${remark})` : name,
      value: loss ?? 0,
      text: spelled(loss),
      tone: name === winner ? "ours" : null,
    });
    const items = Object.entries(found ?? {}).map(bar);
    return items.length > 0 && [h("h4", title), bars(items)];
  };
  return h(
    "div.reason",
    h("p", message),
    compared(
      strategy === "bank" ? "Recent loss of the best members" : "Loss of each mechanism",
      losses,
      mechanism,
      "chosen",
    ),
    correction?.overruled &&
      compared("The step before, in hindsight", correction.losses, correction.best, "kept instead"),
    version > 0 && note(`Version ${count(version)}`),
  );
}
