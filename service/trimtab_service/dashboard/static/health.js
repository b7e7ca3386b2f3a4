// A model's state in words, for the fleet page and its own.

import { h } from "./dom.js";
import { ago, counted, number, percent, withUnits, words } from "./format.js";
import { flagged } from "./widgets.js";

const HEALTH = { ok: "Normal", notice: "Notice", warning: "Warning", critical: "Critical" };
const MODES = {
  adapting: "Adapting",
  label_free: "Adapting without labels",
  approval: "Changes need approval",
  not_running: "Plant not running",
};

export const isRegression = (config) => config.task === "regression";

/** A model whose newest value may not be acted on is never called normal, even before a warning has opened. */
export function healthBadge({ health }, latest) {
  const doubtful = latest?.value != null && latest.status !== "ok" && (health === "ok" || health === "notice");
  const [severity, text] = doubtful ? ["warning", "Doubtful"] : [health, HEALTH[health]];
  return h(`span.badge.${severity}`, flagged(severity, text));
}

export function modeBadge({ mode }) {
  return h(mode === "adapting" ? "span.badge" : "span.badge.unusual", MODES[mode] ?? words(mode));
}

export function purpose({ task, target, algorithm }) {
  return `${task === "regression" ? "Soft sensor" : "Classifier"} for ${target} · ${algorithm}`;
}

/** A mean absolute error in the target's units, or an accuracy. */
export const score = (value, config) =>
  isRegression(config) ? withUnits(number(value, 3), config.units) : percent(value);

export const scoreName = (config) => (isRegression(config) ? "Mean error" : "Accuracy");
export const ownScore = (scores) => scores.mae ?? scores.accuracy;

export function labelAge({ feed }) {
  if (feed.label_age_seconds == null) return ["None yet"];
  return [ago(feed.label_age_seconds), `${counted(feed.rows_since_label, "row")} since`];
}
