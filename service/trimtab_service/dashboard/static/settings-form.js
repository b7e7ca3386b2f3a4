// Fields for settings of a configuration, which put a refusal beside the field that it is about.

import { fill, h } from "./dom.js";
import { field, flagged, withCode } from "./widgets.js";

const LEADING_KEY = /^([\w.]+?)(?:\.\d+)*: /;
export const isAboutSetting = (message) => LEADING_KEY.test(message);
const valueAt = (config, key) => key.split(".").reduce((section, name) => section?.[name], config);

/** Without the key in front, and without the validation library's turns of phrase. */
export function inPlainWords(message) {
  const text = message
    .replace(LEADING_KEY, "")
    .replace(/\b(Input|String|Tuple|Dictionary) should/g, "This must")
    .replace(/greater than or equal to/g, "at least")
    .replace(/less than or equal to/g, "at most")
    .replace("Field required", "This is needed too");
  return text.replace(/^[a-z]/, (letter) => letter.toUpperCase());
}

function setAt(config, [name, ...rest], value) {
  if (rest.length) {
    config[name] = setAt({ ...config[name] }, rest, value);
    if (!Object.keys(config[name]).length) delete config[name];
  } else if (value === undefined) delete config[name];
  else config[name] = value;
  return config;
}

/** A field's text made no sense. The field says why. */
export class FieldError extends Error {}

export class SettingsForm {
  #fields = new Map();

  /**
   * Each setting is `{ key, label, control, hint }`. One with `applies(choices)` can be hidden by `follow`. One that
   * `needs` another takes their whole section out while that is blank.
   */
  constructor(settings) {
    for (const setting of settings) {
      const { key, label, hint = h("code", key) } = setting;
      const [control, problem] = [setting.control(key), h("div.problem", { role: "alert" })];
      const labelled = control.several
        ? h("fieldset.field", h("legend", label), h("small", hint), control.element)
        : field(label, control.element, hint);
      const element = h(control.several ? "div.several" : "div", { "data-setting": key }, labelled, problem);
      element.addEventListener("input", () => this.#complain(key, null));
      this.#fields.set(key, { ...setting, ...control, element, problem });
    }
  }

  /** The fields of one group, or of none. */
  group(name) {
    return [...this.#fields.values()].filter(({ group }) => group === name).map(({ element }) => element);
  }

  follow(choices) {
    for (const { element, applies } of this.#fields.values()) element.hidden = applies ? !applies(choices) : false;
  }

  show(config) {
    for (const key of this.#fields.keys()) this.write(key, valueAt(config, key));
  }

  read(key) {
    const { read, element, label } = this.#fields.get(key);
    try {
      this.#complain(key, null);
      return element.hidden ? undefined : read();
    } catch (error) {
      this.#complain(key, error.message);
      this.reveal(key);
      throw new FieldError(`${label}: ${error.message}`);
    }
  }

  write(key, value) {
    this.#fields.get(key).write(value);
    this.#complain(key, null);
  }

  /** As `read`, but it complains of nothing, since the reader may still be typing. Null if the text makes no sense. */
  peek(key) {
    const { read, element } = this.#fields.get(key);
    try {
      return element.hidden ? undefined : read();
    } catch {
      return null;
    }
  }

  /** What `config` says for each field that it sets, by the field's label. */
  inWords(config) {
    const spelled = (value) => {
      if (Array.isArray(value)) return `(${value.map(spelled).join(", ")})`;
      if (value?.constructor !== Object) return String(value ?? "any");
      const given = Object.entries(value).filter(([, item]) => item != null);
      return given.map(([name, item]) => `${name} ${spelled(item)}`).join(", ");
    };
    const set = [...this.#fields.values()].filter(({ key }) => valueAt(config, key) != null);
    return Object.fromEntries(set.map(({ key, label }) => [label, spelled(valueAt(config, key))]));
  }

  /** `base` with every field's value. A blank or hidden field takes its setting out. */
  values(base = {}, read = (key) => this.read(key)) {
    const config = { ...base };
    for (const key of this.#fields.keys()) setAt(config, key.split("."), read(key));
    for (const { needs } of this.#fields.values()) {
      if (needs && valueAt(config, needs) === undefined) delete config[needs.split(".")[0]];
    }
    return config;
  }

  /** The key of the field that a refusal or a warning asks for, if any. */
  named({ setting, message }) {
    const leading = message.match(LEADING_KEY)?.[1];
    const quoted = [...message.matchAll(/`([\w.]+)`/g)].map(([, word]) => word);
    const names = [setting, leading, ...quoted.flatMap((word) => [`${leading}.${word}`, word])].filter(Boolean);
    const shown = [...this.#fields].filter(([, { element }]) => !element.hidden).map(([key]) => key);
    const covers = (key, name) =>
      `${name}.`.startsWith(`${key}.`) || (!["input", "labels"].includes(name) && key.startsWith(`${name}.`));
    return names.map((name) => shown.find((key) => covers(key, name))).find(Boolean);
  }

  /** Puts a refusal beside its field, and gives that field's label. Nothing if it is about none of these. */
  blame(error) {
    const key = this.named(error);
    if (!key) return null;
    this.#complain(key, inPlainWords(error.message));
    this.reveal(key);
    return this.#fields.get(key).label;
  }

  reveal(key) {
    const { element } = this.#fields.get(key);
    for (let part = element; part; part = part.parentElement?.closest("details")) part.open = true;
    element.querySelector("input, select, button").focus();
  }

  #complain(key, text) {
    const { element, problem } = this.#fields.get(key);
    fill(problem, text && flagged("critical", withCode(text)));
    for (const input of element.querySelectorAll("input, select")) input.ariaInvalid = text ? "true" : null;
  }
}
