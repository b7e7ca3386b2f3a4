// What to predict, and from which tags.

import { h } from "./dom.js";
import { counted } from "./format.js";
import { algorithmSelect } from "./inputs.js";
import { field, note, select, submit } from "./widgets.js";

const TASKS = [
  ["regression", "A number (soft sensor)"],
  ["classification", "A class (grade, pass or fail)"],
];
const SPARSE = 0.5;

function candidates({ tags, text_columns: texts, analyses }) {
  const fromLab = ({ name, results, task }) => ({
    name,
    task,
    lab: true,
    text: `${name ?? "Lab result"} (lab, ${counted(results, "result")})`,
  });
  const fromTag = ({ name, count, task }) => ({ name, task, count, text: `${name} (${counted(count, "value")})` });
  return [
    ...analyses.filter(({ results }) => results).map(fromLab),
    ...tags.filter(({ min, max }) => min !== max).map(fromTag),
    ...texts.map((name) => ({ name, task: "classification", text: `${name} (text)` })),
  ];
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

/** `kept` holds the reader's choices from one reading of the file to the next. */
export function targetForm(survey, kept, { onChange, onSubmit }) {
  const choices = candidates(survey);
  const target = select("target", [["", "Choose…"], ...choices.map(({ text }, index) => [index, text])], {
    required: true,
  });
  const task = select("task", TASKS);
  const typed = (name, attributes) => h("input", { name, value: kept[name], autocomplete: "off", ...attributes });
  const boxes = survey.tags.map(({ name }) =>
    h("input", { type: "checkbox", value: name, checked: !kept.unused?.includes(name) }),
  );
  const algorithm = h("div");
  const chosen = () => choices[target.value];

  function follow() {
    for (const box of boxes) box.parentNode.hidden = box.value === chosen()?.name;
    algorithm.replaceChildren(field("Algorithm", algorithmSelect(task.value)));
  }

  const onchange = (event) => {
    if (event.target === target && chosen()) task.value = chosen().task;
    if (event.target === target || event.target === task) follow();
    const unused = boxes.filter((box) => !box.checked).map((box) => box.value);
    Object.assign(kept, Object.fromEntries(new FormData(form)), { target: chosen()?.name, unused });
    onChange();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    const { name, lab } = chosen();
    const { units, dead_time: deadTime, window, algorithm } = Object.fromEntries(new FormData(form));
    const inputs = boxes.filter((box) => box.value !== name);
    const used = inputs.filter((box) => box.checked).map((box) => box.value);
    const labels = {
      analysis: (lab && name) || undefined,
      dead_time: deadTime || undefined,
      window: window || undefined,
    };
    const features = used.length < inputs.length ? used : undefined;
    onSubmit({ task: task.value, target: name ?? undefined, units, algorithm, labels, features }, Boolean(lab));
  };
  const timed = survey.times && [
    field("Dead time", typed("dead_time", { placeholder: "0s" }), "From the tags to the sample point, such as 15m."),
    field("Sample window", typed("window", { placeholder: "0s" }), "The span that a composite sample averages."),
  ];
  const form = h(
    "form.card",
    { onchange, onsubmit },
    h(
      "div.fields.thirds",
      field("Target", target),
      field("It is", task),
      field("Units", typed("units", { maxlength: 32, placeholder: "Such as wt%" })),
      algorithm,
      timed,
    ),
    h(
      "details",
      h("summary", "Tags to predict from"),
      note("Untick any that will not be known when a prediction is needed, such as other lab results."),
      h(
        "div.checks",
        boxes.map((box) => h("label", box, box.value)),
      ),
    ),
    h("div.actions", submit("Run the backtest")),
  );
  const start = choices.find(({ name }) => name === kept.target) ?? likeliest(choices, survey.rows);
  if (start) [target.value, task.value] = [choices.indexOf(start), start.name === kept.target ? kept.task : start.task];
  follow();
  return form;
}
