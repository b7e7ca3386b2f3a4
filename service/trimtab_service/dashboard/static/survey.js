// How an upload was read: its span, what was dropped or assumed, every tag, the first rows, and the lab's results.

import { precise } from "./digits.js";
import { h, svg } from "./dom.js";
import { NOTHING, ZONE, count, counted, duration, moment, percent, reading } from "./format.js";
import { banner, button, card, flagged, note, table, tile, warningList } from "./widgets.js";

const MOST_NAMED = 5;

/** Without `settings`, the data is a feed's and was read long ago. */
export function surveyView(survey, settings, swapButton) {
  const { rows, tags, times, warnings, analyses } = survey;
  const remedy = (warning) => {
    if (warning.code === "files_swapped") return swapButton;
    const key = settings?.named(warning);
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
    h("div.banners", faultCodes(survey, settings), warningList(warnings, remedy)),
    card(
      "Tags",
      h("div.tall", tagTable(survey)),
      h("details", h("summary", "The first rows"), preview(survey.preview, tags)),
    ),
    analyses.length > 0 && card("Lab results", labTable(analyses)),
  );
}

/** Only suggested: a number that looks like a code in one tag can be a true reading of another. */
function faultCodes({ fault_codes: ofTags, tags, analyses }, settings) {
  const ofLab = analyses.flatMap(({ fault_codes: codes }) => codes);
  const codes = [...ofTags, ...ofLab.map((code) => ({ ...code, tag: `${code.tag} in the lab file` }))];
  return [...Map.groupBy(codes, ({ value }) => value)].map(([value, found]) => {
    const times = counted(
      found.map(({ rows }) => rows).reduce((sum, rows) => sum + rows),
      "time",
    );
    const where =
      found
        .slice(0, MOST_NAMED)
        .map(({ tag }) => tag)
        .join(", ") + (found.length > MOST_NAMED ? " and more" : "");
    const accept = () => settings.apply("input.missing", [...(settings.config.input?.missing ?? []), value]);
    const other = tags.find(
      ({ name, min, max }) => min < value && value < max && !found.some(({ tag }) => tag === name),
    );
    const caution =
      other && ` It may be a true reading of ${other.name}: if so, give a valid range in the next step instead.`;
    return banner(
      "warning",
      [`${value} looks like a fault code: it comes ${times} in ${where}, far from every other reading.`, caution],
      settings && button(`Treat ${value} as no reading`, accept),
    );
  });
}

function tagTable({ tags, rows }) {
  const spread = ({ min, median, max }) => Math.min(median - min, max - median) || max - min;
  const figure = (title, key) => ({ title, numeric: true, cell: (tag) => precise(tag[key], spread(tag)) });
  const remark = (tag) => {
    if (tag.dead) return flagged(tag.count ? "notice" : "warning", tag.dead[0].toUpperCase() + tag.dead.slice(1));
    if (tag.repeats) return flagged("notice", `The same signal as ${tag.repeats}`);
    return tag.categories ? counted(tag.categories, "grade or mode", "grades or modes") : sparkline(tag.trend);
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

function preview({ tags, times, values }, surveyed) {
  const cell = (column) => (row) => reading(values[row][column]);
  const columns = [
    times && { title: "Time", class: "nowrap", cell: (row) => moment(times[row]) },
    // A grade's name is stored as a number that means nothing to a reader.
    ...tags.map((title, column) => !surveyed[column].categories && { title, numeric: true, cell: cell(column) }),
  ];
  return table("The first rows", columns, [...values.keys()]);
}

function labTable(analyses) {
  const figure = (title, key) => ({ title, numeric: true, cell: (analysis) => count(analysis[key]) });
  const within = ({ within_readings: found }) => (found ? count(found) : flagged("warning", "None"));
  const columns = [
    { title: "Analysis", cell: ({ name }) => name ?? "Not named" },
    analyses.some(({ point }) => point) && { title: "Sample point", cell: ({ point }) => point ?? "Not named" },
    figure("Results", "results"),
    { title: "Within the readings' span", numeric: true, cell: within },
    figure("Retests and repeats", "repeats"),
    figure("Withdrawn", "withdrawn"),
    figure("Bounds such as <0.01", "bounds"),
  ];
  return [
    table("Lab results", columns, analyses),
    note("A retest replaces the earlier result. Bounds are not learned from."),
  ];
}
