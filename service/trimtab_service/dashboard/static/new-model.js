// From a historian export to a live model, a step at a time. Changing a step takes back those after it.

import { patiently, trial } from "./api.js";
import { showBacktest } from "./backtest.js";
import { createForm } from "./create.js";
import { fill, h } from "./dom.js";
import { plotlyLoaded } from "./plot.js";
import { ReadSettings } from "./read-settings.js";
import { surveyView } from "./survey.js";
import { targetForm } from "./target.js";
import { banner, button, field, note, progress, withCode } from "./widgets.js";

const MOST_BYTES = 256 * 2 ** 20;
const TITLES = [
  "Choose the files",
  "Check how they were read",
  "Pick the target",
  "See how it would have done",
  "Create the live model",
];
const [FILES, READ, TARGET, BACKTEST, CREATE] = TITLES.keys();

export function newModelPage(main, signal) {
  document.title = "New model · Trimtab";
  new Wizard(main, signal);
}

class Wizard {
  #files = {};
  #steps = TITLES.map((title) => ({ title, body: h("div.stack"), work: new AbortController() }));
  #settings = new ReadSettings(() => this.#read());
  #choices = {};

  constructor(main, signal) {
    for (const step of this.#steps) step.element = h("li.waiting", h("h2", { tabindex: -1 }, step.title), step.body);
    const about = note("Nothing is stored until the last step.");
    main.append(
      h(
        "div.stack",
        h("div", h("h1", "New model"), about),
        h(
          "ol.wizard",
          this.#steps.map((step) => step.element),
        ),
      ),
    );
    signal.addEventListener("abort", () => this.#reset(FILES));
    this.#begin(FILES).body.append(
      h(
        "div.card.fields.wide",
        this.#fileField(
          "data",
          "Historian export",
          "CSV, Excel, JSON or line protocol, as your historian wrote it. It may be gzipped.",
        ),
        this.#fileField("lab", "Lab results (optional)", "If the quality to predict is not a column of the export."),
      ),
    );
  }

  #fileField(role, label, hint) {
    const input = h("input", { type: "file" });
    const choose = () => {
      this.#files[role] = input.files[0];
      remove.hidden = !input.files[0];
      this.#read();
    };
    const remove = button("Remove", () => choose((input.value = "")), {
      hidden: true,
      "aria-label": `Remove ${label}`,
    });
    input.onchange = choose;
    return h("div.file", field(label, input, hint), remove);
  }

  #reset(from) {
    for (const step of this.#steps.slice(from)) {
      step.work.abort();
      step.body.replaceChildren();
      step.element.className = "waiting";
    }
  }

  #begin(index) {
    this.#reset(index);
    const step = this.#steps[index];
    step.work = new AbortController();
    step.element.className = "";
    return step;
  }

  /** Run a trial with its progress, or its refusal, in `place`. Gives nothing if it did not finish. */
  async #try(name, files, config, text, { work: { signal } }, place) {
    fill(place, progress(text));
    try {
      if (files.data.size + (files.lab?.size ?? 0) > MOST_BYTES) {
        throw new Error("The files are larger than 256 MB. Export a shorter span or fewer tags, or gzip the export.");
      }
      const report = ({ done, total }) => fill(place, progress(text, done, total));
      // A trial that this page has just called off may hold its place a moment longer.
      const result = await patiently(() => trial(name, files, config, signal, report));
      if (name === "backtest") await plotlyLoaded();
      fill(place);
      return !signal.aborted && result;
    } catch (error) {
      if (signal.aborted) return null;
      const setting = this.#settings.named(error.message);
      const remedy = setting
        ? button("Set it", () => this.#settings.reveal(setting))
        : name === "read" && button("Try again", () => this.#read());
      fill(place, banner("critical", withCode(error.message), remedy));
      if (setting && name === "read") this.#settings.reveal(setting);
      return null;
    }
  }

  async #read() {
    if (!this.#files.data) return this.#reset(READ);
    const step = this.#begin(READ);
    const outcome = h("div.stack", { "aria-live": "polite" });
    step.body.append(outcome, this.#settings.element);
    const survey = await this.#try(
      "read",
      this.#files,
      this.#settings.config,
      `Reading ${this.#files.data.name}…`,
      step,
      outcome,
    );
    if (!survey) return;
    this.#settings.element.open = false;
    outcome.append(surveyView(survey, this.#settings));
    const form = targetForm(survey, this.#choices, {
      onChange: () => this.#reset(BACKTEST),
      onSubmit: (...choice) => this.#backtest(...choice),
    });
    this.#begin(TARGET).body.append(form);
  }

  async #backtest(chosen, fromLab) {
    // A lab file's results are of another quality than a target that was picked from the export.
    const files = { data: this.#files.data, lab: fromLab ? this.#files.lab : null };
    const read = this.#settings.config;
    const config = { ...read, ...chosen, labels: { ...read.labels, ...chosen.labels } };
    const step = this.#begin(BACKTEST);
    const outcome = step.body.appendChild(h("div", { "aria-live": "polite" }));
    step.element.firstChild.focus();
    const series = await this.#try("backtest", files, config, "Backtesting…", step, outcome);
    if (!series) return;
    showBacktest(step.body, series, step.work.signal);
    const { body, work } = this.#begin(CREATE);
    // Once the model exists, changing an earlier step would only cut its history short.
    const onCreated = () => this.#steps.slice(FILES, BACKTEST).forEach(({ body }) => (body.inert = true));
    body.append(createForm(files, config, work.signal, onCreated));
    step.element.scrollIntoView();
  }
}
