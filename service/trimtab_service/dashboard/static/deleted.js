// Deleting a model or a feed, the list of what was deleted, and the way back.

import { feedPath, get, may, modelPath, request } from "./api.js";
import { auditTab } from "./audit.js";
import { askForChange } from "./change.js";
import { fill, h } from "./dom.js";
import { NOTHING, count, moment } from "./format.js";
import { Refresher } from "./refresh.js";
import { banner, button, card, empty, field, loading, note, table } from "./widgets.js";

const EVERY_MS = 5000;
const PATHS = { model: modelPath, feed: feedPath };
const TAKE_BACK = "Its name is free at once. For 30 days you can restore it from the Deleted page.";

const showDeleted = () => (location.hash = "#/deleted");

export const deleteModelButton = (model) =>
  model.action("Delete the model", {
    title: `Delete ${model.name}`,
    effect: `It stops predicting. ${TAKE_BACK} Its audit log stays for good.`,
    verb: "Delete",
    act: (query) => model.send("DELETE", "", { query }).then(showDeleted),
    done: "The model is deleted.",
  });

export const deleteFeedButton = (name) =>
  button("Delete the feed", () =>
    askForChange({
      title: `Delete ${name}`,
      effect: `It stops taking readings. ${TAKE_BACK}`,
      verb: "Delete",
      act: (query) => request("DELETE", feedPath(name), { query }).then(showDeleted),
      done: "The feed is deleted.",
    }),
  );

async function restore(kind, { id, name, feed }) {
  let restored;
  const nameInput = h("input", { name: "new_name", value: name, required: true, maxlength: 128 });
  await askForChange({
    title: `Restore ${name}`,
    effect: `It comes back as it was${feed ? `, and catches up on what ${feed} has had since` : ""}.`,
    verb: "Restore",
    fields: [field("Restore it as", nameInput, `Change this if another ${kind} has taken the name.`)],
    act: (values) => {
      restored = values.new_name;
      return request("POST", PATHS[kind](name, "/undelete"), { body: { ...values, id } });
    },
    done: `The ${kind} is restored.`,
  });
  location.hash = `#/${kind}s/${encodeURIComponent(restored)}`;
}

function deletedCard(title, kind, items) {
  const restoreButton = (item) => button("Restore", () => restore(kind, item), { "aria-label": `Restore ${item.name}` });
  const columns = [
    { title: "Name", class: "prose", cell: ({ name, feed }) => [name, feed && note(`On the feed ${feed}`)] },
    { title: "Rows", numeric: true, cell: ({ rows }) => count(rows) },
    { title: "Deleted", cell: (item) => [moment(item.deleted_at), note(item.who)] },
    { title: "Why", cell: ({ reason }) => reason || NOTHING },
    { title: "Restorable until", cell: (item) => (item.restorable ? moment(item.restorable_until) : "No longer") },
    {
      title: "Actions",
      cell: (item) =>
        h(
          "div.actions",
          item.restorable && may("admin") && restoreButton(item),
          kind === "model" && h("a", { href: `#/deleted/${item.id}` }, "Audit log"),
        ),
    },
  ];
  return card(title, items.length ? table(title, columns, items, ({ id }) => id) : empty(`No ${kind} is deleted.`));
}

export function deletedPage(main, signal) {
  document.title = "Deleted · Trimtab";
  const page = main.appendChild(h("div.stack", loading()));
  const refresh = async () => {
    const { models, feeds } = await get("v1/deleted");
    fill(
      page,
      h("div", h("h1", "Deleted"), note("A model or a feed can be restored for 30 days. Audit logs stay for good.")),
      deletedCard("Models", "model", models),
      deletedCard("Feeds", "feed", feeds),
    );
  };
  new Refresher(refresh, signal, EVERY_MS);
}

export function deletedAuditPage(main, id, signal) {
  document.title = "Deleted · Trimtab";
  const [heading, log] = [h("div", loading()), h("div")];
  main.append(h("div.stack", heading, log));
  const showLog = auditTab(log, {
    get: (path, query) => get(`v1/deleted/models/${id}${path}`, query),
    refresh: () => refresher.now(),
  });
  const refresh = async () => {
    const model = (await get("v1/deleted")).models.find((each) => String(each.id) === id);
    if (!model) {
      fill(log);
      fill(heading, banner("warning", "There is no such deleted model.", h("a", { href: "#/deleted" }, "All deleted")));
      return;
    }
    fill(heading, h("h1", model.name), note(`Deleted on ${moment(model.deleted_at)}.`));
    await showLog();
  };
  const refresher = new Refresher(refresh, signal, EVERY_MS);
}
