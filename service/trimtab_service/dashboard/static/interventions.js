// What people and the plant did, drawn over the prediction: changes, excluded spans and shutdowns.

import { inLocalTime, moment } from "./format.js";
import { markers, points, shaded, shadedWhere } from "./marks.js";
import { hover } from "./plot.js";

export function withInterventions(figure, series, view, exclusions, colours) {
  const stopped = shadedWhere(points(series.predictions, view), (row) => 2 * row.stopped > row.rows, colours.shade);
  if (figure.empty) return stopped.length ? { ...figure, empty: "The plant was not running." } : figure;
  const at = (place) => (view.timestamped ? Date.parse(place) : place);
  const excluded = exclusions
    .filter(({ start, end }) => at(start) <= view.end && at(end) >= view.start)
    .map(({ start, end }) => ({
      ...shaded(at(start), at(end), colours.shade),
      line: { width: 1, dash: "dash", color: colours.muted },
    }));
  const changes = series.events
    .filter(({ kind, action }) => kind === "audit" && action !== "create")
    .map((event) => ({ ...event, x: event.time }));
  const rule = ({ x }) => ({
    type: "line",
    yref: "paper",
    y0: 0,
    y1: 1,
    x0: x,
    x1: x,
    line: { width: 1, dash: "dot", color: colours.muted },
  });
  const describe = (change) => hover(moment(change.when), inLocalTime(change.message), change.reason, change.who);
  return {
    ...figure,
    shapes: [...(figure.shapes ?? []), ...stopped, ...excluded, ...changes.map(rule)],
    traces: [
      ...figure.traces,
      markers(changes, () => figure.yaxis.range[1], { size: 8, symbol: "square", color: colours.muted }, describe),
    ],
    legend: [
      ...figure.legend,
      stopped.length > 0 && ["shade", "Not running"],
      excluded.length > 0 && ["excluded", "Excluded"],
      changes.length > 0 && ["square", "Change by a person"],
    ],
  };
}
