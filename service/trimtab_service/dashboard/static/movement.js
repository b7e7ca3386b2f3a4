// Why the prediction moved over a span: each tag's part, beside those tags' own trends.

import { fill, h } from "./dom.js";
import { placeOf, signed } from "./format.js";
import { asQuery } from "./range.js";
import { TagTrends } from "./tag-trends.js";
import { bars, button, empty, note } from "./widgets.js";

const [MOST_BARS, MOST_TRENDS] = [8, 3];

export class Movement {
  element = h("section.card.movement", { hidden: true });
  #parts = h("div.stack");
  #model;
  #trends;
  #shown = null;

  constructor(model, signal, onZoom) {
    [this.#model, this.#trends] = [model, new TagTrends(signal, onZoom)];
    const heading = h(
      "div.heading",
      h("h2", "Why did it move?"),
      button("Close", () => this.close()),
    );
    this.element.append(heading, h("div.parity", this.#parts, this.#trends.element));
  }

  open() {
    this.element.hidden = false;
  }

  close() {
    [this.element.hidden, this.#shown] = [true, null];
  }

  async show(view) {
    const query = asQuery(view);
    if (this.element.hidden || this.#shown === JSON.stringify(query)) return;
    const found = await this.#model.get("/explanation", query).catch((error) => {
      if (error.status !== 409) throw error;
      return { refusal: error.message, tags: [] };
    });
    const leaders = found.tags.slice(0, MOST_TRENDS).filter(({ change }) => change);
    const trends = await Promise.all(leaders.map(({ tag }) => this.#model.get("/tag-trends", { ...query, tag })));
    this.#shown = JSON.stringify(query);
    fill(this.#parts, found.refusal ? empty(found.refusal) : parts(found));
    this.#trends.show(
      trends.flatMap(({ tags }) => tags),
      view,
    );
  }
}

function parts({ tags, model, start, end, message }) {
  const rest = tags.slice(MOST_BARS).reduce((sum, { change }) => sum + change, 0);
  const listed = [
    ...tags.slice(0, MOST_BARS).filter(({ change }) => change),
    ...(rest ? [{ tag: "All other tags", change: rest }] : []),
    { tag: "The model's own learning", change: model },
  ];
  return [
    h("p", message),
    note(`From ${placeOf(start)} to ${placeOf(end)}.`),
    bars(listed.map(({ tag, change }) => ({ name: tag, value: Math.abs(change), text: signed(change) }))),
    note("This describes the model, not the process: tags that move together share the credit."),
  ];
}
