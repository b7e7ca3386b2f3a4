// Settings that were changed, but that the served version does not follow yet.

import { h } from "./dom.js";
import { count } from "./format.js";
import { settingList } from "./plan.js";
import { note } from "./widgets.js";

function until({ frozen, config }) {
  const steps = [frozen && "resume the model", config.approval && "approve a newer version"].filter(Boolean);
  return steps.length ? `you ${steps.join(" and ")}` : "the model has been rebuilt";
}

export const waitingSettings = (status) =>
  status.waiting_settings &&
  h(
    "section.card.plan",
    h("h2", "Changes that wait"),
    note(`Version ${count(status.version)} was made before these, and serves without them until ${until(status)}.`),
    settingList(status.waiting_settings),
  );
