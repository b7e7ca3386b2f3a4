// The small parts that every page is made of.

import { h, svg } from "./dom.js";
import { count } from "./format.js";

// Each severity has a shape of its own, so colour is never the only signal.
const SHAPES = {
  ok: "M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1Zm3.9 5.1L7 11.2 4.1 8.3l1.1-1.1L7 9l3.8-4Z",
  notice: "M2 2h12v12H2Zm5.2 5v5h1.6V7Zm0-3v1.7h1.6V4Z",
  warning: "M8 1 .3 14.5h15.4Zm-.8 4.8h1.6v4.4H7.2Zm0 5.5h1.6V13H7.2Z",
  critical: "M5 .8.8 5v6L5 15.2h6l4.2-4.2V5L11 .8Zm2.1 3h1.8v5.4H7.1Zm0 6.6h1.8v1.8H7.1Z",
};

const icon = (severity) => svg("0 0 16 16", SHAPES[severity], `icon ${severity}`);
export const flagged = (severity, ...text) => h("span.flagged", icon(severity), h("span", text));
export const banner = (severity, text, ...more) => h(`div.banner.${severity}`, flagged(severity, text), more);
export const empty = (text) => h("p.empty", text);
export const loading = (text = "Loading…") => h("p.empty.loading", { role: "status" }, text);
export const note = (...text) => h("p.note", text);
export const button = (text, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, text);
export const submit = (text) => h("button.primary", { type: "submit" }, text);
export const card = (title, ...content) => h("section.card", h("h2", title), content);

export const tile = (title, value, ...details) =>
  h(
    "div.tile",
    h("h2", title),
    h("p.figure", value),
    details.map((detail) => detail && note(detail)),
  );

/** The service's messages quote settings in backticks. */
export const withCode = (message) => message.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

export const warningList = (warnings, remedy) =>
  warnings.map((item) =>
    banner("notice", [withCode(item.message), item.count > 1 && ` (${count(item.count)} times)`], remedy?.(item)),
  );

/** `columns` are `{ title, cell(row), numeric }`; a falsy one is skipped. It scrolls sideways on a narrow screen. */
export function table(label, columns, rows, key = () => null) {
  const shown = columns.filter(Boolean);
  const kind = (column) => ({ class: column.numeric ? "numeric" : column.class });
  const head = shown.map((column) => h("th", { scope: "col", ...kind(column) }, column.title));
  const cells = (row) =>
    shown.map((column) => h("td", { "data-title": column.title, ...kind(column) }, h("div", column.cell(row))));
  const body = rows.map((row) => h("tr", { "data-key": key(row) }, cells(row)));
  const region = { role: "region", "aria-label": label, tabindex: 0 };
  return h("div.scroll", region, h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** Bars of `{ name, value, text, tone }`, on a scale up to `full`, with a mark at `limit`. */
export function bars(items, { full = Math.max(...items.map((item) => item.value)), limit } = {}) {
  const share = (value) => `${Math.min(100, (100 * value) / (full || 1)).toFixed(1)}%`;
  const bar = ({ name, value, text, tone }) =>
    h(
      "li",
      { class: tone },
      h("span.name", name),
      h("span.value", text),
      h(
        "span.track",
        h("span.bar", { style: `width:${share(value)}` }),
        limit && h("span.limit", { style: `left:${share(limit)}` }),
      ),
    );
  return h("ul.bars", items.map(bar));
}

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export function select(name, choices, attributes = {}) {
  return h(
    "select",
    { name, ...attributes },
    choices.map(([value, text = value]) => h("option", { value }, text)),
  );
}

export function progress(text, done, total) {
  const share = total ? ` ${Math.floor((100 * done) / total)}%` : "";
  return h("label.progress", text + share, h("progress", { value: total ? done : null, max: total }));
}
