// Could the lab take fewer samples? The study's result, and the tab that runs it on a live model's history.

import { modelPath, request } from "./api.js";
import { fill, h } from "./dom.js";
import { NOTHING, count, number, percent, reading } from "./format.js";
import { isRegression } from "./health.js";
import { banner, card, field, note, progress, submit, table, warningList, withCode } from "./widgets.js";

const QUESTION = "Could we take fewer samples?";

export function fewerSamplesTab(element, model, signal) {
  const outcome = h("div", { "aria-live": "polite" });
  const run = submit("Run the study");
  const risk = h("input", { type: "number", value: 5, min: 0.1, max: 49, step: "any", required: true });
  const delay = h("input", { type: "number", min: 0, placeholder: "As they came" });

  async function onsubmit(event) {
    event.preventDefault();
    run.disabled = true;
    fill(outcome, progress("Backtesting four times. A long history takes a few minutes."));
    const query = { risk: risk.value / 100, label_delay: delay.value || null };
    try {
      const study = await request("GET", modelPath(model.name, "/fewer-samples"), { query, signal });
      fill(outcome, studyView(study, model.status.config));
    } catch (error) {
      if (!signal.aborted) fill(outcome, banner("warning", withCode(error.message)));
    }
    run.disabled = false;
  }

  return async () => {
    if (outcome.isConnected) return;
    const fields = h(
      "div.fields.thirds",
      field("How late results come, in rows", delay),
      model.status.config.spec && field("Off-spec risk, in %", risk),
    );
    const purpose = note(
      "This backtests the model's own history with one lab sample in 2, 3 and 5, and scores each on all of them. ",
      "It changes nothing.",
    );
    fill(element, h("form.card", { onsubmit }, h("h2", QUESTION), purpose, fields, h("div.actions", run)), outcome);
  };
}

export function studyView({ plans, risk, method, conclusions: [answer, ...more], warnings }, config) {
  const spelled = (value) => (isRegression(config) ? number(value, 3) : percent(value));
  const ranged = ({ value, low, high }) => [spelled(value), note(`${spelled(low)} to ${spelled(high)}`)];
  const figure = (title, cell) => ({ title, numeric: true, cell });
  const kept = { title: "Samples kept", cell: ({ every }) => (every === 1 ? "All" : `One in ${every}`) };
  const units = config.units ? `, in ${config.units}` : "";
  const errors = [
    kept,
    figure("Samples taken", ({ samples }) => count(samples)),
    figure("Model", ({ error }) => ranged(error)),
    figure("More than with all", (plan) => (plan.every === 1 ? NOTHING : ranged(plan.extra_error))),
    figure("Lab alone", (plan) => spelled(plan.lab_alone)),
    figure("Saved over the lab alone today", ({ gain }) => ranged(gain)),
    isRegression(config) && figure("Interval coverage", ({ coverage }) => percent(coverage, 0)),
  ];
  const marginTable = ({ side, limit }, index) => {
    const title = `Margin to the ${side} limit of ${reading(limit)} at a risk of ${reading(100 * risk)}%${units}`;
    const columns = [
      kept,
      figure("Model", ({ margins }) => spelled(margins[index].model)),
      figure("Lab alone", ({ margins }) => spelled(margins[index].lab_alone)),
      figure("Nearer than the lab alone today", ({ margins }) =>
        ranged({ ...margins[index], value: margins[index].nearer }),
      ),
    ];
    return [h("h3", title), table(title, columns, plans)];
  };
  const title = isRegression(config) ? `Mean error${units}` : "Share of wrong classes";
  return card(
    "With fewer samples",
    h("p.verdict", answer),
    more.map((sentence) => h("p", sentence)),
    warningList(warnings),
    h("h3", title),
    table(title, errors, plans),
    plans[0].margins.map(marginTable),
    note(`The ranges are 95% intervals. ${method}`),
    note("With fewer samples, a drifting sensor is also found later."),
  );
}
