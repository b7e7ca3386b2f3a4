// Whether a prediction can be acted on: its status in words, and doubt, warnings and the specification on the trend.

import { number, percent, reading, words } from "./format.js";
import { area, line, points, shaded, shadedWhere } from "./marks.js";
import { hover } from "./plot.js";

const STATUSES = {
  warming_up: () => "Waiting for labels to learn from",
  not_running: () => "The plant is not running",
  no_data: () => "No tag has a reading",
  stale: () => "No tag had a new reading",
  failed: () => "The model gave no value",
  settling: () => "The plant is settling after a start-up",
  filled: (tag) => `${tag} has no reading`,
  repaired: (tag) => `${tag} drifts, and was replaced`,
  missing: (tag) => `${tag} has no reading`,
  shifted: (tag) => `${tag} has shifted, and is re-zeroed`,
  suspect: (tag) => `${tag} is at odds with the other tags`,
  returning: (tag) => `${tag} has only just come back`,
  unconfirmed: () => "The classes may have moved; a lab result would tell",
  unaccepted: () => "The model was rebuilt, and nobody has accepted it yet",
  out_of_range: (tag) => `${tag} is outside its valid range`,
  frozen_input: (tag) => `${tag} is frozen`,
  stuck: (tag) => `${tag} is stuck`,
  implausible: (tag) => `${tag} reads wildly`,
  outside: (tag) => `${tag} is outside what was learned`,
  contradicts: (tag) => `${tag} contradicts the other tags`,
  recovering: (tag) => `${tag} has only just recovered`,
  beyond_range: () => "The value is outside its valid range",
  unseen_category: (tag) => `${tag} has a value that is new to the model`,
};
const SPEC_REACH = 2;

export const statusInWords = ({ status, tag }) => STATUSES[status]?.(tag ?? "A tag") ?? words(status);

/** A risk that is not quite 0 or 1 must not read as a certainty. */
export const risk = (share) => (share < 0.01 ? "under 1%" : share > 0.99 ? "over 99%" : percent(share, 0));

export function between([low, high]) {
  if (low == null) return high == null ? "open" : `at most ${reading(high)}`;
  return high == null ? `at least ${reading(low)}` : `${reading(low)} to ${reading(high)}`;
}

const specLimits = ({ spec }) => [spec?.low, spec?.high].filter((limit) => limit != null);

/** The limits that a chart of this span should take in. One far away would flatten the trend. */
export function limitsNear(config, low, high) {
  const reach = SPEC_REACH * (high - low);
  return specLimits(config).filter((limit) => limit >= low - reach && limit <= high + reach);
}

const level = (y, color) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { width: 1, color } });

export function withVerdicts(figure, series, view, config, colours) {
  if (figure.empty) return figure;
  const doubtful = shadedWhere(points(series.predictions, view), (row) => row.doubtful > 0, colours["warning-shade"]);
  // An outline, because a doubtful span may be a single row and so have no width.
  for (const span of doubtful) span.line = { width: 2, color: colours["warning-shade"] };
  const warned = (series.warned ?? [])
    .filter(([start, end]) => start <= view.end && end >= view.start)
    .map(([start, end]) => ({
      ...shaded(start, end, colours.warning),
      y1: 0.015,
      line: { width: 1, color: colours.warning },
    }));
  const limits = specLimits(config);
  const [bottom, top] = figure.yaxis.range;
  const drawn = limits.filter((limit) => limit >= bottom && limit <= top);
  const spec = `Specification: ${between([config.spec?.low, config.spec?.high])}${drawn.length < limits.length ? ", off the scale" : ""}`;
  return {
    ...figure,
    shapes: [...doubtful, ...(figure.shapes ?? []), ...warned, ...drawn.map((limit) => level(limit, colours.text))],
    legend: [
      ...figure.legend,
      limits.length > 0 && ["limit", spec],
      doubtful.length > 0 && ["alarm", "Doubtful"],
      warned.length > 0 && ["warned", "Under a warning"],
    ],
  };
}

export function riskFigure(series, view, colours) {
  const list = points(series.predictions, view).map((point) => ({
    ...point,
    floor: point.off_spec == null ? null : 0,
  }));
  if (list.every((point) => point.off_spec == null)) return { empty: "No prediction in this range has a risk." };
  const describe = (point) => hover(point.when, `Off-spec risk ${risk(point.off_spec)}`);
  return {
    height: 130,
    yaxis: { range: [0, 1.03], tickformat: "~%", nticks: 3 },
    traces: [
      area(list, "floor", "off_spec", colours.band),
      line(list, "off_spec", { color: colours.series }, describe),
    ],
    legend: [["line", series.predictions.width ? "Highest chance of being off spec" : "Chance of being off spec"]],
  };
}

/** A backtest's account of how true its risks were. */
export function riskInWords({ scored, share, brier, brier_last_label: byLastResult }) {
  if (!scored) return "No label was scored against a risk.";
  return (
    `${percent(share)} of the labels were off spec. The risk's Brier score is ${number(brier, 2)}, against ` +
    `${number(byLastResult, 2)} by going on the last result. Lower is better.`
  );
}
