// The labels tab: suspect results that wait for a decision, rows worth sampling, exclusions, and every label's fate.

import { may } from "./api.js";
import { precise, spreadOf } from "./digits.js";
import { fill, h } from "./dom.js";
import { exclusionsCard } from "./exclusions.js";
import { NOTHING, placeOf, reading, withUnits, words } from "./format.js";
import { isRegression } from "./health.js";
import { newest } from "./history.js";
import { Choice } from "./label-choice.js";
import { historyButton } from "./label-history.js";
import { card, empty, flagged, note, table, withCode } from "./widgets.js";

const SAMPLES_EVERY = 30_000;
const WRITTEN = { not_final: "status", other_analysis: "analysis", other_sample_point: "sample_point" };

export function labelsTab(element, model) {
  const [loadHeld, loadAll] = [newest(model, "labels", { held: true }), newest(model, "labels")];
  const [heldChoice, allChoice] = [new Choice(model, draw), new Choice(model, draw)];
  let sampled = { at: -Infinity };
  let held, all;
  function draw() {
    fill(
      element,
      held.items.length > 0 &&
        h(
          "section.card",
          { "data-key": "held" },
          h("h2", "Held for a decision"),
          note("The model does not learn from these results until you release them."),
          labelTable("Held labels", held.items, model, heldChoice),
          held.more,
        ),
      h("div.columns", { "data-key": "advice" }, samplesCard(sampled.samples), exclusionsCard(model)),
      h(
        "section.card",
        { "data-key": "all" },
        h("h2", "Labels"),
        all.items.length ? labelTable("Labels", all.items, model, allChoice) : empty("No label has come yet."),
        all.more,
      ),
    );
    for (const box of element.querySelectorAll("[type=checkbox]")) box.checked = box.defaultChecked;
  }
  return async () => {
    if (Date.now() - sampled.at > SAMPLES_EVERY)
      sampled = { at: Date.now(), ...(await model.get("/samples", { limit: 5 })) };
    [held, all] = await Promise.all([loadHeld(), loadAll()]);
    draw();
  };
}

function samplesCard(samples) {
  const columns = [
    { title: "When", class: "nowrap", cell: placeOf },
    { title: "Why", cell: (sample) => sample.reason },
  ];
  return card(
    "Worth sampling",
    note("The recent rows without a label that the model would learn most from, by a rule of thumb."),
    samples.length ? table("Rows worth sampling", columns, samples) : empty("No recent row lacks a label."),
  );
}

function labelTable(title, labels, model, choice) {
  const { config } = model.status;
  const valueOf = (label) =>
    withUnits(`${label.qualifier.replace(/[HL]/, "")}${reading(label.value)}`, label.units ?? config.units);
  const spread = spreadOf(labels.map((label) => label.predicted));
  const predicted = (label) =>
    isRegression(config) ? withUnits(precise(label.predicted, spread), config.units) : reading(label.predicted);
  const outcome = (label) => {
    const { outcome, message } = label;
    const written = label[WRITTEN[outcome]];
    const said = [words(outcome), written && `: ${written}`];
    return [
      outcome === "held" ? flagged("warning", said) : said,
      outcome !== "learned" && note(withCode(message)),
      (label.revisions > 0 || label.beside != null) && historyButton(label, model),
    ];
  };
  const review = (label, verb) =>
    label.decisions.includes(verb) &&
    model.action(words(verb), {
      role: "write",
      title: `${words(verb)} ${valueOf(label)} of ${placeOf(label)}`,
      label: `${words(verb)} the label of ${placeOf(label)}`,
      expect: { outcome: label.outcome, value: label.value },
      post: `/labels/${label.id}/${verb}`,
    });
  const actions = (label) => h("div.actions", review(label, "release"), review(label, "discard"));
  const columns = [
    may("write") && choice.column(),
    { title: "Sampled", class: "nowrap", cell: placeOf },
    labels.some((label) => label.sample_id) && { title: "Sample", cell: (label) => label.sample_id ?? NOTHING },
    { title: "Label", numeric: true, cell: valueOf },
    { title: "Predicted", numeric: true, cell: predicted },
    { title: "Outcome", cell: outcome },
    may("write") && { title: "Decide", class: "end", cell: actions },
  ];
  return [may("write") && choice.actions(labels), table(title, columns, labels, (label) => label.id)];
}
