// What a file cannot say for itself. When a message names one of these settings, the form opens at it.

import { h } from "./dom.js";
import { ZONE } from "./format.js";
import { field, select, submit } from "./widgets.js";

const text = (placeholder, attributes) => (name) =>
  h("input", { name, placeholder, autocomplete: "off", ...attributes });
const oneOf =
  (...choices) =>
  (name) =>
    select(name, [["", "From the file"], ...choices]);
const numbers = (given) =>
  given
    .split(/[\s;]+|,\s+/)
    .filter(Boolean)
    .map((word) => (Number.isNaN(Number(word)) ? word : Number(word)));

// The key, its label, its control, and how its text becomes a value.
const SETTINGS = [
  ["input.timezone", "Time zone", text(`Such as ${ZONE}`, { list: "zones" })],
  ["input.day_first", "Date order", oneOf(["true", "Day first: 31/12"], ["false", "Month first: 12/31"]), JSON.parse],
  ["input.decimal", "Decimal mark", oneOf([".", "Point: 1.5"], [",", "Comma: 1,5"])],
  [
    "input.quality",
    "Quality codes",
    oneOf(["opc-da", "OPC DA"], ["opc-ua", "OPC UA"], ["aveva", "AVEVA"], ["ip21", "IP.21"], ["ignition", "Ignition"]),
  ],
  ["input.interval", "Row interval", text("Such as 1m")],
  ["input.max_hold", "Hold a reading for", text("8h")],
  ["input.missing", "Numbers that mean no reading", text("Such as -9999"), numbers],
  ["input.time_column", "Time column", text("Its name, or false for none"), (given) => given !== "false" && given],
  ["input.encoding", "Text encoding", text("Such as cp1250")],
  ["labels.sample_point", "Lab: sample point", text()],
  ["labels.columns.sampled_at", "Lab: sample time column", text()],
  ["labels.columns.value", "Lab: result column", text()],
];

export class ReadSettings {
  #form;
  /** As last applied, so that the later steps use what the reader was shown. */
  config = {};

  constructor(onApply) {
    const zones = h(
      "datalist",
      { id: "zones" },
      ["UTC", ...Intl.supportedValuesOf("timeZone")].map((value) => h("option", { value })),
    );
    const onsubmit = (event) => {
      event.preventDefault();
      this.config = this.#values();
      onApply();
    };
    const fields = SETTINGS.map(([key, label, control]) => field(label, control(key), h("code", key)));
    this.#form = h("form", { onsubmit }, h("div.fields", fields), zones, h("div.actions", submit("Read again")));
    this.element = h("details.card", h("summary", "Reading settings"), this.#form);
  }

  #values() {
    const config = {};
    for (const [key, , , parse = String] of SETTINGS) {
      const given = this.#form.elements[key].value.trim();
      const path = key.split(".");
      const leaf = path.pop();
      if (given) path.reduce((section, name) => (section[name] ??= {}), config)[leaf] = parse(given);
    }
    return config;
  }

  /** The setting that a message asks for, if any. */
  named(message) {
    return SETTINGS.find(([key]) => message.includes(key))?.[0];
  }

  reveal(key) {
    this.element.open = true;
    this.#form.elements[key].focus();
  }

  apply(key, value) {
    this.#form.elements[key].value = value;
    this.#form.requestSubmit();
  }
}
