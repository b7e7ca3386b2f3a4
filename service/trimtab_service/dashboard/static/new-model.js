// From a historian export to a live model, a step at a time. What came of one step goes when that step changes.

import { patiently, trial } from "./api.js";
import { showBacktest, worseBanner } from "./backtest.js";
import { createForm } from "./create.js";
import { fill, h } from "./dom.js";
import { Backtests, comparison, isSame } from "./earlier-backtests.js";
import { feedChoice } from "./feed-choice.js";
import { studyView } from "./fewer-samples.js";
import { plotlyLoaded } from "./plot.js";
import { ReadSettings } from "./read-settings.js";
import { saveReport } from "./saved-report.js";
import { inPlainWords, isAboutSetting } from "./settings-form.js";
import { surveyView } from "./survey.js";
import { Design, targetForm } from "./target.js";
import { banner, button, field, note, progress, withCode } from "./widgets.js";

const MOST_BYTES = 256 * 2 ** 20;
const IN_LAB = "In the lab file";
const SWAPPED = "The two files seem to be swapped";
const TITLES = [
  "Choose the data",
  "Check how it was read",
  "Pick the target",
  "See how it would have done",
  "Create the live model",
];
const [FILES, READ, TARGET, BACKTEST, CREATE] = TITLES.keys();

export function newModelPage(main, feed, signal) {
  document.title = "New model · Trimtab";
  new Wizard(main, feed, signal);
}

class Wizard {
  #files = {};
  #steps = TITLES.map((title) => ({ title, body: h("div.stack"), work: new AbortController() }));
  #list = h("ol.wizard");
  #settings = new ReadSettings(() => {
    this.#formerSettings = null;
    this.#read();
  });
  #formerSettings;
  #inputs = {};
  #tags;
  #tagsOfFormerFile;
  #design = new Design();
  #form;
  #backtests = new Backtests();
  #shown;
  #aimShown;
  #aimNamed;
  #typed = {};
  #remedies = {};

  constructor(main, feed, signal) {
    for (const step of this.#steps) step.element = h("li.waiting", h("h2", { tabindex: -1 }, step.title), step.body);
    const about = note("Nothing is stored until the last step.");
    this.#list.append(...this.#steps.map((step) => step.element));
    for (const edit of ["input", "click"]) this.#list.addEventListener(edit, () => this.#holdHeight(), true);
    main.append(h("div.stack", h("div", h("h1", "New model"), about), this.#list));
    signal.addEventListener("abort", () => this.#reset(FILES));
    const { body } = this.#begin(FILES);
    if (feed) {
      this.#files = { feed };
      body.append(feedChoice(feed));
      this.#read();
      return;
    }
    body.append(
      h(
        "div.card.fields.wide",
        this.#fileField(
          "data",
          "Historian export",
          "CSV, Excel, JSON or line protocol, as your historian wrote it. It may be gzipped.",
        ),
        this.#fileField("lab", "Lab results (optional)", "If the quality to predict is not a column of the export."),
      ),
      feedChoice(),
    );
  }

  #fileField(role, label, hint) {
    const input = (this.#inputs[role] = h("input", { type: "file" }));
    const choose = () => {
      remove.hidden = !input.files[0];
      this.#take(role);
    };
    const remove = button("Remove", () => choose((input.value = "")), {
      hidden: true,
      "aria-label": `Remove ${label}`,
    });
    input.onchange = choose;
    // Emptied first, because a browser does not tell when the same file is chosen again.
    const replace = () => {
      remove.click();
      input.click();
    };
    this.#remedies[role] = () => [
      button("Choose another file", replace),
      role === "lab" && button("Go on without it", () => remove.click()),
    ];
    return h("div.file", field(label, input, hint), remove);
  }

  /** A page that gets too short for where it is scrolled to jumps, and a click then lands on something else. */
  #holdHeight(below = 0) {
    this.#list.style.setProperty("--reach", `${below + innerHeight - this.#list.getBoundingClientRect().top}px`);
  }

  #reset(from) {
    this.#holdHeight();
    this.#shown = null;
    for (const step of this.#steps.slice(from)) {
      step.work.abort();
      step.body.replaceChildren();
      step.body.hidden = false;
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
  async #try(name, plan, text, signal, place) {
    const files = this.#files;
    fill(place, progress(text));
    try {
      if (files.data?.size + (files.lab?.size ?? 0) > MOST_BYTES) {
        throw new Error("The files are larger than 256 MB. Export a shorter span or fewer tags, or gzip the export.");
      }
      if (files.data?.size === 0) throw new Error(`The export ${files.data.name} is empty.`);
      if (files.lab?.size === 0) throw new Error(`${IN_LAB}: ${files.lab.name} is empty.`);
      // Why it is slow stays until the work is well under way.
      let why;
      const report = ({ done, total, message }) => {
        why = message ?? (done < total / 10 && why);
        if (!signal.aborted) fill(place, progress(text, done, total), why && note(why));
      };
      // A trial that this page has just called off may hold its place a moment longer.
      const result = await patiently(() => trial(name, files, plan, signal, report));
      if (name === "backtest") await plotlyLoaded();
      if (signal.aborted) return null;
      fill(place);
      return result;
    } catch (error) {
      if (!signal.aborted) fill(place, this.#refusal(error, name === "read"));
      return null;
    }
  }

  #refusal(error, reading) {
    if (error.message.startsWith(SWAPPED)) return banner("critical", withCode(error.message), this.#swapButton());
    if (error.message.startsWith("features:")) this.#form.tags.reveal();
    const form = [!reading && this.#design.settings, !this.#files.feed && this.#settings].find(
      (form) => form && form.named(error),
    );
    const label = form?.blame(error);
    const setIt = form && button("Set it", () => form.reveal(form.named(error)));
    const role = error.message.startsWith(IN_LAB) ? "lab" : "data";
    if (role === "lab" && form === this.#settings) form.noteAskedForByLab(form.named(error));
    const files = reading && this.#remedies[role]?.();
    const again =
      reading && !form && !(error.status === 422) && error.status != null && button("Try again", () => this.#read());
    // What is wrong with a field's text stands beside that field.
    const message = label && isAboutSetting(error.message) ? `Check “${label}”.` : inPlainWords(error.message);
    return banner("critical", withCode(message), h("div.actions", setIt, again, files));
  }

  #swapButton() {
    return button("Swap the files", () => {
      const { data, lab } = this.#inputs;
      const [first, second] = [lab, data].map(({ files: [file] }) => {
        const moved = new DataTransfer();
        moved.items.add(file);
        return moved.files;
      });
      [data.files, lab.files] = [first, second];
      this.#design = new Design();
      this.#take("data", "lab");
    });
  }

  /** Takes newly chosen files, and drops what was said of, or found in, those before them. */
  #take(...roles) {
    const forgotten = roles.filter((role) => this.#files[role]).map((role) => this.#settings.forget(role));
    this.#formerSettings = forgotten.find(Boolean) ?? this.#formerSettings;
    for (const role of roles) this.#files[role] = this.#inputs[role].files[0];
    if (roles.includes("data")) this.#tagsOfFormerFile = this.#tags;
    this.#backtests = new Backtests();
    this.#read();
  }

  #forgottenNote() {
    const again = () => {
      this.#settings.use(this.#formerSettings);
      this.#formerSettings = null;
      this.#read();
    };
    const text = "The reading settings that were for the file before have been cleared.";
    return this.#formerSettings ? banner("notice", text, button("They hold for this file too", again)) : "";
  }

  /** Gives whether the files could be read. */
  async #read() {
    const { data, feed } = this.#files;
    if (!data && !feed) return this.#reset(READ);
    const step = this.#begin(READ);
    const outcome = h("div.stack", { "aria-live": "polite" });
    step.body.append(this.#forgottenNote(), outcome, feed ? "" : this.#settings.element);
    const survey = await this.#try(
      "read",
      { config: this.#settings.config },
      `Reading ${feed ?? data.name}…`,
      step.work.signal,
      outcome,
    );
    if (!survey) return false;
    this.#settings.element.open = false;
    outcome.append(surveyView(survey, feed ? null : this.#settings, this.#swapButton()));
    this.#tags = survey.tags.map(({ name }) => name);
    if (this.#tagsOfFormerFile && !isSameUnit(this.#tags, this.#tagsOfFormerFile)) this.#design = new Design();
    this.#tagsOfFormerFile = null;
    const target = this.#begin(TARGET);
    this.#form = targetForm(survey, this.#design, {
      onEdit: () => this.#followDesign(),
      onSubmit: (design) => this.#backtest(design),
      onRank: async (design, tags, signal) => {
        const either = AbortSignal.any([signal, target.work.signal]);
        const ranking = await this.#try("rank", this.#withReading(design), "Ranking…", either, tags.outcome);
        if (ranking) tags.showRanking(ranking);
      },
    });
    target.body.append(this.#form.element);
    this.#offerEarlier();
    return true;
  }

  #withReading({ config: chosen, ...plan }) {
    const read = this.#settings.config;
    const joined = (section) => ({ ...read[section], ...chosen[section] });
    return { ...plan, config: { ...chosen, input: joined("input"), labels: joined("labels") } };
  }

  /** Backtests compare only if they are of the same thing. */
  get #aim() {
    return `${this.#design.target} ${this.#design.task}`;
  }

  #comparison(shown) {
    return comparison(this.#backtests.of(this.#aim), shown, (run) => this.#revisit(run)) ?? "";
  }

  #offerEarlier() {
    this.#reset(BACKTEST);
    this.#aimShown = this.#aim;
    if (this.#backtests.of(this.#aim).length) this.#begin(BACKTEST).body.append(this.#comparison());
  }

  /** A backtest stays on the page while its design is edited, but no model can be made from it then. */
  #followDesign() {
    if (this.#aimShown !== this.#aim) return this.#offerEarlier();
    if (!this.#shown) return;
    const [backtest, create] = this.#steps.slice(BACKTEST);
    const outdated = !isSame(this.#shown.design, this.#form.draft());
    backtest.element.classList.toggle("outdated", outdated);
    create.element.classList.toggle("waiting", outdated);
    create.body.hidden = outdated;
  }

  /** The page moves at the click, and so not when the result comes and the reader may be at something else. */
  #goToBacktest() {
    const step = this.#begin(BACKTEST);
    this.#holdHeight(step.element.getBoundingClientRect().top);
    step.element.firstChild.focus({ preventScroll: true });
    step.element.scrollIntoView();
    return step;
  }

  async #backtest(design) {
    const step = this.#goToBacktest();
    const outcome = h("div", { "aria-live": "polite" });
    step.body.append(outcome, this.#comparison());
    const reading = this.#settings.config;
    const settings = { ...this.#form.inWords(design), ...this.#settings.inWords(reading) };
    const series = await this.#try("backtest", this.#withReading(design), "Backtesting…", step.work.signal, outcome);
    if (series) this.#show(this.#backtests.add({ target: this.#aim, design, reading, series, settings }));
  }

  async #revisit(run) {
    if (!isSame(run.reading, this.#settings.config)) {
      this.#settings.use(run.reading);
      if (!(await this.#read())) return;
    }
    this.#form.show(run.design);
    this.#goToBacktest();
    this.#show(run);
  }

  #show(run) {
    const { series } = run;
    const step = this.#begin(BACKTEST);
    const compared = h("div.stack", this.#comparison(run));
    const changed = banner("notice", "The design has changed since this backtest. Run it again to create a model.");
    const result = h("div.stack.result");
    const outcome = h("div", { "aria-live": "polite" });
    step.body.append(h("div.if-outdated", changed), compared, result);
    showBacktest(result, series, step.work.signal);
    const save = () =>
      saveReport(series, this.#files.feed ?? this.#files.data.name).catch((error) =>
        fill(outcome, banner("critical", error.message)),
      );
    const study = async ({ target }) => {
      target.disabled = true;
      const plan = this.#withReading(run.design);
      const found = await this.#try("fewer-samples", plan, "Backtesting with fewer samples…", step.work.signal, outcome);
      if (found) fill(outcome, studyView(found, series.config));
      target.disabled = false;
    };
    const actions = [button("Save the report", save), button("Could we take fewer samples?", study)];
    result.append(h("div.actions", actions), outcome);
    const { body } = this.#begin(CREATE);
    // Once the model exists, the earlier steps no longer describe anything that can change.
    const onCreated = () => {
      for (const part of [...this.#steps.slice(FILES, BACKTEST).map(({ body }) => body), compared]) part.inert = true;
    };
    // A name that was typed for one target is not offered for the next.
    if (this.#aimNamed !== this.#aim) delete this.#typed.name;
    this.#aimNamed = this.#aim;
    const form = createForm({ ...this.#files }, this.#withReading(run.design), series, this.#typed, onCreated);
    body.append(worseBanner(series) ?? "", form);
    this.#shown = run;
    this.#followDesign();
  }
}

/** Another span of the same unit has mostly the same tags, and the design still holds for it. */
function isSameUnit(tags, former) {
  return 2 * tags.filter((tag) => former.includes(tag)).length > Math.max(tags.length, former.length);
}
