// Spans that the model must not learn from.

import { may } from "./api.js";
import { h } from "./dom.js";
import { ZONE, fieldTime, span } from "./format.js";
import { asQuery } from "./range.js";
import { empty, field, note, table } from "./widgets.js";

/** `view` is the span that the dialog starts with. */
export function excludeButton(model, view = {}) {
  const { timestamped } = model.status.feed;
  const bound = (name) => {
    const kind = timestamped ? { type: "datetime-local", step: 1 } : { type: "number", min: 0 };
    const value = timestamped && view[name] != null ? fieldTime(view[name]) : view[name];
    return h("input", { name, required: true, value, ...kind });
  };
  const at = (text) => (timestamped ? new Date(text).getTime() : Number(text));
  return model.action("Exclude a span", {
    title: "Exclude a span from learning",
    effect: `The span may lie in the future, and can be lifted.${timestamped ? ` Times are in ${ZONE}.` : ""}`,
    verb: "Exclude",
    fields: () =>
      h(
        "div.fields",
        field(timestamped ? "From" : "From row", bound("start")),
        field(timestamped ? "To" : "To row", bound("end")),
      ),
    change: ({ start, end, reason, who }) => [
      "POST",
      "/exclusions",
      { body: { ...asQuery({ start: at(start), end: at(end), timestamped }), reason, who } },
    ],
  });
}

export function exclusionsCard(model) {
  const { exclusions, feed } = model.status;
  const spanOf = ({ start, end }) =>
    feed.timestamped ? span(Date.parse(start), Date.parse(end), true) : span(start, end, false);
  const lift = (exclusion) =>
    model.action("Lift", {
      title: `Lift the exclusion of ${spanOf(exclusion)}`,
      label: `Lift the exclusion of ${spanOf(exclusion)}`,
      post: `/exclusions/${exclusion.id}/lift`,
    });
  const columns = [
    { title: "Span", cell: spanOf },
    { title: "Reason", cell: ({ reason, who }) => [reason, note(who)] },
    may("admin") && { title: "Decide", class: "end", cell: lift },
  ];
  return h(
    "section.card",
    h("div.heading", h("h2", "Excluded from learning"), feed.first != null && excludeButton(model)),
    exclusions.length
      ? table("Exclusions", columns, exclusions, ({ id }) => id)
      : empty("Nothing is excluded. Exclude a plant trial or a sensor fault, and the model unlearns it."),
  );
}
