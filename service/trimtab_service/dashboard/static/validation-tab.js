// Is it valid? A period's verdict, with the parity plot and the control chart that an audit asks for.

import { modelPath } from "./api.js";
import { fill, h } from "./dom.js";
import { count, counted, number, placeOf, reading } from "./format.js";
import { isRegression } from "./health.js";
import { Plot, hover, plain, plotlyLoaded } from "./plot.js";
import { Range, asQuery } from "./range.js";
import { banner, card, empty, flagged, note, table, withCode } from "./widgets.js";

const VERDICTS = {
  pass: ["ok", "Passed"],
  fail: ["warning", "Failed"],
  too_few: ["notice", "Too few lab results"],
};

export function validationTab(element, model, signal) {
  const range = new Range(`validation of ${model.name}`, () => model.refresh());
  const [toolbar, summary, charts] = [h("div.toolbar"), h("div.stack"), h("div.card")];
  let plots = null;
  return async () => {
    const { config, feed } = model.status;
    if (feed.first == null) return fill(element, empty("No readings have come yet."));
    range.cover(...[feed.first, feed.last].map((at) => (feed.timestamped ? Date.parse(at) : at)), feed.timestamped, 0);
    const query = asQuery(range.view);
    const [found] = await Promise.all([model.get("/validation", query), plotlyLoaded()]);
    if (signal.aborted) return;
    if (!toolbar.isConnected) element.replaceChildren(toolbar, summary, charts);
    const csv = `${modelPath(model.name, "/validation")}?${new URLSearchParams({ ...query, format: "csv" })}`;
    fill(toolbar, range.controls(), h("a.button", { href: csv, download: true }, "Save the pairs as CSV"));
    fill(summary, verdict(found), !isRegression(config) && found.count > 0 && agreement(found.scores.confusion));
    charts.hidden = !isRegression(config) || !found.count;
    if (charts.hidden) return;
    if (!plots) {
      const onZoom = (start, end) => range.zoom(start, end);
      plots = [new Plot("Lab against prediction", signal, {}), new Plot("Lab less prediction", signal, { onZoom })];
      const both = plots.map((plot) => plot.element);
      charts.replaceChildren(h("div.parity", both));
    }
    showParity(plots[0], found.pairs, config);
    const pairs = found.pairs.map((pair) => ({ ...pair, at: pair.timestamp ? Date.parse(pair.timestamp) : pair.row }));
    const view = { ...range.view, end: Math.max(range.view.end, pairs.at(-1).at) };
    plots[1].show((colours) => controlChart(pairs, found.control_limit, colours), view);
  };
}

function verdict({ verdict, count: pairs, pairs: listed, reasons, checks }) {
  const [severity, text] = VERDICTS[verdict];
  const line = (reason) => {
    const check = checks.find((each) => each.reason === reason);
    return h("li", flagged(check ? (check.passed ? "ok" : "warning") : "notice", withCode(reason)));
  };
  return [
    banner(severity, [h("strong", `${text}.`), ` ${counted(pairs, "lab result")} met a prediction in this period.`]),
    card(
      "Why",
      h("ul.reasons", reasons.map(line)),
      listed.length < pairs && note(`The charts show the newest ${count(listed.length)}.`),
    ),
  ];
}

function agreement(confusion) {
  const names = [...new Set(Object.entries(confusion).flatMap(([lab, counts]) => [lab, ...Object.keys(counts)]))];
  const predicted = (name) => ({
    title: `Predicted ${name}`,
    numeric: true,
    cell: ([, counts]) => count(Object.hasOwn(counts, name) ? counts[name] : 0),
  });
  const columns = [{ title: "The lab found", cell: ([lab]) => lab }, ...names.map(predicted)];
  return card("Agreement", table("Agreement", columns, Object.entries(confusion)));
}

const describe = (pair) =>
  hover(placeOf(pair), pair.sample_id, `Lab ${reading(pair.lab)}, predicted ${number(pair.predicted)}`);

function dots(pairs, across, up, colours) {
  const trace = (own, marker) => ({
    x: own.map((pair) => pair[across]),
    y: own.map((pair) => pair[up]),
    hovertext: own.map(describe),
    mode: "markers",
    marker,
  });
  const missed = (pair) => pair.within_interval === false;
  return [
    trace(
      pairs.filter((pair) => !missed(pair)),
      { color: colours.series, size: pairs.length > 500 ? 3 : 6 },
    ),
    trace(pairs.filter(missed), { color: colours.muted, size: 7, symbol: "diamond-open" }),
  ];
}

function showParity(plot, pairs, { units }) {
  const values = pairs.flatMap((pair) => [pair.lab, pair.predicted]);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const pad = (high - low) / 20 || 1;
  const range = [low - pad, high + pad];
  const titled = (text) => ({ title: { text: plain(units ? `${text} (${units})` : text), standoff: 6 }, range });
  const xaxis = { ...titled("Predicted"), tickformat: "", fixedrange: true, automargin: true, nticks: 6 };
  const figure = (colours) => ({
    height: 320,
    yaxis: titled("Lab"),
    traces: [
      { x: range, y: range, mode: "lines", line: { color: colours.text, width: 1 } },
      ...dots(pairs, "predicted", "lab", colours),
    ],
    legend: [
      ["limit", "Equal"],
      ["diamond", "Outside its interval"],
    ],
  });
  plot.show(figure, { start: low, end: high, timestamped: false, xaxis });
}

function controlChart(pairs, limit, colours) {
  const x = pairs.map((pair) => pair.at);
  const line = (y, style) => ({ x, y, mode: "lines", line: { width: 1, color: colours.text, ...style } });
  const limits = (sign) => [
    line(
      pairs.map(() => sign * limit),
      { color: colours.muted, dash: "dot" },
    ),
    line(pairs.map((pair) => sign * pair.moving_average_limit)),
  ];
  const average = line(
    pairs.map((pair) => pair.moving_average),
    { color: colours.series, width: 2.5 },
  );
  return {
    height: 320,
    yaxis: { zeroline: true, zerolinecolor: colours.line },
    traces: [...dots(pairs, "at", "difference", colours), ...(limit == null ? [] : [...limits(1), ...limits(-1), average])],
    legend: limit == null ? [] : [["line", "Moving average"], ["limit", "Its limits (dotted: those of one result)"]],
  };
}
