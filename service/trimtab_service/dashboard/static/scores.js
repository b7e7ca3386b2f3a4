// How good the model is beside what the plant would do without it: over time, in sum, and class by class.

import { h } from "./dom.js";
import { count, counted, number, percent, withUnits } from "./format.js";
import { isRegression, ownScore, score, scoreName } from "./health.js";
import { known, line, markers, points, quantile, scale } from "./marks.js";
import { hover } from "./plot.js";
import { bars, empty, note, table } from "./widgets.js";

const DASHES = { last_label: "dash", running_mean: "dot", majority: "dot", static_bias: "dashdot" };
const MOST_COLUMNS = 20;

export function errorFigure(series, view, config, colours) {
  const list = points(series.errors, view);
  if (!list.length) return { empty: "No label in this range has been scored." };
  const baselines = Object.keys(DASHES).filter((name) => name in series.errors);
  const spelled = (value) => (isRegression(config) ? withUnits(number(value, 3), config.units) : percent(value, 0));
  const describe = (point) =>
    hover(
      point.when,
      `Trimtab: ${spelled(point.model)}`,
      ...baselines.map((name) => `${series.baseline_names[name]}: ${spelled(point[name])}`),
      counted(point.labels, "label"),
    );
  const highest = list.map((point) => Math.max(...known([point.model, ...baselines.map((name) => point[name])])));
  const top =
    1.08 * (isRegression(config) ? scale([0, quantile(highest, 0.5)], highest)[1] : Math.max(...highest)) || 1;
  const beyond = list.filter((_, index) => highest[index] > top);
  return {
    yaxis: { range: [-0.02 * top, top], tickformat: isRegression(config) ? "" : "~%" },
    traces: [
      ...baselines.map((name) => line(list, name, { color: colours.muted, dash: DASHES[name], width: 1 }, describe)),
      line(list, "model", { color: colours.series, width: 2 }, describe),
      markers(beyond, () => top, { size: 10, symbol: "triangle-up", color: colours.warning }, describe),
    ],
    legend: [
      ["line", "Trimtab"],
      ...baselines.map((name) => [`stroke.${DASHES[name]}`, series.baseline_names[name]]),
      beyond.length > 0 && ["arrow", "Off the scale"],
    ],
  };
}

export function scoreSummary({ scores, verdict, baseline_names: names, labels }, config) {
  const heading = h("h3", `${scoreName(config)}${scores.scored ? ` over ${counted(scores.scored, "label")}` : ""}`);
  if (!scores.scored) return [heading, empty("A label is scored against the prediction that was issued for its rows.")];
  const bar = (name, value, tone) => value != null && { name, value, tone, text: score(value, config) };
  const items = [
    bar("Trimtab", ownScore(scores), "ours"),
    ...Object.entries(scores.baselines).map(([name, value]) => bar(names[name], value)),
  ];
  const held = scores.labels_held ?? labels.outcome?.filter((outcome) => outcome === "held").length;
  return [
    heading,
    bars(items.filter(Boolean), isRegression(config) ? {} : { full: 1 }),
    h("p", verdict),
    scores.coverage != null &&
      note(`The ${percent(config.intervals.level, 0)} interval covered ${percent(scores.coverage, 0)} of the labels.`),
    held > 0 && note(`This includes ${counted(held, "label")} held as suspect.`),
  ];
}

export function confusionTable({ confusion, recall }) {
  const rows = Object.entries(confusion).map(([name, counts]) => ({ name, counts: new Map(Object.entries(counts)) }));
  if (!rows.length) return empty("No label in this range has been scored.");
  const classes = [...new Set([...rows.map((row) => row.name), ...rows.flatMap((row) => [...row.counts.keys()])])];
  const total = (row) => [...row.counts.values()].reduce((sum, value) => sum + value);
  const cell = (row, name) => {
    const value = row.counts.get(name) ?? 0;
    return h(name === row.name ? "strong" : value ? "span.miss" : "span.note", count(value));
  };
  const mistakes = (row) =>
    [...row.counts]
      .filter(([name]) => name !== row.name)
      .sort((a, b) => b[1] - a[1])
      .map(([name, value]) => `${name} (${count(value)})`)
      .join(", ");
  const predicted =
    classes.length > MOST_COLUMNS
      ? [{ title: "Mistaken for", cell: mistakes }]
      : classes.map((name) => ({ title: `Predicted ${name}`, numeric: true, cell: (row) => cell(row, name) }));
  const columns = [
    { title: "Actual class", cell: (row) => row.name },
    { title: "Labels", numeric: true, cell: (row) => count(total(row)) },
    { title: "Caught (recall)", numeric: true, cell: (row) => percent(recall[row.name]) },
    ...predicted,
  ];
  return table("Confusion counts", columns, rows);
}
