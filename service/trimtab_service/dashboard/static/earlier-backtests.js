// The backtests of one target on one set of files, side by side, with what sets their designs apart.

import { h } from "./dom.js";
import { NOTHING, count, percent } from "./format.js";
import { isRegression, ownScore, score, scoreName } from "./health.js";
import { button, card, note, table } from "./widgets.js";

const MOST_KEPT = 20;
const MOST_NAMED = 6;

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** A run is `{ number, target, design, reading, series, settings }`, where `settings` has a text for each label. */
export class Backtests {
  #runs = [];

  /** The same design again takes the place of its earlier run. */
  add(run) {
    const twin = this.#runs.find(({ design, reading }) => isSame([design, reading], [run.design, run.reading]));
    if (twin) return Object.assign(twin, run);
    const added = { ...run, number: (this.of(run.target)[0]?.number ?? 0) + 1 };
    this.#runs = [added, ...this.#runs].slice(0, MOST_KEPT);
    return added;
  }

  /** The newest first. */
  of(target) {
    return this.#runs.filter((run) => run.target === target);
  }
}

/** The shorter of the two ways to say which of `offered` are `used`. */
export function tagsInWords(offered, used = offered) {
  const unused = offered.filter((tag) => !used.includes(tag));
  const listed = (tags) =>
    tags.slice(0, MOST_NAMED).join(", ") + (tags.length > MOST_NAMED ? ` and ${tags.length - MOST_NAMED} more` : "");
  if (!unused.length) return "all";
  return unused.length < used.length ? `all but ${listed(unused)}` : listed(used);
}

export function comparison(runs, shown, onRevisit) {
  if (!runs.some((run) => run !== shown)) return null;
  const labels = [...new Set(runs.flatMap(({ settings }) => Object.keys(settings)))];
  const differing = labels.filter((label) => new Set(runs.map(({ settings }) => settings[label])).size > 1);
  const design = ({ settings }) =>
    (runs.length > 1 ? differing : labels).map((label) => h("div", `${label}: ${settings[label] ?? "not set"}`));
  const figure = (title, cell) => ({ title, numeric: true, cell: ({ series }) => cell(series.scores, series) });
  const { config } = runs[0].series;
  const revisit = (run) =>
    run === shown
      ? h("strong", "Shown below")
      : button("Go back to it", () => onRevisit(run), { "aria-label": `Go back to backtest ${run.number}` });
  const columns = [
    { title: "No.", cell: ({ number }) => count(number) },
    { title: "Design", cell: design },
    figure(scoreName(config), (scores, { config }) => (scores.scored ? score(ownScore(scores), config) : NOTHING)),
    isRegression(config) && figure("Interval coverage", ({ coverage }) => percent(coverage)),
    figure("Doubtful rows", ({ doubtful_share: share }) => percent(share)),
    figure("Labels scored", ({ scored }) => count(scored)),
    { title: "", class: "end nowrap", cell: revisit },
  ];
  const unlike = new Set(runs.map(({ series }) => series.scores.scored)).size > 1;
  return card(
    "Backtests so far",
    table("Backtests so far", columns, runs),
    unlike && note("They were not all scored on the same labels, so their errors do not compare exactly."),
  );
}
