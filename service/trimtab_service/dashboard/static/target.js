// What to predict, and from which tags.

import { tagSuggestions, toWholeNumber, typed } from "./controls.js";
import { DESIGN_FIELDS, SAMPLING_FIELDS, UNITS, designGroups } from "./design-fields.js";
import { h } from "./dom.js";
import { isSame, tagsInWords } from "./earlier-backtests.js";
import { counted } from "./format.js";
import { algorithmSelect } from "./inputs.js";
import { FieldError, SettingsForm } from "./settings-form.js";
import { TagChoice } from "./tag-choice.js";
import { field, select, submit } from "./widgets.js";

const TASKS = [
  ["regression", "A number (soft sensor)"],
  ["classification", "A class (grade, pass or fail)"],
];
const SPARSE = 0.5;
const LATE = {
  key: "late",
  label: "How late results come",
  hint: "From taking a sample to knowing its result, such as 4h. Without it, the backtest flatters the model.",
  control: typed("Such as 4h"),
  applies: ({ timestamped, reported }) => timestamped && !reported,
};
const LATE_ROWS = {
  key: "late_rows",
  label: "How late results come, in rows",
  hint: "The rows that pass before a result is known. Without it, the backtest flatters the model.",
  control: typed("Such as 4", { parse: (text) => (text === "0" ? 0 : toWholeNumber(text)) }),
  applies: ({ timestamped }) => !timestamped,
};
const FIELDS = [{ ...UNITS, group: "units" }, LATE, LATE_ROWS, ...SAMPLING_FIELDS, ...DESIGN_FIELDS];
const OF_THE_PLANT = ["input.settle", "input.running", "input.ranges", "derived"];

function candidates({ tags, text_columns: texts, analyses }) {
  const fromLab = ({ name, point, results, task, without_result_time: untimed }) => ({
    name,
    point,
    task,
    lab: true,
    reported: !untimed,
    text: `${name ?? "Lab result"}${point ? ` at ${point}` : ""} (lab, ${counted(results, "result")})`,
  });
  const fromTag = ({ name, count, task }) => ({ name, task, count, text: `${name} (${counted(count, "value")})` });
  return [
    ...analyses.filter(({ results }) => results).map(fromLab),
    ...tags.filter(({ min, max }) => min !== max).map(fromTag),
    ...texts.map((name) => ({ name, task: "classification", text: `${name} (text)` })),
  ].map((choice) => ({ ...choice, id: JSON.stringify([choice.lab, choice.name, choice.point]) }));
}

/** Only where the file leaves little doubt: a wrong target that was never chosen is easily overlooked. */
function likeliest(choices, rows) {
  const groups = [
    ({ lab }) => lab,
    ({ name }) => /^(target|label|y)$/i.test(name),
    ({ count }) => count < SPARSE * rows,
  ];
  const found = groups.map((holds) => choices.filter(holds)).find((group) => group.length);
  return found?.length === 1 ? found[0] : null;
}

/** What the reader has chosen and typed. It outlasts a reading of the file. */
export class Design {
  settings = new SettingsForm(FIELDS);
  ticks = { byHand: new Map(), byRanking: new Map() };
  target;
  task;
  algorithm;
  #ofOtherTargets = new Map();

  /** Units, limits and delays belong to their target. They leave with it, and are back when it is. */
  aimAt({ id, task }) {
    if (id === this.target) return;
    if (this.target) {
      const own = FIELDS.filter(({ key }) => !OF_THE_PLANT.includes(key));
      this.#ofOtherTargets.set(this.target, new Map(own.map(({ key }) => [key, this.settings.peek(key)])));
      for (const { key } of own) this.settings.write(key, this.#ofOtherTargets.get(id)?.get(key));
    }
    this.ticks.byRanking.clear();
    Object.assign(this, { target: id, task });
  }
}

/** What a ranking does not depend on may change beneath it. */
function basisOfRanking(plan) {
  const { task, target, labels, transform, derived, input, analyser } = plan?.config ?? {};
  return [plan?.from_lab, task, target, labels, transform, derived, input, analyser];
}

/** `onEdit` is called as the reader types, and not when a field is left, when the pointer is already on its way. */
export function targetForm(survey, design, { onEdit, onSubmit, onRank }) {
  const { settings } = design;
  const choices = candidates(survey);
  const target = select("target", [["", "Choose…"], ...choices.map(({ text }, index) => [index, text])], {
    required: true,
  });
  const task = select("task", TASKS);
  const tags = new TagChoice(survey.tags, design.ticks, edited);
  const algorithm = h("div");
  const chosen = () => choices[target.value];
  const picked = () => algorithm.querySelector("select").value;
  let ranked;

  function follow() {
    tags.exclude(chosen()?.name);
    const reported = Boolean(chosen()?.reported);
    settings.follow({ task: task.value, algorithm: picked(), timestamped: Boolean(survey.times), reported });
  }

  function offerAlgorithms() {
    task.value = design.task ?? task.value;
    algorithm.replaceChildren(field("Algorithm", algorithmSelect(task.value, design.algorithm)));
  }

  function edited({ target: control } = {}) {
    if (control === target && chosen()) design.aimAt(chosen());
    if (control === task) design.task = task.value;
    if (control === target || control === task) offerAlgorithms();
    if (control?.name === "algorithm") design.algorithm = control.value;
    follow();
    if (!isSame(ranked, basisOfRanking(draft()))) tags.dropRanking();
    onEdit();
  }

  function planFrom({ late, late_rows: lateRows, ...values }) {
    const { name, point, lab } = chosen();
    const labels = { ...values.labels, ...(lab && name && { analysis: name }), ...(point && { sample_point: point }) };
    const basics = { task: task.value, target: name ?? undefined, algorithm: picked() };
    const config = { ...values, ...basics, labels, features: tags.features };
    return { config, from_lab: Boolean(lab), late, late_rows: lateRows };
  }

  const draft = () => chosen() && planFrom(settings.values({}, (key) => settings.peek(key)));
  const asFields = ({ config, ...plan }) => ({ ...config, ...plan });

  const onsubmit = (event) => {
    event.preventDefault();
    try {
      const plan = planFrom(settings.values());
      if (event.submitter !== tags.rankButton) return onSubmit(plan);
      ranked = basisOfRanking(plan);
      // Every tag is ranked, whichever are ticked.
      onRank({ ...plan, config: { ...plan.config, features: undefined } }, tags, tags.dropRanking());
    } catch (error) {
      if (!(error instanceof FieldError)) throw error;
    }
  };
  const element = h(
    "form.card",
    { oninput: edited, onchange: edited, onsubmit },
    // The first submit button is the one that Enter presses.
    h("button", { hidden: true }),
    h(
      "div.fields.thirds",
      field("Target", target),
      field("It is", task),
      settings.group("units"),
      algorithm,
      settings.group(),
    ),
    designGroups(settings),
    tags.element,
    tagSuggestions(survey.tags.map(({ name }) => name)),
    h("div.actions", submit("Run the backtest")),
  );
  const start = choices.find(({ id }) => id === design.target) ?? likeliest(choices, survey.rows);
  if (start) {
    target.value = choices.indexOf(start);
    design.aimAt(start);
  }
  offerAlgorithms();
  follow();
  return {
    element,
    tags,
    draft,
    inWords: (plan) => ({
      Algorithm: plan.config.algorithm,
      Tags: tagsInWords(tags.offered, plan.config.features),
      ...settings.inWords(asFields(plan)),
    }),
    /** Fills the fields from an earlier plan for the same target. */
    show(plan) {
      design.algorithm = plan.config.algorithm;
      settings.show(asFields(plan));
      tags.choose(plan.config.features);
      offerAlgorithms();
      edited();
    },
  };
}
