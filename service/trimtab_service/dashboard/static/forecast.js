// What is already on its way: the forecast on the trend, and when it reaches a limit.

import { h } from "./dom.js";
import { SECOND, counted, duration, estimate, place, reading, withUnits } from "./format.js";
import { area, known, line } from "./marks.js";
import { hover } from "./plot.js";
import { flagged, note } from "./widgets.js";

/** Its steps with their places on the chart's axis. */
export const stepsOf = ({ steps, latest }) =>
  steps.map((step) => ({ ...step, x: step.timestamp ? Date.parse(step.timestamp) : latest.row + step.rows_ahead }));

export function withForecast(figure, steps, view, { units }, colours) {
  if (figure.empty || !steps.length) return figure;
  const describe = (step) => {
    const [middle, low, high] = estimate(step.value, step.lower, step.upper);
    const when = place(step.x, view.timestamped);
    return hover(when, `Forecast ${withUnits(middle, units)}`, step.lower != null && `Interval ${low} to ${high}`);
  };
  const levels = [...figure.yaxis.range, ...known(steps.flatMap(({ value, lower, upper }) => [value, lower, upper]))];
  return {
    ...figure,
    yaxis: { range: [Math.min(...levels), Math.max(...levels)] },
    traces: [
      ...figure.traces,
      area(steps, "lower", "upper", colours.shade),
      line(steps, "value", { color: colours.series, dash: "dot", width: 2 }, describe),
    ],
    legend: [...figure.legend, ["line.dotted", "Forecast"]],
  };
}

export function whatComesNext({ steps, crossing, status, latest, message }, { units }, spacingSeconds) {
  const after = (rows) => (spacingSeconds ? duration(rows * spacingSeconds * SECOND) : counted(rows, "row"));
  const last = steps.at(-1);
  const [middle, low, high] = last ? estimate(last.value, last.lower, last.upper) : [];
  const limit = crossing && `the ${crossing.side} limit of ${reading(crossing.limit)}`;
  const already = crossing && crossing.rows_ahead <= 1 && latest.off_spec >= 0.5;
  return h(
    "div.stack.next",
    h("h3", "What comes next"),
    last && h("p", `In ${after(last.rows_ahead)}: ${withUnits(middle, units)}`, last.lower != null && ` (${low} to ${high})`),
    crossing && flagged("warning", already ? `It is beyond ${limit}.` : `Likely to pass ${limit} in ${after(crossing.rows_ahead)}.`),
    last && status !== "ok" && flagged("warning", "This is doubtful, like the present prediction."),
    note(message),
  );
}
