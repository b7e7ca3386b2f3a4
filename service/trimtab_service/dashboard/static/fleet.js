// The board: every model's value, by feed, with what most needs attention first.

import { get, mayCreate, seesFeed } from "./api.js";
import { boardTile, inTrouble } from "./board-tile.js";
import { importButton } from "./carry.js";
import { fill, h } from "./dom.js";
import { count, counted } from "./format.js";
import { Refresher } from "./refresh.js";
import { empty, loading, note } from "./widgets.js";

const [EVERY, FEW] = [3000, 8];
const newModel = (text) => mayCreate() && h("a.button.primary", { href: "#/new" }, text);

export function fleetPage(main, signal) {
  document.title = "Models · Trimtab";
  const page = main.appendChild(h("div.stack", loading()));
  const search = h("input", { type: "search", "aria-label": "Find a model", placeholder: "Find a model", oninput: draw });
  const onlyTroubled = h("input", { type: "checkbox", onchange: draw });
  const filters = h("div.toolbar", { "data-key": "filters" }, search, h("label.check", onlyTroubled, "Only trouble"));
  const [head, groups] = [h("div.heading"), h("div.stack")];
  let feeds = [];
  function draw() {
    const models = feeds.flatMap((feed) => feed.models);
    if (!models.length) return page.replaceChildren(welcome());
    if (!groups.isConnected) page.replaceChildren(head, filters, groups);
    filters.hidden = models.length <= FEW && !search.value && !onlyTroubled.checked;
    const wanted = (feed, model) =>
      `${feed.name ?? ""} ${model.name} ${model.target}`.toLowerCase().includes(search.value.trim().toLowerCase()) &&
      (!onlyTroubled.checked || inTrouble(model));
    const shown = feeds
      .map((feed) => ({ ...feed, models: feed.models.filter((model) => wanted(feed, model)) }))
      .filter((feed) => feed.models.length);
    fill(head, heading(models));
    fill(groups, shown.length ? shown.map((feed) => group(feed, feeds.length > 1)) : empty("No model matches."));
  }
  const refresh = async () => {
    const [before, reply] = [feeds.length, await get("v1/board")];
    feeds = reply.feeds;
    if (before || feeds.length || page.querySelector(".loading")) draw();
  };
  new Refresher(refresh, signal, EVERY);
}

function heading(models) {
  const troubled = models.filter(inTrouble).length;
  const warnings = models.flatMap((model) => model.attention).filter((item) => item.severity !== "notice");
  const shelved = warnings.filter((item) => item.shelved).length;
  const inHand = warnings.filter((item) => item.acknowledged && !item.shelved).length;
  const summary = [
    counted(models.length, "model"),
    troubled ? counted(troubled, "needs attention", "need attention") : "none needs attention",
    inHand && `${counted(inHand, "warning")} in hand`,
    shelved && `${count(shelved)} shelved`,
  ];
  return [
    h("div", h("h1", "Models"), note(`${summary.filter(Boolean).join("; ")}.`)),
    h("div.actions", importButton(), newModel("New model")),
  ];
}

function group({ name, models }, several) {
  const link = name && (seesFeed(name) ? h("a", { href: `#/feeds/${name}` }, name) : name);
  return h(
    "section.board",
    { "data-key": `feed ${name ?? ""}`, "aria-label": name ?? "Models with readings of their own" },
    (name || several) && h("p.feed-name", name ? ["Feed ", link] : "With readings of their own"),
    h("ul.fleet", models.map(boardTile)),
  );
}

function welcome() {
  if (!mayCreate())
    return h("div.card.narrow", h("h1", "No models"), h("p", "There is no model that this key may see."));
  return h(
    "div.card.narrow",
    h("h1", "No models yet"),
    h(
      "p",
      "Start from a historian export. You will see how it was read, and how a model would have done on it, before anything is created.",
    ),
    h("div.actions", newModel("Upload an export"), importButton()),
    note("No file at hand? ", h("code", "trimtab demo"), " runs three models on a simulated plant."),
  );
}
