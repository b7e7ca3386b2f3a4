// What a file cannot say for itself. When a message names one of these settings, the form opens at it.

import { h } from "./dom.js";
import { isSame } from "./earlier-backtests.js";
import { LAB_FIELDS, READING_FIELDS, readingGroups } from "./reading-fields.js";
import { FieldError, SettingsForm } from "./settings-form.js";
import { submit } from "./widgets.js";

const SETTINGS = [...READING_FIELDS, ...LAB_FIELDS];

export class ReadSettings extends SettingsForm {
  #form;
  #askedForByLab = new Set();
  /** As last applied, so that the later steps use what the reader was shown. */
  config = {};

  constructor(onApply) {
    super(SETTINGS);
    const onsubmit = (event) => {
      event.preventDefault();
      try {
        this.config = this.values();
        onApply();
      } catch (error) {
        if (!(error instanceof FieldError)) throw error;
      }
    };
    this.#form = h("form", { onsubmit }, readingGroups(this, SETTINGS), h("div.actions", submit("Read again")));
    this.element = h("details.card", h("summary", "Reading settings"), this.#form);
  }

  /** A setting that both files share goes with the lab file if it was that file which needed it. */
  noteAskedForByLab(key) {
    this.#askedForByLab.add(key);
  }

  /** What was true of one file is not assumed of the next. Gives the settings as they were, if any has gone. */
  forget(role) {
    const before = this.config;
    const isOfLab = (key) => key.startsWith("labels.") || this.#askedForByLab.has(key);
    this.show(before);
    for (const { key } of SETTINGS) {
      if (role === "lab" ? isOfLab(key) : !key.startsWith("labels.")) this.write(key, undefined);
    }
    this.#askedForByLab.clear();
    this.config = this.values();
    return isSame(before, this.config) ? null : before;
  }

  use(config) {
    this.show(config);
    this.config = config;
  }

  apply(key, value) {
    this.write(key, value);
    this.#form.requestSubmit();
  }
}
