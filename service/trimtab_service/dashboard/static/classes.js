// A classifier's chart: a lane for each class, with its share of the predictions and of the labels.

import { counted, percent, reading, words } from "./format.js";
import { laneNames, markers, points, shadedWhere, spacing } from "./marks.js";
import { hover } from "./plot.js";

const [MOST_LANES, LANE_PIXELS, LEAST_HEIGHT, FULL] = [12, 52, 240, 0.62];
const total = (counts) => Object.values(counts ?? {}).reduce((sum, count) => sum + count, 0);
const countOf = (point, name) => (Object.hasOwn(point.classes ?? {}, name) ? point.classes[name] : 0);
const shareOf = (point, name) => countOf(point, name) / total(point.classes);

export function classesFigure(series, view, colours) {
  const rows = points(series.predictions, view);
  const single = !series.labels.width;
  const labels = points(series.labels, view).map((point) =>
    single ? { ...point, classes: { [point.value]: 1 } } : point,
  );
  const every = byFrequency([...rows, ...labels]);
  if (!every.length) return { height: LEAST_HEIGHT, empty: "No prediction or label in this range." };

  const names = every.slice(0, MOST_LANES).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const floor = (lane) => names.length - 1 - lane;
  const inLanes = (list) =>
    names.flatMap((name, lane) =>
      list.filter((point) => countOf(point, name)).map((point) => ({ ...point, name, lane })),
    );
  const height = (point) => FULL * shareOf(point, point.name);
  const [predicted, labelled] = [inLanes(rows), inLanes(labels)];
  const missed = (label) => single && label.predicted != null && String(label.predicted) !== label.name;
  const [hits, misses] = [labelled.filter((label) => !missed(label)), labelled.filter(missed)];
  const y = (label) => floor(label.lane) + (single ? FULL / 2 : height(label));
  const describe = (noun) => (point) =>
    hover(
      point.when,
      `${point.name}: ${percent(shareOf(point, point.name), 0)} of ${counted(total(point.classes), noun)}`,
    );
  const describeLabel = single
    ? (label) => hover(label.when, `Label ${label.name}`, `Predicted ${reading(label.predicted)}`, words(label.outcome))
    : describe("label");
  const withoutLabels = shadedWhere(rows, (row) => row.label_free > 0, colours.band);
  return {
    height: Math.max(LEAST_HEIGHT, LANE_PIXELS * names.length),
    yaxis: { range: [0, names.length], dtick: 1, showticklabels: false },
    annotations: laneNames(
      names.map((name) => (Number.isNaN(Number(name)) ? name : `Class ${name}`)),
      (lane) => floor(lane) + FULL,
      colours,
    ),
    shapes: withoutLabels,
    traces: [
      {
        type: "bar",
        x: predicted.map((row) => row.x),
        y: predicted.map(height),
        base: predicted.map((row) => floor(row.lane)),
        width: Math.max(series.predictions.width, spacing(rows.map((row) => row.x))),
        marker: { color: colours.series, opacity: 0.6, line: { width: 0 } },
        hovertext: predicted.map(describe("prediction")),
      },
      markers(hits, y, { size: 4.5, color: colours.text }, describeLabel),
      markers(misses, y, { size: 8, symbol: "x-thin", line: { width: 2, color: colours.warning } }, describeLabel),
    ],
    legend: [
      ["bar", "Share of predictions"],
      hits.length > 0 && ["dot", single ? "Label" : "Share of labels"],
      misses.length > 0 && ["cross", "Label that was missed"],
      withoutLabels.length > 0 && ["band", "Adapting without labels"],
      every.length > names.length && [
        "none",
        `${counted(every.length - names.length, "rarer class", "rarer classes")} not shown`,
      ],
    ],
  };
}

function byFrequency(list) {
  const counts = new Map();
  for (const [name, count] of list.flatMap((point) => Object.entries(point.classes ?? {}))) {
    counts.set(name, (counts.get(name) ?? 0) + count);
  }
  return [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
}
