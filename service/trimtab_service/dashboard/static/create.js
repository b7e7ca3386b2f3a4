// Create the live model, and give it the file as its history.

import { get, modelPath, patiently, request, trial } from "./api.js";
import { auditFields } from "./change.js";
import { fill, h } from "./dom.js";
import { feedingGuide } from "./feeding.js";
import { counted } from "./format.js";
import { nameInput } from "./inputs.js";
import { banner, button, card, field, note, progress, submit, withCode } from "./widgets.js";

const WAIT_SECONDS = 60;

const suggestedName = (text) =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 60);

export function createForm(files, config, signal, onCreated) {
  const place = h("div.stack");
  const problem = h("div", { role: "alert" });
  const confirm = submit("Create the model");
  const named = config.target && config.target !== "target" ? config.target : files.data.name.split(".")[0];
  const onsubmit = async (event) => {
    event.preventDefault();
    const { name, reason, who, history } = Object.fromEntries(new FormData(event.target));
    confirm.disabled = true;
    try {
      await request("PUT", modelPath(name), {
        body: config,
        query: { reason, who },
        headers: { "If-None-Match": "*" },
      });
    } catch (error) {
      confirm.disabled = false;
      return fill(problem, banner("critical", withCode(error.message)));
    }
    onCreated();
    place.replaceChildren();
    finish(name, history);
  };

  async function finish(name, withHistory) {
    const open = h("a.button.primary", { href: `#/models/${name}` }, "Open the model");
    const advice = note("Keep this page open until the history is loaded.");
    const report = (done, total) => fill(place, progress("Loading the history…", done, total), advice.cloneNode(true));
    try {
      if (withHistory) await loadHistory(name, files, config, signal, report);
      const status = await get(modelPath(name));
      const { rows, learned } = status.counts;
      const message = `${name} is live, with ${counted(rows, "row")} and ${counted(learned, "label")} learned.`;
      place.replaceChildren(banner("ok", message, open), card("Now connect the plant", feedingGuide(status)));
      open.focus();
    } catch (error) {
      const message = [`${name} exists, but its history is not complete. `, withCode(error.message)];
      // Batches carry ids, so those that have come already count once.
      place.replaceChildren(
        banner(
          "critical",
          message,
          h(
            "div.actions",
            button("Carry on", () => finish(name, withHistory)),
            open,
          ),
        ),
      );
    }
  }

  const history = h(
    "label.check",
    h("input", { type: "checkbox", name: "history", checked: true }),
    "Load the files as its history, so that it starts trained",
  );
  const fields = h(
    "div.fields.thirds",
    field("Model name", nameInput(suggestedName(named)), "Part of its address."),
    auditFields(),
  );
  place.append(h("form.card", { onsubmit }, fields, history, problem, h("div.actions", confirm)));
  return place;
}

/** Each batch waits until all before it is learned, so the stored predictions are those of a live run. */
async function loadHistory(name, files, config, signal, report) {
  const learned = () => patiently(() => request("GET", modelPath(name), { query: { wait: WAIT_SECONDS }, signal }));
  const warn = (event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  report();
  try {
    await trial("feed", files, config, signal, async ({ route, body, done, total }) => {
      if (route === "batches") await learned();
      await patiently(() => request("POST", modelPath(name, `/${route}`), { body, signal }));
      report(done, total);
    });
    await learned();
  } finally {
    removeEventListener("beforeunload", warn);
  }
}
