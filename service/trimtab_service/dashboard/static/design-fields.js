// What an engineer can tell a model about the process. A new model, a change and a challenger share these fields.

import { boundsOf, conditions, oneOf, pairsOf, toNumber, toWholeNumber, typed } from "./controls.js";
import { h } from "./dom.js";

const regression = ({ task }) => task === "regression";
const steady = ({ algorithm }) => algorithm === "steady";
const timed = ({ timestamped }) => timestamped;
const amount = (placeholder) => typed(placeholder, { parse: toNumber });

export const UNITS = { key: "units", label: "Units", hint: "", control: typed("Such as wt%", { maxlength: 32 }) };

export const SAMPLING_FIELDS = [
  {
    key: "labels.dead_time",
    label: "Dead time",
    hint: "From the tags to the sample point, such as 15m. Left blank, auto looks for it.",
    control: typed("0s"),
    applies: timed,
  },
  {
    key: "labels.window",
    label: "Sample window",
    hint: "The span that a composite sample averages.",
    control: typed("0s"),
    applies: timed,
  },
];

const STEADY = [
  {
    key: "params.bias_gain",
    label: "Bias gain",
    hint: "The share of a lab result's error that the bias takes, from 0 to 1.",
    control: amount(),
  },
  {
    key: "params.bias_step",
    label: "Largest bias step",
    hint: "The most that one lab result may move the bias.",
    control: amount(),
  },
  {
    key: "params.ramp",
    label: "Ramp",
    hint: "The rows over which a move is spread.",
    control: typed("", { parse: toWholeNumber }),
  },
  {
    key: "params.gains",
    label: "Bounds on gains",
    hint: "In target units per tag unit. A blank side is open, and 0 to 0 shuts a tag out.",
    control: boundsOf("Bound a gain"),
  },
].map((setting) => ({ ...setting, applies: steady, group: "steady" }));

const PROCESS = [
  {
    key: "spec.low",
    label: "Lower specification limit",
    hint: "With a limit, each prediction has an off-spec risk.",
    control: amount("None"),
    applies: regression,
  },
  { key: "spec.high", label: "Upper specification limit", hint: "", control: amount("None"), applies: regression },
  {
    key: "transform",
    label: "Fit the target as",
    hint: "A logarithm suits an impurity.",
    control: oneOf([
      ["none", "A plain number"],
      ["log", "A logarithm"],
    ]),
    applies: regression,
  },
  {
    key: "analyser.tag",
    label: "Online analyser",
    hint: "A tag that measures the target. The lab corrects it.",
    control: typed("None", { list: "tags" }),
    applies: regression,
  },
  {
    key: "analyser.dead_time",
    label: "The analyser's delay",
    hint: "How old its reading is, such as 20m.",
    control: typed("0s"),
    applies: regression,
    needs: "analyser.tag",
  },
  {
    key: "input.settle",
    label: "Settling after a start-up",
    hint: "For this long, predictions are doubtful and nothing is learned.",
    control: typed("Such as 2h"),
    applies: timed,
  },
  {
    key: "input.running",
    label: "The plant is running while",
    hint: "Otherwise nothing is predicted or learned.",
    control: conditions("Add a condition"),
  },
  {
    key: "derived",
    label: "Derived inputs",
    hint: "Arithmetic, log, exp, sqrt, abs, min and max. Backticks quote a tag with dots or dashes.",
    control: pairsOf("Add a derived input", { title: "Name" }, { title: "Expression", placeholder: "REFLUX / FEED" }),
  },
  {
    key: "input.ranges",
    label: "Valid ranges",
    hint: "Of tags, or of the target, whose range also bounds the predictions.",
    control: boundsOf("Add a range"),
  },
].map((setting) => ({ ...setting, group: "process" }));

export const DESIGN_FIELDS = [...STEADY, ...PROCESS];

export const designGroups = (form, open = false) => [
  h("div.fields.thirds", form.group("steady")),
  h("details", { open }, h("summary", "What you know of the process"), h("div.fields.thirds", form.group("process"))),
];
