// The challengers tab: other settings that run in shadow, beside the champion on the same labels.

import { may } from "./api.js";
import { importChallengerButton } from "./carry.js";
import { fill, h } from "./dom.js";
import { count, counted } from "./format.js";
import { score, scoreName } from "./health.js";
import { nameInput } from "./inputs.js";
import { challengerSettings } from "./model-settings.js";
import { empty, field, flagged, note, progress, table } from "./widgets.js";

const VERDICTS = {
  better: ["ok", "Clearly better"],
  worse: ["warning", "Clearly worse"],
  no_clear_difference: [null, "No clear difference"],
  too_few_labels: [null, "Too few labels to tell"],
};
const CAUGHT_UP = 20;

export function verdictOf({ verdict }) {
  const [severity, text] = VERDICTS[verdict];
  return severity ? flagged(severity, text) : text;
}

export function challengersTab(element, model) {
  return async () => {
    const { challengers } = await model.get("/challengers");
    const about = note(
      "A challenger learns from the same feed with other settings. Its predictions are scored, but never served.",
    );
    fill(
      element,
      h(
        "section.card",
        h("div.heading", h("div", h("h2", "Challengers"), about), h("div.actions", importChallengerButton(model), addButton(model))),
        challengers.length ? challengerTable(challengers, model) : empty("There are no challengers."),
      ),
    );
  };
}

function addButton(model) {
  let form;
  const fields = () => [
    field("Challenger's name", nameInput()),
    (form = challengerSettings(model.status)).elements,
    field(
      "Other settings, as JSON",
      h("input.code", { name: "settings", placeholder: '{"batch_size": 20}' }),
      "Optional. What is not given is as in the champion.",
    ),
  ];
  const change = ({ name, settings, reason, who }) => {
    if (model.status.challengers.includes(name)) throw new Error(`There is already a challenger called ${name}.`);
    const body = { ...form.config(), ...parsed(settings) };
    return ["PUT", `/challengers/${name}`, { query: { reason, who }, body }];
  };
  return model.action("Add a challenger", {
    title: "Add a challenger",
    verb: "Add",
    fields,
    blame: (error) => form.blame(error),
    change,
  });
}

function parsed(text) {
  try {
    const settings = JSON.parse(text.trim() || "{}");
    if (settings.constructor === Object) return settings;
  } catch {
    // The message below covers this too.
  }
  throw new Error('The other settings must be one JSON object, such as {"batch_size": 20}.');
}

function challengerTable(challengers, model) {
  const { config } = model.status;
  const differences = ({ settings }) => {
    const differs = ([key, value]) => value != null && JSON.stringify(value) !== JSON.stringify(config[key]);
    const spelled = ([key, value]) =>
      value?.constructor === Object ? `${key} (${Object.entries(value).map(spelled).join(", ")})` : `${key} ${value}`;
    return Object.entries(settings).filter(differs).map(spelled).join("; ") || "The same settings as the champion";
  };
  const actions = ({ name }) =>
    h(
      "div.actions",
      model.action("Promote", {
        title: `Promote ${name}`,
        label: `Promote ${name}`,
        post: `/challengers/${name}/promote`,
      }),
      model.action("Remove", {
        title: `Remove ${name}`,
        label: `Remove ${name}`,
        change: (query) => ["DELETE", `/challengers/${name}`, { query }],
      }),
    );
  const metric = scoreName(config).toLowerCase();
  const columns = [
    { title: "Challenger", cell: (row) => [h("strong", row.name), note(differences(row))] },
    { title: `Its ${metric}`, numeric: true, cell: (row) => score(row.challenger, config) },
    { title: "Champion's", numeric: true, cell: (row) => score(row.champion, config) },
    { title: "Labels", numeric: true, cell: (row) => count(row.labels) },
    {
      title: "Verdict",
      class: "nowrap",
      cell: (row) =>
        row.progress
          ? progress("Replaying:", row.progress.done, row.progress.total)
          : row.pending > CAUGHT_UP
            ? ["Catching up", note(`${counted(row.pending, "event")} to go`)]
            : verdictOf(row),
    },
    may("admin") && { title: "Decide", class: "end", cell: actions },
  ];
  return table("Challengers", columns, challengers, (row) => row.name);
}
