// The charts on one time axis, each with its figures beside it. A live model and a backtest both use them.

import { classesFigure } from "./classes.js";
import { fill, h } from "./dom.js";
import { driftFigure, eventList, movementFigure } from "./drift.js";
import { withForecast } from "./forecast.js";
import { span } from "./format.js";
import { isRegression } from "./health.js";
import { withInterventions } from "./interventions.js";
import { Plot } from "./plot.js";
import { predictionFigure } from "./prediction.js";
import { confusionTable, errorFigure, scoreSummary } from "./scores.js";
import { mechanismFigure, stepList } from "./steps.js";
import { riskFigure, withVerdicts } from "./verdicts.js";
import { banner, button, note } from "./widgets.js";

const RISK = "The chance that the quality is outside its specification, going by the model's recent errors.";

export class Trends {
  #config;
  #stepsIn;
  #rows = {};
  #confusion = h("div");
  #shown;
  #picked = null;

  /** `stepsIn(span)` finds the steps behind a mark that is clicked; `onZoom(start, end)` hears a drag across any chart. */
  constructor(config, signal, { stepsIn, onZoom }) {
    [this.#config, this.#stepsIn] = [config, stepsIn];
    const row = (id, title, onPick) => {
      const parts = { plot: new Plot(title, signal, { onZoom, onPick }), aside: h("aside"), below: h("div.below") };
      this.#rows[id] = parts;
      return h("section.card.trend", { "data-chart": id }, parts.plot.element, parts.aside, parts.below);
    };
    const classes = !isRegression(config);
    const units = config.units && ` (${config.units})`;
    this.element = h(
      "div.stack",
      row("prediction", config.target + units),
      config.spec && row("risk", "Off-spec risk"),
      classes && row("source", "How far the classes move"),
      row("error", classes ? "Share of wrong answers" : `Error against labels${units}`),
      classes && h("section.card", h("h2", "Confusion counts"), this.#confusion),
      row("drift", "Input drift"),
      row("mechanisms", "How it adapted", (picked) => this.#pick(picked)),
    );
    /** Fill the places beside the charts whose content differs between a live model and a backtest. */
    this.aside = {
      prediction: (content) => fill(this.#rows.prediction.aside, content),
      risk: (content) => this.#rows.risk && fill(this.#rows.risk.aside, h("h3", "What this is"), RISK, content),
      warnings: (content) => fill(this.#rows.prediction.below, content),
      source: (content) => fill(this.#rows.source.aside, content),
      drift: (title, content) => fill(this.#rows.drift.aside, h("h3", title), content),
    };
  }

  show(series, view, exclusions = [], forecast = []) {
    const [config, rows] = [this.#config, this.#rows];
    const events = (kind) =>
      series.events.filter((event) => event.kind === kind && event.time >= view.start && event.time <= view.end);
    const main = (colours) =>
      isRegression(config) ? predictionFigure(series, view, config, colours) : classesFigure(series, view, colours);
    this.#shown = { series, view };
    fill(rows.error.aside, scoreSummary(series, config));
    fill(rows.drift.below, eventList(events("alarm"), "Drift that started or ended in this range", view.timestamped));
    const judged = (colours) => withVerdicts(withForecast(main(colours), forecast, view, config, colours), series, view, config, colours);
    rows.prediction.plot.show((colours) => withInterventions(judged(colours), series, view, exclusions, colours), view);
    rows.risk?.plot.show((colours) => riskFigure(series, view, colours), view);
    rows.error.plot.show((colours) => errorFigure(series, view, config, colours), view);
    rows.drift.plot.show((colours) => driftFigure(series, view, colours), view);
    if (rows.source) {
      fill(this.#confusion, confusionTable(series.scores));
      fill(rows.source.below, eventList(events("source"), "Which model answered, and why", view.timestamped));
      rows.source.plot.show((colours) => movementFigure(series, view, colours), view);
    }
    if (this.#picked && (this.#picked.end < view.start || this.#picked.start > view.end)) this.#picked = null;
    this.#showSteps();
  }

  async #pick(mark) {
    try {
      const within = mark && { ...this.#shown.view, ...mark };
      this.#picked = within && { ...within, steps: await this.#stepsIn(within) };
      this.#showSteps();
    } catch (error) {
      fill(this.#rows.mechanisms.aside, banner("critical", error.message));
    }
  }

  #showSteps() {
    const [{ series, view }, picked, { plot, aside }] = [this.#shown, this.#picked, this.#rows.mechanisms];
    plot.show((colours) => mechanismFigure(series, view, picked, colours), view);
    fill(
      aside,
      h(
        "div.heading",
        h("h3", picked ? "Steps at this mark" : "Last steps in this range"),
        picked && button("Show the last", () => this.#pick(null)),
      ),
      picked && note(span(picked.start, picked.end, view.timestamped)),
      stepList((picked ?? series).steps, picked ?? view, this.#config, Boolean(picked)),
    );
  }
}
