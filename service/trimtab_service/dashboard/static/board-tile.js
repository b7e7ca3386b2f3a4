// One quality on the board: its value, whether to trust it, and where it has been.

import { h } from "./dom.js";
import { NOTHING, ago, duration, estimate, inLocalTime, percent, reading } from "./format.js";
import { healthBadge, isRegression, modeBadge } from "./health.js";
import { between, limitsNear, risk, statusInWords } from "./verdicts.js";
import { handling } from "./warnings.js";
import { flagged, note, withCode } from "./widgets.js";

const HIGH_RISK = 0.5;
const [WIDTH, HEIGHT] = [100, 30];

const isDoubtful = ({ latest }) => latest?.value != null && latest.status !== "ok";
const isWarned = ({ health }) => health === "critical" || health === "warning";
export const inTrouble = (model) => isWarned(model) || isDoubtful(model) || model.stale;

export function boardTile(model) {
  const { name, latest, attention } = model;
  return h(
    `li.card.${!isWarned(model) && inTrouble(model) ? "warning" : model.health}`,
    { "data-key": name },
    h("div.apart", h("h2", h("a", { href: `#/models/${name}` }, name)), healthBadge(model, latest)),
    h("div.apart", note(model.target), !["adapting", "warming_up"].includes(model.mode) && modeBadge(model)),
    value(model),
    latest && latest.status !== "ok" && caveat(latest),
    isRegression(model) && spark(model),
    specification(model),
    ages(model),
    attention.length > 0 && h("ul.attention", attention.map(warning)),
  );
}

function value(model) {
  const { latest, units, stale } = model;
  if (latest?.value == null) return h("p.value", NOTHING);
  const figure = (text) =>
    h(stale ? "p.value.old" : "p.value", h(isDoubtful(model) ? "span.doubtful" : "span", text), " ", h("small", units));
  if (!isRegression(model)) {
    const sure = Math.max(...Object.values(latest.probabilities));
    return h("div.apart", figure(reading(latest.value)), note(`${percent(sure, 0)} likely`));
  }
  const [middle, low, high] = estimate(latest.value, latest.lower, latest.upper);
  return h("div.apart", figure(middle), latest.lower != null && note(`${low} to ${high}`));
}

const caveat = (latest) => h("p", flagged(latest.value == null ? "notice" : "warning", statusInWords(latest)));

function specification({ spec, latest, stale }) {
  if (!spec) return null;
  const share = stale ? null : latest?.off_spec;
  const text = share != null && `Off-spec risk ${risk(share)}`;
  return h("div.apart", note(`Limit: ${between(spec)}`), share >= HIGH_RISK ? flagged("warning", text) : note(text));
}

function ages({ latest, label_age_seconds: labelAge }) {
  return h(
    "div.apart",
    note(latest ? `Value from ${ago(latest.age_seconds)}` : "No readings yet"),
    note(labelAge == null ? "No lab result yet" : `Lab ${ago(labelAge)}`),
  );
}

function warning(item) {
  const handled = handling(item);
  const text = [withCode(inLocalTime(item.message)), handled && note(handled)];
  return h("li", flagged(item.shelved ? "notice" : item.severity, text));
}

const placeOf = (start) => (typeof start === "string" ? Date.parse(start) : start);

function spark({ trend, latest, spec }) {
  const newest = latest && { ...latest, start: latest.timestamp ?? latest.row, doubtful: isDoubtful({ latest }) };
  const points = [...trend, newest].filter(Boolean).map((point) => ({ ...point, at: placeOf(point.start) }));
  const values = points.flatMap(({ value, lower, upper }) => [value, lower, upper]).filter((each) => each != null);
  if (!values.length) return null;
  const limits = limitsNear({ spec: { low: spec?.[0], high: spec?.[1] } }, Math.min(...values), Math.max(...values));
  const [low, high] = [Math.min(...values, ...limits), Math.max(...values, ...limits)];
  const [first, last] = [points[0].at, points.at(-1).at];
  const x = (at) => ((WIDTH * (at - first)) / (last - first || 1)).toFixed(1);
  const y = (level) => (HEIGHT * (high > low ? (high - level) / (high - low) : 0.5)).toFixed(1);
  const joined = (list, key) => list.map((point) => `${x(point.at)} ${y(point[key])}`).join("L");
  const paths = {
    doubt: points.map((point, i) => point.doubtful && `M${x(point.at)} 0V${HEIGHT}H${x(points[i + 1]?.at ?? last)}V0Z`),
    range: runsOf(points, "lower").map((run) => `M${joined(run, "upper")}L${joined(run.toReversed(), "lower")}Z`),
    spec: limits.map((limit) => `M0 ${y(limit)}H${WIDTH}`),
    mean: runsOf(points, "value").map((run) => `M${joined(run, "value")}h0`),
  };
  const span = latest?.timestamp ? duration(last - first) : `${last - first} rows`;
  const about = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", class: "spark" };
  return shape(
    "svg",
    { ...about, "aria-label": `Trend of the last ${span}` },
    Object.entries(paths).map(([kind, parts]) => shape("path", { class: kind, d: parts.filter(Boolean).join("") })),
  );
}

/** The stretches of points that have a `key`, so that no line is drawn across a stop. */
function runsOf(points, key) {
  const runs = [[]];
  for (const point of points) {
    if (point[key] == null) runs.push([]);
    else runs.at(-1).push(point);
  }
  return runs.filter((run) => run.length);
}

function shape(tag, attributes, children = []) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, text] of Object.entries(attributes)) element.setAttribute(name, text);
  element.append(...children);
  return element;
}
