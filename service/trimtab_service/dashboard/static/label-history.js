// Each result that has stood for a sample, and who sent it.

import { h } from "./dom.js";
import { NOTHING, moment, placeOf, reading } from "./format.js";
import { banner, button, table } from "./widgets.js";

const COLUMNS = [
  { title: "Came", class: "nowrap", cell: ({ at }) => (at ? moment(at) : NOTHING) },
  {
    title: "Result",
    numeric: true,
    cell: ({ value, qualifier }) => (value == null ? "Withdrawn" : qualifier.replace(/[HL]/, "") + reading(value)),
  },
  { title: "Sampled", class: "nowrap", cell: ({ timestamp }) => (timestamp ? moment(timestamp) : NOTHING) },
  { title: "Status", cell: ({ status }) => status ?? NOTHING },
  { title: "From", cell: ({ who }) => who ?? NOTHING },
];

export function historyButton(label, model) {
  const show = async () => {
    const content = await model.get(`/labels/${label.beside ?? label.id}`).then(
      ({ history }) => table("Results, oldest first", COLUMNS, history),
      (error) => banner("critical", error.message),
    );
    const heading = h("h2", { id: "history-title" }, `Results for ${label.sample_id ?? placeOf(label)}`);
    const close = h(
      "div.actions",
      button("Close", () => dialog.close()),
    );
    const dialog = h("dialog.wide", { "aria-labelledby": heading.id }, h("div.stack", heading, content, close));
    dialog.onclose = () => dialog.remove();
    document.body.append(dialog);
    dialog.showModal();
  };
  return h("div", button("History", show, { "aria-label": `History of the label of ${placeOf(label)}` }));
}
