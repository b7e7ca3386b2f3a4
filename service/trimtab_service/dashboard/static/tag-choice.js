// Which tags a model predicts from, with what is known for and against each.

import { fill, h } from "./dom.js";
import { counted, percent } from "./format.js";
import { banner, button, note, table } from "./widgets.js";

export class TagChoice {
  outcome = h("div.stack", { "aria-live": "polite" });
  rankButton = h("button", { type: "submit" }, "Rank the tags");
  #boxes;
  #ticks;
  #onTick;
  #ranking = new AbortController();

  /** `ticks` holds what the reader has decided and what a ranking has, which go before what is suggested. */
  constructor(tags, ticks, onTick) {
    [this.#ticks, this.#onTick] = [ticks, onTick];
    this.#boxes = tags.map(({ name, dead }) => {
      const oninput = ({ target }) => {
        ticks.byHand.set(name, target.checked);
        ticks.byRanking.delete(name);
      };
      return h("input", { type: "checkbox", value: name, checked: !dead, oninput });
    });
    const remark = ({ dead, repeats }) => (dead ? `It ${dead}.` : repeats && `The same signal as ${repeats}.`);
    const choice = (tag, index) =>
      h("label", this.#boxes[index], h("span", tag.name, remark(tag) && h("small", remark(tag))));
    this.element = h(
      "details",
      { open: tags.some(({ dead }) => dead) },
      h("summary", "Tags to predict from"),
      h(
        "div.stack",
        note("Untick any that will not be known when a prediction is needed, such as other lab results."),
        h("div.checks", tags.map(choice)),
        h("div.actions", this.rankButton),
        this.outcome,
      ),
    );
  }

  exclude(target) {
    const { byHand, byRanking } = this.#ticks;
    for (const box of this.#boxes) {
      box.parentNode.hidden = box.value === target;
      box.checked = byRanking.get(box.value) ?? byHand.get(box.value) ?? box.defaultChecked;
    }
  }

  get offered() {
    return this.#boxes.filter((box) => !box.parentNode.hidden).map((box) => box.value);
  }

  /** Undefined if all are ticked, which is a model's default. */
  get features() {
    const offered = this.#boxes.filter((box) => !box.parentNode.hidden);
    const used = offered.filter((box) => box.checked).map((box) => box.value);
    return used.length < offered.length ? used : undefined;
  }

  /** Ticks just these, as if by hand. */
  choose(features) {
    this.#ticks.byRanking.clear();
    for (const tag of this.offered) this.#ticks.byHand.set(tag, features?.includes(tag) ?? true);
  }

  reveal() {
    this.element.open = true;
    this.#boxes.find((box) => !box.parentNode.hidden)?.focus();
  }

  #tick(wanted) {
    for (const box of this.#boxes) {
      if (box.checked !== wanted(box)) this.#ticks.byRanking.set(box.value, wanted(box));
    }
    this.#onTick();
  }

  /** Also calls off a ranking that is under way. Gives the signal for the next one. */
  dropRanking() {
    this.#ranking.abort();
    this.#ranking = new AbortController();
    fill(this.outcome);
    return this.#ranking.signal;
  }

  /** It only suggests: nothing is ticked or unticked until the reader asks. */
  showRanking({ tags, labels, delay_rows: delay, copies_of_target: copies, reason }) {
    const useful = tags.filter(({ adds }) => adds > 0).map(({ tag }) => tag);
    const copy = (tag) =>
      banner(
        "warning",
        `${tag} merely copies the target. A model that uses it looks perfect here, and fails in the plant.`,
        button(`Untick ${tag}`, () => this.#tick((box) => box.checked && box.value !== tag)),
      );
    const columns = [
      { title: "Tag, in the order chosen", cell: ({ tag }) => tag },
      { title: "Adds to those above", numeric: true, cell: ({ adds }) => (adds > 0 ? percent(adds) : "Nothing") },
      { title: "On its own", numeric: true, cell: ({ alone }) => percent(alone) },
    ];
    const method = `The share of the error that each tag takes away, on labels that the fit had not seen (${counted(labels, "label")} in all).`;
    fill(
      this.outcome,
      h("div.banners", copies.map(copy)),
      tags.length
        ? [
            note(method, delay > 0 && ` The readings did best ${counted(delay, "row")} before the sample.`),
            h("div.tall", table("Ranking", columns, tags)),
          ]
        : note(reason),
      useful.length > 0 &&
        h(
          "div.actions",
          button("Tick only those that add something", () => this.#tick((box) => useful.includes(box.value))),
        ),
    );
  }
}
