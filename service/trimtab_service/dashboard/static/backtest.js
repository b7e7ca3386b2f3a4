// A backtest's result, on the page that creates a model and in a report.

import { deadTimeNote } from "./dead-time.js";
import { fill, h } from "./dom.js";
import { eventList, tagScores } from "./drift.js";
import { NOTHING, ZONE, count, counted, percent, place, span, words } from "./format.js";
import { isRegression, ownScore, purpose, score, scoreName } from "./health.js";
import { Trends } from "./trends.js";
import { riskInWords } from "./verdicts.js";
import { banner, bars, button, empty, note, tile, warningList, withCode } from "./widgets.js";

export function showBacktest(parent, series, signal) {
  const { config, scores, timestamped } = series;
  const toolbar = h("div.toolbar");
  const trends = new Trends(config, signal, { stepsIn: () => series.steps, onZoom: show });

  function show(from = series.start, to = series.end) {
    const [start, end] = [Math.max(Math.floor(from), series.start), Math.min(Math.ceil(to), series.end)];
    const zoomed = start > series.start || end < series.end;
    const hint = zoomed ? "The figures beside the charts are for the whole file." : "Drag across a chart to zoom.";
    fill(
      toolbar,
      note(`${words(span(start, end, timestamped))}${timestamped ? ` (${ZONE})` : ""}. ${hint}`),
      zoomed && button("Show all", () => show()),
    );
    trends.show(series, { start, end, timestamped });
  }

  const leftOut =
    series.events_left_out > 0 &&
    banner(
      "notice",
      `The last ${counted(series.events_left_out, "alarm or change", "alarms and changes")} of source are not shown.`,
    );
  parent.append(
    h("div.stack", headline(series), h("div.banners", warningList(scores.warnings), leftOut), toolbar, trends.element),
  );
  trends.aside.prediction(
    shares("Rows by status", scores.statuses, (name) => (name === "ok" ? "Predicted normally" : words(name))),
  );
  trends.aside.risk(scores.off_spec && note(riskInWords(scores.off_spec)));
  trends.aside.warnings(eventList(series.would_have_warned, "When it would have warned", timestamped));
  trends.aside.drift("Tags at their worst", tagScores(series.tags));
  if (!isRegression(config)) trends.aside.source(shares("Who answered the scored rows", scores.sources, words));
  show();
}

function bestBaseline({ config, scores }) {
  const rivals = Object.entries(scores.baselines).filter(([, value]) => value != null);
  return rivals.sort((a, b) => (isRegression(config) ? a[1] - b[1] : b[1] - a[1]))[0] ?? [];
}

export function worseBanner(series) {
  const { config, scores, standing, baseline_names: names } = series;
  if (standing !== "worse") return null;
  const [best, value] = bestBaseline(series);
  const figures = `${scoreName(config).toLowerCase()} is ${score(ownScore(scores), config)}, against ${score(value, config)}`;
  return banner("warning", [
    h("strong", "This model is worse than using no model. "),
    `Its ${figures} for the baseline “${names[best]}”. Check the target and the tags before you rely on it.`,
  ]);
}

function headline(series) {
  const { config, scores, verdict, baseline_names: names } = series;
  if (!scores.scored) {
    const advice = "a model needs labels to learn from, and more of them to be scored on. Try a longer export.";
    return [banner("warning", `Nothing was scored: ${advice}`), account(series)];
  }
  const [best, value] = bestBaseline(series);
  const [worstClass, recall] = Object.entries(scores.recall ?? {}).sort((a, b) => a[1] - b[1])[0] ?? [];
  return [
    worseBanner(series),
    h(
      "div",
      h("p.verdict", verdict),
      note(`${purpose(config)}. Each row was predicted before its label was known.`),
      note(series.taken),
      deadTimeNote(scores.dead_time_rows, series.spacing, config),
    ),
    h(
      "div.tiles",
      tile(
        scoreName(config),
        score(ownScore(scores), config),
        `Over ${counted(scores.scored, "label")}`,
        `From ${place(series.scored_from, series.timestamped)} on`,
      ),
      tile("Best baseline", best ? score(value, config) : NOTHING, names[best]),
      isRegression(config)
        ? tile("Interval coverage", percent(scores.coverage), `The aim is ${percent(config.intervals.level, 0)}`)
        : tile("Lowest recall", percent(recall), `Class ${worstClass}`),
      tile(
        "Warnings",
        count(scores.would_have_warned.length),
        `Standing on ${percent(scores.warned_share)} of the rows with a value`,
        `${percent(scores.doubtful_share)} were doubtful`,
      ),
    ),
    account(series),
  ];
}

function account({ account: [lead, ...reasons] }) {
  const items = reasons.map((reason) => h("li", withCode(reason)));
  return h("div.note", lead, items.length > 0 && h("ul", items));
}

function shares(title, counts, spelled) {
  const items = Object.entries(counts).map(([name, value]) => ({ name: spelled(name), value, text: count(value) }));
  return [h("h3", title), items.length ? bars(items.sort((a, b) => b.value - a.value)) : empty("None.")];
}
