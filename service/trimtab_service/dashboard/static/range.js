// Which span the trends show: so much up to the newest row, or a span that stands still.

import { h } from "./dom.js";
import { DAY, HOUR, ZONE, count, fieldTime, span } from "./format.js";
import { button, note } from "./widgets.js";

const TIMES = { "1 h": HOUR, "8 h": 8 * HOUR, Day: DAY, Week: 7 * DAY, Month: 30 * DAY, Year: 365 * DAY };
const ROWS = Object.fromEntries([200, 1000, 10_000, 100_000].map((rows) => [`${count(rows)} rows`, rows]));
const ROWS_AT_FIRST = 3000;
// By model, so that a span is still there after a look at another tab or page.
const chosen = new Map();

export class Range {
  #length = null;
  #end = null;
  #liveLength = null;
  #name;
  #onChange;

  constructor(name, onChange) {
    [this.#name, this.#onChange] = [name, onChange];
    [this.#length, this.#end, this.#liveLength] = chosen.get(name) ?? [null, null, null];
  }

  get isLive() {
    return this.#end === null;
  }

  /** Stop following the newest row. */
  hold() {
    this.#set(this.#length, this.view.end);
  }

  /** The data that there is. */
  cover(first, last, timestamped, rows) {
    Object.assign(this, { first, last, timestamped, choices: { ...(timestamped ? TIMES : ROWS), All: Infinity } });
    const enough = ((last - first) * ROWS_AT_FIRST) / Math.max(rows, ROWS_AT_FIRST);
    this.#length ??= rows < ROWS_AT_FIRST ? Infinity : Object.values(this.choices).find((length) => length >= enough);
  }

  get view() {
    const end = this.#end ?? this.last;
    return {
      start: Math.max(end - this.#length + (this.timestamped ? 0 : 1), this.first),
      end,
      timestamped: this.timestamped,
    };
  }

  zoom(start, end) {
    const [from, to] = [Math.max(Math.floor(start), this.first), Math.min(Math.ceil(end), this.last)];
    if (from < to) this.#set(to - from + 1, to);
  }

  #set(length, end) {
    if (this.#end === null) this.#liveLength = this.#length;
    [this.#length, this.#end] = [length, end];
    chosen.set(this.#name, [length, end, this.#liveLength]);
    this.#onChange();
  }

  #shift(direction) {
    const end = Math.max(this.view.end + direction * Math.ceil(this.#length / 2), this.first + this.#length);
    this.#set(this.#length, end < this.last ? end : null);
  }

  #dayField() {
    const date = (time) => fieldTime(time).slice(0, 10);
    const onchange = ({ target }) => {
      if (!target.value || !target.validity.valid) return;
      const [from, to] = [new Date(`${target.value}T00:00`), new Date(`${target.value}T23:59:59.999`)];
      const end = Math.min(to, this.last);
      this.#set(Math.max(end - from, 1), end);
    };
    // Emptied when left, so that it never names a day other than the one shown, and the same day can be picked again.
    const field = h("input", { type: "date", min: date(this.first), max: date(this.last), onchange });
    field.onblur = () => (field.value = "");
    return h("label.check", "Go to day", field);
  }

  controls() {
    const { start, end, timestamped } = this.view;
    const choice = ([text, length]) =>
      button(text, () => this.#set(length, length === Infinity ? null : this.#end), {
        "aria-pressed": String(Math.abs(length - this.#length) <= 1 || length === this.#length),
      });
    return [
      h("div.segments", { role: "group", "aria-label": "Range" }, Object.entries(this.choices).map(choice)),
      h(
        "div.segments",
        button("‹ Earlier", () => this.#shift(-1), { disabled: start <= this.first }),
        button("Later ›", () => this.#shift(1), { disabled: this.#end === null }),
      ),
      timestamped && this.#dayField(),
      note(span(start, end, timestamped), timestamped && ` (${ZONE})`),
      this.#end !== null &&
        h(
          "div",
          button("Back to live", () => this.#set(this.#liveLength, null), { class: "primary" }),
        ),
    ];
  }
}

/** A span as the API takes it. A chart's millisecond stands for all the microseconds in it. */
export function asQuery({ start, end, timestamped }) {
  if (!timestamped) return { start, end };
  return { start: new Date(start).toISOString(), end: new Date(end).toISOString().replace("Z", "999Z") };
}
