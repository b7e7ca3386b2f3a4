// What the charts share: where a point lies, gaps in a line, shaded spans, and a scale that outliers cannot flatten.

import { span } from "./format.js";
import { plain } from "./plot.js";

const GAP = 5;
const OUTLIER_REACH = 3;

export const known = (values) => values.filter((value) => value != null);
export const quantile = (values, share) => [...values].sort((a, b) => a - b)[Math.round(share * (values.length - 1))];
export const spacing = (times) =>
  quantile(
    times.slice(1).map((time, index) => time - times[index]),
    0.5,
  ) ?? 0;

/** The service's columns as one object a point, with the span it covers and an `x` in the middle of what is in view. */
export function points({ width, time, ...columns }, view) {
  const entries = Object.entries(columns);
  return time
    .map((from, index) => {
      const [start, end] = [Math.max(from, view.start), Math.min(from + Math.max(width - 1, 0), view.end)];
      const figures = Object.fromEntries(entries.map(([name, values]) => [name, values[index]]));
      return { ...figures, start, end, x: (start + end) / 2, when: span(start, end, view.timestamped) };
    })
    .filter(({ start, end }) => start <= end);
}

/** Runs of points that have `key`, broken where rows are missing, so that no line is drawn through an outage. */
export function runs(list, key) {
  const longest = GAP * spacing(list.map((point) => point.x));
  const found = [];
  list.forEach((point, index) => {
    if (point[key] == null) return;
    const before = list[index - 1];
    if (before?.[key] == null || point.x - before.x > longest) found.push([]);
    found.at(-1).push(point);
  });
  return found;
}

export function line(list, key, style, describe) {
  const parts = runs(list, key);
  const column = (value) => parts.flatMap((run) => [...run.map((point) => value(point, run)), null]);
  // A point without neighbours would not show as a line.
  const lone = parts.some((run) => run.length === 1);
  return {
    x: column((point) => point.x),
    y: column((point) => point[key]),
    hovertext: describe && column(describe),
    mode: lone ? "lines+markers" : "lines",
    marker: lone
      ? { size: column((_, run) => (run.length === 1 ? 5 : 0)), color: style.color, line: { width: 0 } }
      : {},
    line: { width: 1.5, ...style },
  };
}

export function area(list, low, high, fillcolor) {
  const outline = runs(list, low).flatMap((run) => [
    ...run.map((point) => [point.x, point[high]]),
    ...run.map((point) => [point.x, point[low]]).reverse(),
    [null, null],
  ]);
  return { x: outline.map(([x]) => x), y: outline.map(([, y]) => y), mode: "none", fill: "toself", fillcolor };
}

export function markers(list, y, marker, describe) {
  return {
    x: list.map((point) => point.x),
    y: list.map(y),
    hovertext: list.map(describe),
    mode: "markers",
    marker,
    cliponaxis: false,
  };
}

export function shaded(x0, x1, fillcolor) {
  return { type: "rect", yref: "paper", y0: 0, y1: 1, x0, x1, fillcolor, line: { width: 0 }, layer: "below" };
}

/** Shading for each stretch of points of which `holds` is true. */
export function shadedWhere(list, holds, colour) {
  const marked = list.map((point) => ({ ...point, marked: holds(point) || null }));
  return runs(marked, "marked").map((run) => shaded(run[0].start, run.at(-1).end, colour));
}

/** The lowest and highest of `sure`, and of those `doubtful` values that are not far from all the rest. */
export function scale(sure, doubtful) {
  const usual = [...sure, ...known([quantile(doubtful, 0.05), quantile(doubtful, 0.95)])];
  const [low, high] = [Math.min(...usual), Math.max(...usual)];
  const reach = OUTLIER_REACH * (high - low) || Infinity;
  const kept = [...usual, ...doubtful.filter((value) => value >= low - reach && value <= high + reach)];
  return [Math.min(...kept), Math.max(...kept)];
}

/** Lanes are named inside the chart, so that every chart keeps the same margin and their times line up. */
export function laneNames(names, y, colours) {
  const place = { xref: "paper", x: 0, xanchor: "left", yanchor: "bottom", showarrow: false, borderpad: 1 };
  const short = (name) => (name.length > 40 ? `${name.slice(0, 39)}…` : name);
  return names.map((name, lane) => ({ ...place, y: y(lane), text: plain(short(name)), font: { color: colours.text } }));
}
