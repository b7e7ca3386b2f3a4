// The controls of a settings form. Each is made from its setting's key, and gives `{ element, read, write }`.
// `read` gives undefined for a blank control, and throws a sentence for the user if its text makes no sense.

import { h } from "./dom.js";
import { button, select } from "./widgets.js";

/** Takes the decimal comma too, and the minus sign that documents use. */
export function toNumber(word) {
  if (/^[^,]*[1-9]\d*,\d{3}$/.test(word)) throw new Error(`Write ${word} with a decimal point, or without the comma.`);
  const value = Number(word.replace("−", "-").replace(",", "."));
  if (!Number.isFinite(value)) throw new Error(`“${word}” is not a number.`);
  return value;
}

export function toWholeNumber(word) {
  if (!/^0*[1-9]\d*$/.test(word)) throw new Error(`“${word}” is not a whole number of 1 or more.`);
  return Number(word);
}

export const toWords = (text) => text.split(/[\s;]+|,\s+/).filter(Boolean);

function single(element, parse, spell) {
  return {
    element,
    read: () => (element.value.trim() ? parse(element.value.trim()) : undefined),
    write: (value) => (element.value = value == null ? (element.options?.[0].value ?? "") : spell(value)),
  };
}

export const typed =
  (placeholder, { parse = String, ...attributes } = {}) =>
  (name) =>
    single(h("input", { name, placeholder, autocomplete: "off", ...attributes }), parse, (value) =>
      Array.isArray(value) ? value.join(" ") : String(value),
    );

export const oneOf =
  (choices, parse = String) =>
  (name) =>
    single(select(name, choices), parse, String);

/**
 * A table that grows by a row at a time. `columns` are `{ title, placeholder, list }`, of which the first names the row.
 * `parse` makes the setting from the rows' texts, and `spell` does the reverse.
 */
export const rowsOf =
  (adding, columns, { parse, spell }) =>
  () => {
    const list = h("ul.rows", { style: `--columns:${columns.length}` });
    const add = (texts = []) => {
      const cell = ({ title, placeholder = title, list }, index) =>
        h("input", { "aria-label": title, placeholder, list, value: texts[index], autocomplete: "off" });
      const remove = () => {
        row.remove();
        list.dispatchEvent(new Event("change", { bubbles: true }));
        more.focus();
      };
      const row = h("li", columns.map(cell), button("×", remove, { "aria-label": "Remove this row" }));
      return list.appendChild(row);
    };
    const more = button(adding, () => add().firstChild.focus());
    const read = () => {
      const rows = [...list.children]
        .map((row) => [...row.querySelectorAll("input")].map((input) => input.value.trim()))
        .filter((texts) => texts.some(Boolean));
      const names = rows.map(([name]) => name);
      if (names.includes("")) throw new Error(`A row has no ${columns[0].title.toLowerCase()}.`);
      const twice = names.find((name, index) => names.indexOf(name) < index);
      if (twice) throw new Error(`${twice} is there twice.`);
      return rows.length ? parse(rows) : undefined;
    };
    const write = (value) => {
      list.replaceChildren();
      if (value) spell(value).forEach((texts) => add(texts));
    };
    return { element: h("div", list, more), read, write, several: true };
  };

/** A tick for each of `choices`. All ticked reads as blank, unless a list was written. */
export const someOf = (choices) => () => {
  const boxes = choices.map((value) => h("input", { type: "checkbox", value }));
  let listed = false;
  const read = () => {
    const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
    if (!ticked.length) throw new Error("Tick at least one.");
    return listed || ticked.length < boxes.length ? ticked : undefined;
  };
  const write = (chosen) => {
    listed = Boolean(chosen);
    for (const box of boxes) box.checked = chosen?.includes(box.value) ?? true;
  };
  return {
    element: h(
      "div.checks",
      boxes.map((box) => h("label", box, box.value)),
    ),
    read,
    write,
    several: true,
  };
};

const TAG = { title: "Tag", list: "tags" };

export const tagList = (adding) =>
  rowsOf(adding, [TAG], { parse: (rows) => rows.flat(), spell: (tags) => tags.map((tag) => [tag]) });

/** `{ name: text }`. */
export const pairsOf = (adding, first, second) =>
  rowsOf(adding, [first, second], {
    parse: (rows) => {
      const lacking = rows.find(([, text]) => !text);
      if (lacking) throw new Error(`${lacking[0]} has no ${second.title.toLowerCase()}.`);
      return Object.fromEntries(rows);
    },
    spell: Object.entries,
  });

/** `{ tag: [low, high] }`, where a blank side is open. */
export const boundsOf = (adding) =>
  rowsOf(adding, [TAG, { title: "Lowest" }, { title: "Highest" }], {
    parse: (rows) => Object.fromEntries(rows.map(([tag, ...sides]) => [tag, toBounds(tag, sides)])),
    spell: (bounds) => Object.entries(bounds).map(([tag, sides]) => [tag, ...sides]),
  });

const TESTS = ["above", "below", "equals"];

function toCondition([tag, ...limits]) {
  if (!limits.some(Boolean)) throw new Error(`Say what ${tag} must be above, below or equal to.`);
  return {
    tag,
    ...Object.fromEntries(TESTS.map((test, index) => [test, limits[index] ? toNumber(limits[index]) : null])),
  };
}

export const conditions = (adding) =>
  rowsOf(adding, [TAG, { title: "Above" }, { title: "Below" }, { title: "Equals" }], {
    parse: (rows) => (rows.length > 1 ? rows.map(toCondition) : toCondition(rows[0])),
    spell: (given) => [given].flat().map((condition) => [condition.tag, ...TESTS.map((test) => condition[test])]),
  });

function toBounds(tag, sides) {
  const [low, high] = sides.map((side) => (side ? toNumber(side) : null));
  if (low !== null && high !== null && low > high) throw new Error(`The lowest of ${tag} is above its highest.`);
  return [low, high];
}

/** What a field with `list="tags"` suggests. */
export const tagSuggestions = (tags) =>
  h(
    "datalist",
    { id: "tags" },
    tags.map((value) => h("option", { value })),
  );
