// Warnings: the banners at the top of a model's page, and the tab with their history.

import { fill, h } from "./dom.js";
import { NOTHING, inLocalTime, moment } from "./format.js";
import { newest } from "./history.js";
import { banner, card, empty, field, flagged, note, select, table, withCode } from "./widgets.js";

const SHELF_TIMES = [
  ["1h", "1 hour"],
  ["8h", "8 hours"],
  ["1d", "1 day"],
  ["7d", "7 days"],
  ["30d", "30 days"],
];

const HISTORY = [
  { title: "When", class: "nowrap", cell: (entry) => moment(entry.recorded_at) },
  { title: "Plant time", class: "nowrap", cell: (entry) => (entry.timestamp ? moment(entry.timestamp) : NOTHING) },
  {
    title: "Change",
    cell: (entry) => (entry.kind === "warning_opened" ? flagged(entry.severity, "Opened") : flagged("ok", "Closed")),
  },
  { title: "What", class: "prose", cell: (entry) => withCode(entry.message) },
];

export function handling({ acknowledged, shelved }) {
  if (shelved) return `Shelved until ${moment(shelved.until)} by ${shelved.who}: ${shelved.reason}`;
  return acknowledged && `Acknowledged by ${acknowledged.who} on ${moment(acknowledged.when)}.`;
}

function actions({ key, message, acknowledged, shelved }, model) {
  const ask = (text, route, dialog) =>
    model.action(text, {
      role: "operate",
      title: `${text}: ${message}`,
      label: `${text}: ${message}`,
      change: (body) => ["POST", `/warnings/${route}`, { body: { ...body, key } }],
      ...dialog,
    });
  if (shelved) return ask("Unshelve", "unshelve");
  return [
    !acknowledged && ask("Acknowledge", "acknowledge"),
    ask("Shelve", "shelve", { fields: () => field("For", select("duration", SHELF_TIMES)) }),
  ];
}

/** `remedy` is a link to where it can be put right, or nothing. */
export function attentionBanner(item, model, remedy) {
  const handled = handling(item);
  const text = [h("strong", withCode(inLocalTime(item.message))), " ", withCode(item.action), handled && note(handled)];
  const buttons = item.severity !== "notice" && h("div.actions", actions(item, model));
  return banner(item.shelved ? "notice" : item.severity, text, remedy, buttons);
}

export function warningsTab(element, model) {
  const load = newest(model, "warnings");
  return async () => {
    const { items, more } = await load();
    const { information } = model.status;
    const history = items.length ? table("Warnings", HISTORY, items, (entry) => entry.id) : empty("None so far.");
    fill(
      element,
      card("History of warnings", history, more),
      information.length > 0 &&
        card(
          "For information",
          information.map((message) => h("p", message)),
          note("A healthy plant shows these too. Each prediction's status says whether it can be trusted."),
        ),
    );
  };
}
