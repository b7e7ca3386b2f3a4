// The list of shared feeds, and a feed's own page: its tags, its sources and its models.

import { feedPath, get, may, request } from "./api.js";
import { askForChange } from "./change.js";
import { tagSuggestions } from "./controls.js";
import { deleteFeedButton } from "./deleted.js";
import { fill, h } from "./dom.js";
import { NOTHING, ago, count, counted, moment, placeOf, reading, span } from "./format.js";
import { healthBadge, modeBadge, purpose } from "./health.js";
import { partialHistory } from "./history-load.js";
import { READING_FIELDS, readingGroups } from "./reading-fields.js";
import { asDryRun } from "./plan.js";
import { Refresher } from "./refresh.js";
import { SettingsForm } from "./settings-form.js";
import { statusInWords } from "./verdicts.js";
import { banner, button, card, empty, flagged, loading, note, table, tile, withCode } from "./widgets.js";

const EVERY_MS = 3000;
const TAG_HEALTH = {
  ok: () => "Normal",
  silent: () => flagged("warning", "No good reading lately"),
  flat: () => flagged("notice", "Unchanged for a day"),
};

const lastDelivery = ({ age_seconds: age }) => (age == null ? "None yet" : ago(age));

export function feedsPage(main, signal) {
  document.title = "Feeds · Trimtab";
  const page = main.appendChild(h("div.stack", loading()));
  const columns = [
    { title: "Feed", class: "prose", cell: ({ name }) => h("a", { href: `#/feeds/${name}` }, name) },
    { title: "Health", cell: healthBadge },
    { title: "Readings", cell: lastDelivery },
    { title: "Tags", numeric: true, cell: ({ tags }) => count(tags.length) },
    { title: "Rows", numeric: true, cell: ({ rows }) => count(rows) },
    { title: "Models", cell: ({ models }) => models.join(", ") || "None" },
  ];
  const refresh = async () => {
    const { feeds } = await get("v1/feeds");
    fill(
      page,
      h("div", h("h1", "Feeds"), note("A feed takes a unit's readings and lab results once, for all its models.")),
      h(
        "section.card",
        feeds.length
          ? table("Feeds", columns, feeds, ({ name }) => name)
          : empty("There is no shared feed. You can make one in the last step of a new model."),
      ),
    );
  };
  new Refresher(refresh, signal, EVERY_MS);
}

export function feedPage(main, name, signal) {
  document.title = `${name} · Trimtab`;
  const page = main.appendChild(h("div.stack", loading()));
  const refresh = async () => {
    try {
      const [feed, { models }] = await Promise.all([get(feedPath(name)), get("v1/models")]);
      const readers = models.filter((model) => feed.models.includes(model.name));
      fill(
        page,
        feedView(feed, readers, () => refresher.now()),
      );
    } catch (error) {
      if (![403, 404, 422].includes(error.status)) throw error;
      fill(page, banner("warning", error.message, h("a", { href: "#/feeds" }, "All feeds")));
    }
  };
  const refresher = new Refresher(refresh, signal, EVERY_MS);
}

function feedView(feed, models, refresh) {
  const { name, timestamped, first, last, tags } = feed;
  const at = (place) => (timestamped ? Date.parse(place) : place);
  const unwell = tags.filter(({ health }) => health !== "ok");
  return [
    h(
      "div.heading",
      h("div", h("div.badges", h("h1", name), healthBadge(feed)), note("Shared feed")),
      may("admin") &&
        h(
          "div.actions",
          button("Reading settings", () => changeReading(feed).then(refresh)),
          feed.models.length === 0 && deleteFeedButton(name),
          h("a.button.primary", { href: `#/new/${name}` }, "New model on this feed"),
        ),
    ),
    h(
      "div.banners",
      partialHistory(feed.loading),
      feed.attention.map(({ severity, message }) => banner(severity, withCode(message))),
    ),
    h(
      "div.tiles",
      tile("Last readings", lastDelivery(feed)),
      tile("Rows", count(feed.rows), first != null && span(at(first), at(last), timestamped)),
      tile("Tags", count(tags.length), unwell.length > 0 && `${counted(unwell.length, "is", "are")} not normal`),
      tile("Lab results", count(feed.lab_results)),
    ),
    h("div.columns", modelsCard(models), sourcesCard(feed.sources)),
    tagsCard([...unwell, ...tags.filter(({ health }) => health === "ok")]),
  ];
}

function modelsCard(models) {
  const columns = [
    {
      title: "Model",
      cell: ({ name, config }) => [h("a", { href: `#/models/${name}` }, name), note(purpose(config))],
    },
    { title: "State", cell: (model) => h("div.badges", healthBadge(model), modeBadge(model)) },
  ];
  return card("Models", models.length ? table("Models", columns, models) : empty("No model reads this feed."));
}

function sourcesCard(sources) {
  const columns = [
    { title: "Source", cell: ({ name }) => name },
    { title: "Last delivered", cell: (source) => [lastDelivery(source), note(moment(source.delivered_at))] },
  ];
  return card("Sources", sources.length ? table("Sources", columns, sources) : empty("No sender has given its name."));
}

function tagsCard(tags) {
  const columns = [
    { title: "Tag", class: "prose", cell: ({ name }) => name },
    {
      title: "Reading",
      numeric: true,
      cell: ({ value, text }) => text ?? reading(value),
    },
    { title: "Taken", class: "nowrap", cell: (tag) => (tag.value == null ? NOTHING : placeOf(tag)) },
    {
      title: "Health",
      cell: ({ health }) => TAG_HEALTH[health]?.() ?? flagged("warning", statusInWords({ status: health, tag: "It" })),
    },
    tags.some(({ affects }) => affects.length) && {
      title: "Affects",
      cell: ({ affects }) => affects.map((name, at) => [at > 0 && ", ", h("a", { href: `#/models/${name}` }, name)]),
    },
  ];
  return card("Tags", tags.length ? table("Tags", columns, tags, ({ name }) => name) : empty("No reading has come."));
}

function changeReading({ name, config, tags, last_change: seen }) {
  const form = new SettingsForm(READING_FIELDS);
  form.show(config);
  const change = ({ reason, who }) => ({ query: { reason, who, expect_change: seen }, body: form.values(config) });
  return askForChange({
    title: `Change how ${name} is read`,
    verb: "Change",
    fields: [readingGroups(form, READING_FIELDS), tagSuggestions(tags.map((tag) => tag.name))],
    blame: (error) => form.blame(error),
    act: async (values) => request("PUT", feedPath(name), change(values)),
    tryIt: (values) => request("PUT", feedPath(name), asDryRun(change(values))),
  });
}
