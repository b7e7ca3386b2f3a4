// How an upload was read: its span, what was dropped or assumed, every tag, the first rows, and the lab's results.

import { h, svg } from "./dom.js";
import { NOTHING, ZONE, count, duration, moment, number, percent, reading } from "./format.js";
import { button, card, flagged, note, table, tile, warningList } from "./widgets.js";

export function surveyView(survey, settings) {
  const { rows, tags, times, warnings, analyses } = survey;
  const remedy = ({ message }) => {
    const key = settings.named(message);
    const local = key === "input.timezone" && ZONE !== "UTC" && button(`Use ${ZONE}`, () => settings.apply(key, ZONE));
    return (
      key &&
      h(
        "div.actions",
        local,
        button("Set it", () => settings.reveal(key)),
      )
    );
  };
  return h(
    "div.stack",
    h(
      "div.tiles",
      tile("Rows", count(rows)),
      tile("Tags", count(tags.length)),
      times
        ? tile(
            "Span",
            duration(times.last - times.first),
            `From ${moment(times.first)}`,
            `to ${moment(times.last)} (${ZONE})`,
          )
        : tile("Span", "No times", "Rows are taken in order"),
      times?.spacing != null &&
        tile("Usual spacing", duration(times.spacing), `Longest gap ${duration(times.longest_gap)}`),
    ),
    h("div.banners", warningList(warnings, remedy)),
    card(
      "Tags",
      h("div.tall", tagTable(survey)),
      h("details", h("summary", "The first rows"), preview(survey.preview)),
    ),
    analyses.length > 0 && card("Lab results", labTable(analyses)),
  );
}

function tagTable({ tags, rows }) {
  const figure = (title, key) => ({ title, numeric: true, cell: (tag) => number(tag[key]) });
  const remark = (tag) => {
    if (!tag.count) return flagged("warning", "No readings");
    return tag.min === tag.max ? flagged("notice", "Never moves") : sparkline(tag.trend);
  };
  const columns = [
    { title: "Tag", cell: (tag) => tag.name },
    { title: "Readings", numeric: true, cell: (tag) => count(tag.count) },
    {
      title: "Missing or bad",
      numeric: true,
      cell: ({ missing }) => (missing ? `${count(missing)} (${percent(missing / rows)})` : NOTHING),
    },
    figure("Lowest", "min"),
    figure("Median", "median"),
    figure("Highest", "max"),
    { title: "Trend", cell: remark },
  ];
  return table("Tags", columns, tags);
}

function sparkline(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const corner = (value, index) =>
    `${(120 * index) / (values.length - 1)} ${19 - (18 * (value - low)) / (high - low || 1)}`;
  return svg("0 0 120 20", `M${values.map(corner).join("L")}`, "sparkline");
}

function preview({ tags, times, values }) {
  const columns = [
    times && { title: "Time", class: "nowrap", cell: (row) => moment(times[row]) },
    ...tags.map((title, column) => ({ title, numeric: true, cell: (row) => reading(values[row][column]) })),
  ];
  return table("The first rows", columns, [...values.keys()]);
}

function labTable(analyses) {
  const figure = (title, key) => ({ title, numeric: true, cell: (analysis) => count(analysis[key]) });
  const within = ({ within_readings: found }) => (found ? count(found) : flagged("warning", "None"));
  const columns = [
    { title: "Analysis", cell: ({ name }) => name ?? "Not named" },
    figure("Results", "results"),
    { title: "Within the export's span", numeric: true, cell: within },
    figure("Retests and repeats", "repeats"),
    figure("Withdrawn", "withdrawn"),
    figure("Bounds such as <0.01", "bounds"),
  ];
  return [
    table("Lab results", columns, analyses),
    note("A retest replaces the earlier result. Bounds are not learned from."),
  ];
}
