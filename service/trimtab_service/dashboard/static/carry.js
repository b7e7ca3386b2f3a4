// What leaves the service or enters it: a period's report, and a model in a file.

import { may, mayCreate, modelPath, request } from "./api.js";
import { askForChange } from "./change.js";
import { h } from "./dom.js";
import { ZONE } from "./format.js";
import { banner, button, card, field, note, submit, withCode } from "./widgets.js";

function reportForm(model) {
  const { timestamped } = model.status.feed;
  const bound = (name) => h("input", { name, ...(timestamped ? { type: "date" } : { type: "number", min: 0 }) });
  const problem = h("div", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    const { start, end } = Object.fromEntries(new FormData(event.target));
    if (start && end && (timestamped ? start > end : +start > +end))
      return problem.replaceChildren(banner("warning", "The period ends before it starts."));
    problem.replaceChildren();
    const instant = (day, time) => (timestamped ? new Date(`${day}T${time}`).toISOString() : day);
    const query = new URLSearchParams({
      ...(start && { start: instant(start, "00:00") }),
      ...(end && { end: instant(end, "23:59:59.999") }),
      zone: ZONE,
    });
    window.open(`${modelPath(model.name, "/report")}?${query}`, "_blank", "noopener");
  };
  return h(
    "form",
    { onsubmit },
    h(
      "div.fields",
      field(timestamped ? "First day" : "First row", bound("start")),
      field(timestamped ? "Last day" : "Last row", bound("end")),
    ),
    problem,
    h("div.actions", submit("Open the report")),
  );
}

function exportButton(model) {
  const problem = h("div", { role: "alert" });
  const save = async () => {
    const response = await fetch(modelPath(model.name, "/export")).catch(() => null);
    if (!response?.ok) {
      const { detail = "The service does not answer." } = (await response?.json().catch(() => null)) ?? {};
      problem.replaceChildren(banner("critical", withCode(detail)));
      return;
    }
    problem.replaceChildren();
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: `${model.name}.trimtab` }).click();
    URL.revokeObjectURL(href);
  };
  return [
    note("A file with the model's settings and what it has learned, to import into another Trimtab."),
    h("div.actions", button("Export the model", save)),
    problem,
  ];
}

// Made once for each model, so that a refresh of the page clears neither the dates nor a refusal.
const cards = new WeakMap();

export function carryCard(model) {
  if (!cards.has(model)) {
    const about = note("One page to print: accuracy, doubt, warnings and changes. Leave a field empty for no limit.");
    cards.set(model, card("Report and export", about, reportForm(model), may("admin") && exportButton(model)));
  }
  return cards.get(model);
}

async function askToImport() {
  let created;
  await askForChange({
    title: "Import a model",
    effect: "It predicts as it did when it was exported, and goes on learning from the readings that you send it.",
    verb: "Import",
    fields: [
      field("Exported file", h("input", { name: "file", type: "file", accept: ".trimtab", required: true })),
      field("Name of the new model", h("input", { name: "name", required: true, maxlength: 128 })),
      field("Shared feed to join", h("input", { name: "feed", maxlength: 128 }), "Leave it empty for readings of its own."),
    ],
    act: ({ file, name, feed, reason, who }) => {
      created = name;
      return request("POST", modelPath(name, "/import"), { query: { feed: feed || null, reason, who }, body: file });
    },
    done: "The model is imported.",
  });
  location.hash = `#/models/${encodeURIComponent(created)}`;
}

export const importButton = () => mayCreate() && button("Import a model", askToImport);

export const importChallengerButton = (model) =>
  model.action("Import a challenger", {
    title: "Import a challenger",
    fields: () => [
      field("Exported file", h("input", { name: "file", type: "file", accept: ".trimtab", required: true })),
      field("Name of the challenger", h("input", { name: "name", required: true, maxlength: 128 })),
    ],
    effect: "It starts from what the exported model had learned, and runs in shadow.",
    act: ({ file, name, reason, who }) =>
      request("POST", modelPath(model.name, "/import"), { query: { challenger: name, reason, who }, body: file }),
  });
