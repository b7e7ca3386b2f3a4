// How to connect a model to the plant, with its own address and tags.

import { feedPath, get, modelPath, session } from "./api.js";
import { copyable } from "./copyable.js";
import { fill, h } from "./dom.js";
import { banner, card, field, note } from "./widgets.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function connectTab(element, model, signal, title = "Connect the plant") {
  let shownWithRows = null;
  // Made once, so that a command does not change while it is being copied.
  return async () => {
    const hasRows = model.status.feed.last !== null;
    if (hasRows !== shownWithRows) element.replaceChildren(card(title, await feedingGuide(model.status)));
    shownWithRows = hasRows;
  };
}

/** The newest row and label, so that pasting a command unchanged cannot feed a live model made-up figures. */
async function newestData({ name, config, feed }) {
  const [{ tags }, { labels }] = await Promise.all([
    get(modelPath(name, "/tags")),
    get(modelPath(name, "/labels"), { newest: true, limit: 1 }),
  ]);
  const read = tags.filter(({ value }) => value != null);
  const placeOf = ({ timestamp, row }) => (timestamp ? Date.parse(timestamp) : row);
  const last = Math.max(...read.map(placeOf));
  const newest = read.filter((tag) => placeOf(tag) === last);
  const timestamp = newest.length ? newest[0].timestamp : `${new Date().toISOString().slice(0, 16)}:00Z`;
  const readings = newest.length ? newest : (config.features ?? ["TI104", "FC017"]).map((name) => ({ name, value: 1 }));
  const asSent = (time) => (feed.zoneless ? time.replace(/Z$/, "") : time);
  const row = {
    ...(timestamp && { timestamp: asSent(timestamp) }),
    ...Object.fromEntries(readings.map(({ name, value, text }) => [name, text ?? value])),
  };
  const [label = { timestamp, row: feed.last, value: null, qualifier: "" }] = labels;
  const result = {
    ...(label.timestamp ? { timestamp: asSent(label.timestamp) } : { row: label.row }),
    value: label.qualifier
      ? /[<>]/.test(label.qualifier)
        ? label.qualifier + label.value
        : `${label.value} ${label.qualifier}`
      : label.value,
    sample_id: label.sample_id ?? undefined,
  };
  return { real: newest.length > 0, row, result };
}

export async function feedingGuide(status) {
  const { name, config } = status;
  const { real, row, result } = await newestData(status);
  const key = h("input", { type: "password", autocomplete: "off", oninput: () => show() });
  const curl = (path, body) => {
    const secret = key.value.trim();
    const bearer = secret ? quoted(`Authorization: Bearer ${secret}`) : '"Authorization: Bearer $TRIMTAB_API_KEY"';
    const url = new URL(path, document.baseURI);
    const parts = [
      `curl ${url.search ? quoted(url.href) : url}`,
      session.key && `-H ${bearer}`,
      body && `--data-binary ${quoted(JSON.stringify(body))}`,
    ];
    return parts.filter(Boolean).join(" \\\n  ");
  };
  const batches = config.feed ? feedPath(config.feed, "/batches") : modelPath(name, "/batches");
  const commands = h("div.stack");
  const show = () =>
    fill(
      commands,
      copyable(
        "Send readings",
        curl(batches, { batch_id: row.timestamp ? undefined : "first-try", rows: [row] }),
        real &&
          (row.timestamp
            ? "This is the newest row, so it changes nothing. "
            : "This adds a copy of the newest row, once. "),
        "To send a historian's export as it is, use ",
        h("code", "--data-binary @export.csv"),
        ". The reply holds the predictions.",
      ),
      copyable(
        "Send labels",
        curl(modelPath(name, "/labels?dry_run=true"), { rows: [result] }),
        "This is a dry run, so it changes nothing. To store a result, put in its figures and leave out ",
        h("code", "?dry_run=true"),
        ". ",
        result.timestamp && "The time is when the sample was taken. ",
        "A lab file can be sent as it is.",
      ),
      copyable(
        "Read predictions back",
        curl(modelPath(name, "/predictions/latest")),
        "The ",
        h("a", { href: "docs" }, "API page"),
        " has polling, the WebSocket and the formats for writing back to a historian.",
      ),
    );
  show();
  const scope = config.feed ? `--feed ${config.feed}` : `--model ${name}`;
  const making = [
    "Or set TRIMTAB_API_KEY. Make one with ",
    h("code", `trimtab keys create collector --role send ${scope}`),
  ];
  return h(
    "div.stack",
    note(
      "The commands are for a POSIX shell. To have a historian, an OPC UA server or a folder read for you, use ",
      h("code", "trimtab connect"),
      ".",
    ),
    !real &&
      banner(
        "notice",
        "No reading has come yet, so these figures are made up. What you send is kept: put in real ones.",
      ),
    session.key && h("div.several", field("Key to put in the commands", key, making)),
    commands,
  );
}
