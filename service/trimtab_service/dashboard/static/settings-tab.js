// The settings tab: how a model is designed, and the way to change that.

import { carryCard } from "./carry.js";
import { deleteModelButton } from "./deleted.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { modelSettings } from "./model-settings.js";
import { between } from "./verdicts.js";
import { waitingSettings } from "./waiting-settings.js";
import { note } from "./widgets.js";

const listed = (entries, spell) => Object.entries(entries ?? {}).map(spell);
const bounded = (bounds) => listed(bounds, ([tag, sides]) => `${tag}: ${between(sides)}`);
const given = (duration) => /[1-9]/.test(duration ?? "") && duration;

function conditionInWords({ tag, ...tests }) {
  const set = Object.entries(tests).filter(([, value]) => value != null);
  return `${tag} ${set.map((test) => test.join(" ")).join(" and ")}`;
}

function facts({ algorithm, features, derived, transform, spec, analyser, params, input, labels }) {
  const { gains, ...others } = params;
  return {
    Algorithm: [algorithm, ...listed(others, ([key, value]) => `${key}: ${JSON.stringify(value)}`)],
    Tags: features?.join(", ") ?? "All that come before the first fit",
    "Derived inputs": listed(derived, ([name, expression]) => `${name} = ${expression}`),
    "Bounds on gains": bounded(gains),
    "Fitted as": transform === "log" && "A logarithm",
    Specification: spec && between([spec.low, spec.high]),
    "Online analyser": analyser && `${analyser.tag}, ${analyser.dead_time} late`,
    "Lab results": [labels.analysis, labels.sample_point].filter(Boolean).join(" at "),
    "Dead time": given(labels.dead_time),
    "Sample window": given(labels.window),
    "Running while": [input.running ?? []].flat().map(conditionInWords),
    "Settling after a start-up": given(input.settle),
    "Valid ranges": bounded(input.ranges),
    "Grades and modes": input.categories.join(", "),
    "Renamed tags": listed(input.aliases, ([sent, tag]) => `${sent} is ${tag}`),
  };
}

function changeButton(model) {
  let form;
  return model.action("Change the settings", {
    title: `Change the settings of ${model.name}`,
    effect: "To see first whether another way of learning is better, add a challenger instead.",
    verb: "Change",
    fields: () => (form = modelSettings(model.status)).elements,
    blame: (error) => form.blame(error),
    change: ({ reason, who }) => ["PUT", "", { query: { reason, who }, body: form.config() }],
  });
}

export function settingsTab(element, model) {
  return async () => {
    const { config, served_config: served, version } = model.status;
    const fact = ([name, value]) => {
      const lines = [value].flat().filter(Boolean);
      return (
        lines.length > 0 && [
          h("dt", name),
          h(
            "dd",
            lines.map((line) => h("div", line)),
          ),
        ]
      );
    };
    const feed = config.feed && note("Its feed decides how readings are read, and which tags are grades or renamed.");
    fill(
      element,
      waitingSettings(model.status),
      h(
        "section.card",
        h(
          "div.heading",
          h("div", h("h2", served ? `Settings of version ${count(version)}, which serves` : "Settings"), feed),
          h("div.actions", changeButton(model), deleteModelButton(model)),
        ),
        h("dl.facts", Object.entries(facts(served ?? config)).map(fact)),
      ),
      carryCard(model),
      h("details.card", h("summary", "Configuration"), h("pre", { tabindex: 0 }, JSON.stringify(config, null, 2))),
    );
  };
}
