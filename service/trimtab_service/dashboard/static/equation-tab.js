// The equation tab: a soft sensor's gains in engineering units, a formula to paste, and how both have moved.

import { copyable } from "./copyable.js";
import { deadTimeNote } from "./dead-time.js";
import { fill, h } from "./dom.js";
import { counted, number, place, reading, withUnits } from "./format.js";
import { Plot, hover, plotlyLoaded } from "./plot.js";
import { between } from "./verdicts.js";
import { waitingSettings } from "./waiting-settings.js";
import { banner, card, empty, field, note, select, table } from "./widgets.js";

const ASK_EVERY_MS = 30_000;
const MOST_STEPS = 1000;

export function equationTab(element, model, signal) {
  const [now, past] = [h("div.stack"), new Course(signal)];
  let asked = { at: -Infinity };
  return async () => {
    const { version } = model.status;
    const config = model.status.served_config ?? model.status.config;
    if (!version) return fill(element, card("Equation", empty("The equation comes with the first fit.")));
    // Local gains take many predictions, so they are not asked for at every update.
    const shown = JSON.stringify([version, model.status.config, model.status.frozen]);
    if (asked.shown === shown && !asked.ramping && Date.now() - asked.at < ASK_EVERY_MS) return;
    const equation = await model.get("/equation").catch((error) => {
      if (![409, 422].includes(error.status)) throw error;
      return { refusal: error.message };
    });
    const steps = config.algorithm === "steady" ? await stepsOf(model) : [];
    if (signal.aborted) return;
    asked = { shown, ramping: equation.ramping, at: Date.now() };
    if (!now.isConnected) element.replaceChildren(now, past.element);
    fill(
      now,
      waitingSettings(model.status),
      equation.refusal ? card("Equation", empty(equation.refusal)) : equationCards(equation, config, model.status.feed),
    );
    past.show(steps, model.status.feed.timestamped);
  };
}

async function stepsOf(model) {
  const [{ adaptations }] = await Promise.all([
    model.get("/adaptations", { newest: true, limit: MOST_STEPS }),
    plotlyLoaded(),
  ]);
  const placed = (step) => ({ ...step, x: step.timestamp ? Date.parse(step.timestamp) : step.row });
  return adaptations
    .filter((step) => step.gains)
    .map(placed)
    .sort((a, b) => a.x - b.x);
}

function rampNote({ ramping, transform }, { units }) {
  const gap =
    transform === "log"
      ? `${number(100 * Math.abs(Math.expm1(ramping)))}%`
      : withUnits(number(Math.abs(ramping)), units);
  const side = ramping > 0 ? "above" : "below";
  return banner("notice", `A ramp is running. The last value served is ${gap} ${side} this formula, and moves towards it.`);
}

function equationCards(equation, config, feed) {
  const { gains, local, at, formula, spreadsheet, columns, intercept, bias, offsets } = equation;
  const bounds = config.params.gains ?? {};
  const bounded = (tag) => between(bounds[tag] ?? []);
  const gainColumns = [
    { title: "Input", cell: (tag) => tag },
    { title: "Gain", numeric: true, cell: (tag) => number(gains[tag]) },
    Object.keys(bounds).length > 0 && { title: "Bounds", numeric: true, cell: bounded },
    local && { title: "Near", numeric: true, cell: (tag) => reading(at[tag]) },
  ];
  const offsetColumns = [
    {
      title: "Grade",
      cell: ({ grade }) =>
        Object.entries(grade)
          .map((pair) => pair.join(" "))
          .join(", "),
    },
    { title: "GRADE_OFFSET", numeric: true, cell: ({ offset }) => reading(offset) },
  ];
  return h(
    "div.columns",
    card(
      local ? "Local gains" : "Gains",
      note(
        `How far ${config.target} moves${config.units && `, in ${config.units},`} when an input rises by 1 and stays there.`,
        local && " They hold only near the present readings.",
      ),
      h("div.tall", table("Gains", gainColumns, Object.keys(gains))),
      formula && Object.keys(equation.derived).length > 0 && effectsTable(equation),
      deadTimeNote(equation.dead_time_rows, 1000 * feed.spacing_seconds, config),
    ),
    formula &&
      card(
        "Formula",
        note(
          `The intercept is ${reading(intercept)}, and the bias ${reading(bias)}. A pasted copy does not follow the lab.`,
        ),
        Boolean(equation.ramping) && rampNote(equation, config),
        copyable("For a DCS", formula),
        copyable("For a spreadsheet", spreadsheet, `For row 2 of a sheet with ${columns.join(", ")} from column A on.`),
        offsets.length > 0 && table("Grade offsets", offsetColumns, offsets),
      ),
  );
}

/** A tag that a derived input is made of also acts through that input. */
function effectsTable({ effects, at }) {
  const columns = [
    { title: "Tag", cell: (tag) => tag },
    { title: "Whole effect", numeric: true, cell: (tag) => number(effects[tag]) },
    { title: "Near", numeric: true, cell: (tag) => reading(at[tag]) },
  ];
  return [
    note("A tag also acts through the derived inputs that are made of it. This is what moving it does in all."),
    h("div.tall", table("Effects of tags", columns, Object.keys(effects))),
  ];
}

/** The bias and one gain at a time, since gains differ in their units. */
class Course {
  #bias;
  #gain;
  #choice = h("div.fields.even");
  #about = h("div");
  #input = null;

  constructor(signal) {
    [this.#bias, this.#gain] = ["Bias over time", "Gain over time"].map(
      (title) => new Plot(title, signal, { onZoom() {} }),
    );
    this.element = h(
      "div.stack",
      { hidden: true },
      h("section.card", { "data-chart": "bias" }, this.#bias.element, this.#about),
      h("section.card", { "data-chart": "gain" }, this.#gain.element, this.#choice),
    );
  }

  show(steps, timestamped) {
    this.element.hidden = !steps.length;
    if (!steps.length) return;
    const view = { start: steps[0].x, end: steps.at(-1).x, timestamped };
    const draw = (plot, name, valueOf) => {
      const trace = (color) => ({
        x: steps.map((step) => step.x),
        // Without the last digits, whose noise would fill the chart of a gain that is held at its bound.
        y: steps.map((step) => Number(valueOf(step).toPrecision(9))),
        hovertext: steps.map((step) => hover(place(step.x, timestamped), `${name} ${number(valueOf(step))}`)),
        mode: "lines+markers",
        marker: { size: 3, color },
        line: { width: 1.5, shape: "hv", color },
      });
      plot.show((colours) => ({ traces: [trace(colours.series)], dragmode: false }), view);
    };
    const inputs = [...new Set(steps.flatMap((step) => Object.keys(step.gains)))];
    if (!inputs.includes(this.#input)) this.#input = inputs[0];
    const onchange = ({ target }) => {
      this.#input = target.value;
      this.show(steps, timestamped);
    };
    fill(
      this.#choice,
      field(
        "Input",
        select(
          "input",
          inputs.map((input) => [input]),
          { onchange },
        ),
      ),
    );
    fill(this.#about, note(`Over the last ${counted(steps.length, "step")} of learning.`));
    draw(this.#bias, "Bias", (step) => step.bias);
    draw(this.#gain, this.#input, (step) => step.gains[this.#input] ?? 0);
  }
}
