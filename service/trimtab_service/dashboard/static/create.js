// Create the live model, and give it the file as its history.

import { feedPath, get, modelPath, request } from "./api.js";
import { auditFields } from "./change.js";
import { fill, h } from "./dom.js";
import { feedingGuide } from "./feeding.js";
import { counted } from "./format.js";
import { sendHistory } from "./history-load.js";
import { nameInput } from "./inputs.js";
import { forFeed, onFeed } from "./reading-fields.js";
import { banner, button, card, field, progress, submit, withCode } from "./widgets.js";

const ONLY_NEW = { "If-None-Match": "*" };

const suggestedName = (text) =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 60);

/**
 * `source` is `{ data, lab }` or `{ feed }`. `series` is the backtest, whose delay the history keeps.
 * `kept` holds what was typed from one backtest to the next.
 */
export function createForm(source, plan, series, kept, onCreated) {
  const { config } = plan;
  const delay = series.scores.taken.label_delay;
  const place = h("div.stack");
  const problem = h("div", { role: "alert" });
  const confirm = submit("Create the model");
  const named = config.target && config.target !== "target" ? config.target : source.data?.name.split(".")[0];
  const onsubmit = async (event) => {
    event.preventDefault();
    const { name, reason, who, history, feed = source.feed } = Object.fromEntries(new FormData(event.target));
    const put = (path, body, more) =>
      request("PUT", path, { body, query: { reason, who, ...more }, headers: ONLY_NEW });
    confirm.disabled = true;
    let [madeFeed, status] = [];
    try {
      if (feed && !source.feed) madeFeed = await put(feedPath(feed), forFeed(config));
      status = await put(modelPath(name), feed ? onFeed(config, feed) : config, source.feed && { label_delay: delay });
    } catch (error) {
      // Left behind, the empty feed would be in the way of the next try.
      if (madeFeed) await request("DELETE", feedPath(feed)).catch(reportError);
      confirm.disabled = false;
      return fill(problem, banner("critical", withCode(error.message)));
    }
    onCreated();
    place.replaceChildren();
    finish(status, feed, history).catch((error) => fill(place, banner("critical", withCode(error.message))));
  };

  async function finish(made, feed, withHistory) {
    const { name } = made;
    const open = h("a.button.primary", { href: `#/models/${name}` }, "Open the model");
    const another = feed && h("a.button", { href: `#/new/${feed}` }, "Make another model on this feed");
    // A link to the page that is open would do nothing.
    if (source.feed) another.onclick = () => dispatchEvent(new Event("hashchange"));
    const advice = `${name} has its files, and learns from them. You can close this page.`;
    if (withHistory) await storeFiles(name, open);
    let status = await get(modelPath(name));
    while (withHistory && status.pending && !status.error) {
      const { done, total } = status.progress ?? {};
      fill(place, banner("notice", advice, progress("Done:", done, total), h("div.actions", open)));
      status = await get(modelPath(name), { wait: 1 });
      if (!place.isConnected) return;
    }
    const { rows, learned } = status.counts;
    const message = source.feed
      ? `${name} is live, and learns from the history of ${feed}. Its page shows how far that is.`
      : `${name} is live, with ${counted(rows, "row")} and ${counted(learned, "label")} learned.`;
    place.replaceChildren(banner("ok", message, h("div.actions", open, another)));
    open.focus();
    if (!source.feed) place.append(card("Now connect the plant", await feedingGuide(status)));
  }

  /** The model exists by now, so a failure offers to send the files again. */
  async function storeFiles(name, open) {
    for (;;) {
      fill(place, banner("notice", `Sending the history of ${name}. Keep this page open.`, progress("Sending…")));
      try {
        return await sendHistory(name, source, { label_delay: delay, from_lab: plan.from_lab });
      } catch (error) {
        const message = [`${name} exists, but its history could not be sent. `, withCode(error.message)];
        await new Promise((again) =>
          fill(place, banner("warning", message, h("div.actions", button("Send it again", again), open))),
        );
      }
    }
  }

  const check = (text, attributes) => h("label.check", h("input", { type: "checkbox", ...attributes }), text);
  const feedName = Object.assign(nameInput(), { name: "feed" });
  const feedField = field("Feed name", feedName, "The plant then sends its readings once, to this feed.");
  const share = (shared) => (feedField.hidden = feedName.disabled = !shared);
  const upload = !source.feed && [
    check("Load the files as its history, so that it starts trained", { name: "history", checked: true }),
    check("Keep the data in a shared feed, to make more models from these files", {
      name: "share",
      onchange: ({ target }) => share(target.checked),
    }),
    h("div.fields.even", feedField),
  ];
  const fields = h(
    "div.fields.thirds",
    field("Model name", nameInput(suggestedName(named ?? "")), "Part of its address."),
    auditFields(),
  );
  const state = (input) => (input.type === "checkbox" ? "checked" : "value");
  const oninput = ({ target }) => (kept[target.name] = target[state(target)]);
  const form = h("form.card", { onsubmit, oninput }, fields, upload, problem, h("div.actions", confirm));
  for (const input of form.elements) if (Object.hasOwn(kept, input.name)) input[state(input)] = kept[input.name];
  share(kept.share);
  place.append(form);
  return place;
}
