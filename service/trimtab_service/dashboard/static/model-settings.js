// The settings of a model that exists, as a dialog's fields. A change and a challenger both start from them.

import { someOf, tagSuggestions } from "./controls.js";
import { DESIGN_FIELDS, SAMPLING_FIELDS, UNITS, designGroups } from "./design-fields.js";
import { h } from "./dom.js";
import { algorithmSelect } from "./inputs.js";
import { ALIASES, CATEGORIES } from "./reading-fields.js";
import { SettingsForm } from "./settings-form.js";
import { field } from "./widgets.js";

// These mean something else to another algorithm, which has defaults of its own for them.
const OF_THE_ALGORITHM = ["learner", "params", "strategy", "correction"];

const OF_A_CHALLENGER = [...OF_THE_ALGORITHM, "algorithm", "features", "derived", "transform", "analyser"];

/** Those settings in which a challenger can differ. It inherits what is left out, so a blank must be spelled out. */
export function challengerSettings(status) {
  const form = modelSettings(status, (key) => OF_A_CHALLENGER.includes(key.split(".")[0]));
  const config = () => ({
    derived: {},
    analyser: null,
    ...Object.fromEntries(Object.entries(form.config()).filter(([key]) => OF_A_CHALLENGER.includes(key))),
  });
  return { ...form, config };
}

/** `allows(key)` says which settings to offer. */
export function modelSettings({ config, feed }, allows = () => true) {
  const tags = [...new Set([...(config.features ?? []), ...feed.tags])].filter((tag) => tag !== config.target);
  const features = { key: "features", label: "Tags to predict from", hint: "", control: someOf(tags), group: "tags" };
  const reading = config.feed ? [] : [CATEGORIES, ALIASES].map((setting) => ({ ...setting, group: "process" }));
  const offered = [
    UNITS,
    ...SAMPLING_FIELDS,
    ...DESIGN_FIELDS,
    ...reading,
    tags.length > 0 && features,
  ];
  const form = new SettingsForm(offered.filter((setting) => setting && allows(setting.key)));
  const algorithm = algorithmSelect(config.task, config.algorithm);
  // An algorithm from a plugin is not among the usual choices.
  if (algorithm.value !== config.algorithm) algorithm.add(new Option(config.algorithm, config.algorithm, true, true));
  algorithm.onchange = () =>
    form.follow({ task: config.task, algorithm: algorithm.value, timestamped: feed.timestamped !== false });
  form.show(config);
  algorithm.onchange();
  return {
    blame: (error) => form.blame(error),
    elements: [
      h("div.fields", field("Algorithm", algorithm), form.group()),
      designGroups(form, true),
      h("div.fields", form.group("tags")),
      tagSuggestions([...tags, config.target]),
    ],
    /** The whole configuration, as the fields have it now. */
    config() {
      const base = { ...config, algorithm: algorithm.value };
      if (algorithm.value !== config.algorithm) for (const key of OF_THE_ALGORITHM) delete base[key];
      return form.values(base);
    },
  };
}
