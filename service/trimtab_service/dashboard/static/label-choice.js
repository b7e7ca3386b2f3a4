// Ticking several labels of a table, to release or discard them together.

import { h } from "./dom.js";
import { count, placeOf, words } from "./format.js";
import { button } from "./widgets.js";

export class Choice {
  #model;
  #redraw;
  /** Each label as it was when it was ticked, so that one that the lab has changed since is not decided unseen. */
  #ticked = new Map();

  constructor(model, redraw) {
    this.#model = model;
    this.#redraw = redraw;
  }

  column() {
    const cell = (label) =>
      label.decisions.length > 0 &&
      h("input", {
        type: "checkbox",
        checked: this.#ticked.has(label.id),
        "aria-label": `Choose the label of ${placeOf(label)}`,
        onchange: (event) => this.#tick([label], event.target.checked),
      });
    return { title: "Choose", cell };
  }

  actions(labels) {
    const open = labels.filter((label) => label.decisions.length);
    const unchanged = (seen) => open.some(({ id, value }) => id === seen.id && value === seen.value);
    this.#ticked = new Map([...this.#ticked].filter(([, seen]) => unchanged(seen)));
    const chosen = open.filter((label) => this.#ticked.has(label.id));
    const all = chosen.length === open.length;
    return (
      open.length > 1 &&
      h(
        "div.actions",
        button(all ? "Choose none" : `Choose all ${count(open.length)} shown`, () => this.#tick(open, !all)),
        ["release", "discard"].map((verb) => this.#decide(verb, chosen)),
      )
    );
  }

  #decide(verb, chosen) {
    const labels = chosen.filter((label) => label.decisions.includes(verb));
    const text = `${words(verb)} ${count(labels.length)} chosen`;
    return (
      labels.length > 0 &&
      this.#model.action(text, {
        role: "write",
        title: text,
        verb: words(verb),
        expect: {},
        post: `/labels/${verb}`,
        body: { labels: labels.map(({ id, value, outcome }) => ({ id, value, outcome })) },
      })
    );
  }

  #tick(labels, ticked) {
    for (const label of labels) {
      if (ticked) this.#ticked.set(label.id, label);
      else this.#ticked.delete(label.id);
    }
    this.#redraw();
  }
}
