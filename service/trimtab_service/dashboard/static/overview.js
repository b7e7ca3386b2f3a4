// The trends tab: the shared charts, with what only a live model knows beside them.

import { deadTimeNote } from "./dead-time.js";
import { fill, h } from "./dom.js";
import { tagScores } from "./drift.js";
import { excludeButton } from "./exclusions.js";
import { connectTab } from "./feeding.js";
import { stepsOf, whatComesNext } from "./forecast.js";
import { number, percent } from "./format.js";
import { isRegression } from "./health.js";
import { Movement } from "./movement.js";
import { plotlyLoaded } from "./plot.js";
import { Range, asQuery } from "./range.js";
import { TagTrends } from "./tag-trends.js";
import { Trends } from "./trends.js";
import { statusInWords } from "./verdicts.js";
import { banner, bars, button, empty, flagged, note } from "./widgets.js";

const EXPLAIN_EVERY = 30_000;
const MOST_DRIVERS = 6;

export function overviewTab(element, model, signal) {
  const range = new Range(model.name, () => {
    showControls();
    model.refresh();
  });
  const toolbar = h("div.toolbar");
  const showControls = () => fill(toolbar, range.controls(), why(), excludeButton(model, range.view));
  const why = () =>
    model.status.version > 0 &&
    button("Why did it move?", () => {
      movement.open();
      range.hold();
    });
  const showGuide = connectTab(element, model, signal, "No readings yet");
  const onZoom = (start, end) => {
    if (model.status.version) movement.open();
    range.zoom(start, end);
  };
  const movement = new Movement(model, signal, onZoom);
  const replacedTags = new TagTrends(signal, onZoom);
  let trends = null;
  let explained = { at: -Infinity };

  async function explain({ version, config, feed }, next) {
    // An explanation takes many predictions, so it is not asked for at every update.
    const isFresh = explained.reply?.version && Date.now() - explained.at < EXPLAIN_EVERY;
    if (!isFresh && (version || !explained.reply))
      explained = { at: Date.now(), reply: await model.get("/explanation", { limit: MOST_DRIVERS }) };
    const deadTime = version > 0 && deadTimeNote(explained.reply.dead_time_rows, 1000 * feed.spacing_seconds, config);
    trends.aside.prediction([next && whatComesNext(next, config, feed.spacing_seconds), drivers(explained.reply), deadTime]);
  }

  return async () => {
    const { status } = model;
    const { first, last, timestamped } = status.feed;
    if (first == null) return showGuide();
    range.cover(...[first, last].map((at) => (timestamped ? Date.parse(at) : at)), timestamped, status.counts.rows);
    const { view } = range;
    const asked = ["/series", "/tag-trends"].map((path) => model.get(path, asQuery(view)));
    const [series, replaced, next] = await Promise.all([...asked, forecastOf(model, range.isLive), plotlyLoaded()]);
    if (signal.aborted) return;
    if (!trends) {
      const stepsIn = async (within) => (await model.get("/series", asQuery(within))).steps;
      trends = new Trends(status.config, signal, { stepsIn, onZoom });
      trends.aside.warnings(replacedTags.element);
      trends.element.firstChild.after(movement.element);
      element.replaceChildren(toolbar, trends.element);
    }
    showControls();
    trends.aside.drift("Tags now", tagsNow(status));
    trends.aside.risk();
    if (status.label_free) trends.aside.source(whoAnswers(status.label_free));
    const steps = next ? stepsOf(next) : [];
    const wide = { ...view, end: steps.at(-1)?.x ?? view.end };
    trends.show(series, wide, status.exclusions, steps);
    replacedTags.show(replaced.tags, wide);
    if (range.isLive) movement.close();
    await Promise.all([explain(status, next), movement.show(view)]);
  };
}

function forecastOf(model, isLive) {
  if (!isLive || !model.status.version || !isRegression(model.status.config)) return null;
  return model.get("/forecast").catch((error) => ([409, 503].includes(error.status) ? null : Promise.reject(error)));
}

/** A dead tag has no reading to be at odds with the others, so its score would say that it is well. */
function tagsNow({ inputs, bad_tags: bad }) {
  return [
    Object.entries(bad).map(([tag, status]) => h("p", flagged("warning", statusInWords({ status, tag })))),
    inputs?.ready
      ? tagScores(inputs.tags.filter(({ tag }) => !Object.hasOwn(bad, tag)))
      : empty("Watching starts after 200 rows."),
  ];
}

function drivers({ tags, members, message }) {
  const direction = { 1: " ↑", "-1": " ↓", 0: "" };
  const tagBar = (item) => ({
    name: item.tag + direction[item.direction],
    value: item.share,
    text: percent(item.share, 0),
  });
  const memberBar = (item) => ({ name: item.member, value: item.weight, text: percent(item.weight, 0) });
  return [
    h("h3", "What drives it now"),
    tags.length ? bars(tags.map(tagBar)) : empty(message),
    tags.some((item) => item.direction) && note("↑ The prediction rises with the tag. ↓ It falls."),
    members.length > 0 &&
      h("details", h("summary", "Members with the most weight"), bars(members.map(memberBar), { full: 1 })),
  ];
}

function whoAnswers({ source, message, needs_labels: needsLabels, guard }) {
  const facts = guard.running && {
    "The classes form clusters": percent(guard.separation, 0),
    "Shift in class shares (1 is steady)": number(guard.share_shift, 2),
    "Answers changed by adapting": percent(guard.disagreement, 0),
  };
  return [
    h("h3", `Now: the ${source === "supervised" ? "supervised model" : source} answers`),
    needsLabels ? banner("warning", message) : h("p", message),
    facts &&
      h(
        "dl.pairs",
        Object.entries(facts).map(([name, value]) => [h("dt", name), h("dd", value)]),
      ),
  ];
}
