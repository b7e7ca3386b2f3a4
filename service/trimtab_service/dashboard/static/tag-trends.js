// Small charts of some tags on the trend's time axis: what was measured, and what the model used in its place.

import { h } from "./dom.js";
import { reading } from "./format.js";
import { line, points } from "./marks.js";
import { Plot, hover } from "./plot.js";

export class TagTrends {
  element = h("div.stack.tag-trends");
  #plots = new Map();
  #signal;
  #onZoom;

  constructor(signal, onZoom) {
    [this.#signal, this.#onZoom] = [signal, onZoom];
  }

  show(trends, view) {
    const plots = trends.map(({ tag }) => {
      if (!this.#plots.has(tag)) this.#plots.set(tag, new Plot(tag, this.#signal, { onZoom: this.#onZoom }));
      return this.#plots.get(tag);
    });
    const shown = [...this.element.children];
    // Putting a chart back in its place would end a drag on it.
    if (shown.length !== plots.length || plots.some((plot, at) => plot.element !== shown[at]))
      this.element.replaceChildren(...plots.map((plot) => plot.element));
    trends.forEach((trend, at) => plots[at].show((colours) => figure(points(trend.points, view), colours), view));
  }
}

function figure(list, colours) {
  const replaced = list.some((point) => point.used != null);
  const describe = ({ when, measured, used }) =>
    hover(when, measured == null ? "No reading" : `Measured ${reading(measured)}`, used != null && `Used ${reading(used)}`);
  return {
    height: 120,
    yaxis: { nticks: 3 },
    traces: [
      line(list, "measured", { color: colours.muted }, describe),
      replaced && line(list, "used", { color: colours.series, width: 2 }, describe),
    ],
    legend: [["line.faint", "Measured"], replaced && ["line", "Used in its place"]],
  };
}
