// The what-if tab: move some tags, or find the move that reaches a value.

import { modelPath, request } from "./api.js";
import { fill, h } from "./dom.js";
import { estimate, percent, reading, signed, withUnits } from "./format.js";
import { isRegression } from "./health.js";
import { banner, card, empty, field, note, select, submit, table, tile } from "./widgets.js";

const amount = (attributes) => h("input", { type: "number", step: "any", ...attributes });

export function whatIfTab(element, model) {
  const answer = h("div.stack.answer", { "aria-live": "polite" });
  const ask = (question) => async (event) => {
    event.preventDefault();
    try {
      const found = await request("POST", modelPath(model.name, "/what-if"), { body: question(event.target) });
      fill(answer, answerView(found, model.status.config));
    } catch (error) {
      fill(answer, banner("warning", error.message));
    }
  };
  let shown = null;
  return async () => {
    const { version, config } = model.status;
    if (!version) return fill(element, card("What if?", empty("This comes with the first fit.")));
    // The forms keep what is typed in them, so they are made again only for other settings.
    if (shown === JSON.stringify(config)) return;
    const [drivers, feed] = await Promise.all([model.get("/explanation", { limit: 2000 }), model.get("/tags")]);
    const now = new Map(feed.tags.map(({ name, value }) => [name, value]));
    const tags = drivers.tags.map(({ tag }) => tag);
    shown = tags.length ? JSON.stringify(config) : null;
    const moves = movesForm(tags, now, ask);
    element.replaceChildren(
      h(
        "div.columns",
        card("What if?", moves),
        h("div.stack", isRegression(config) && card("How to reach a value", reachForm(tags, config, ask)), answer),
      ),
    );
  };
}

function movesForm(tags, now, ask) {
  const columns = [
    { title: "Tag", cell: (tag) => tag },
    { title: "Now", numeric: true, cell: (tag) => reading(now.get(tag)) },
    { title: "Move by", cell: (tag) => amount({ "data-tag": tag, "aria-label": `Move ${tag} by` }) },
  ];
  const question = (form) => {
    const filled = [...form.querySelectorAll("[data-tag]")].filter((input) => input.value);
    return { changes: Object.fromEntries(filled.map((input) => [input.dataset.tag, input.valueAsNumber])) };
  };
  return h(
    "form",
    { onsubmit: ask(question) },
    note("What the model would say once the process had settled. It describes the model, not the process."),
    h("div.tall", table("Moves", columns, tags)),
    h("div.actions", submit("Show the effect")),
  );
}

function reachForm(tags, { target, units }, ask) {
  const value = amount({ required: true });
  const tag = select(
    "by",
    tags.map((name) => [name]),
  );
  return h(
    "form",
    { onsubmit: ask(() => ({ reach: { value: value.valueAsNumber, tag: tag.value } })) },
    h("div.fields.even", field(`Wanted ${withUnits(target, units && `(${units})`)}`, value), field("By moving", tag)),
    h("div.actions", submit("Find the move")),
  );
}

function answerView({ changes, change, value, lower, upper, probabilities, status, message }, { units }) {
  const moves = Object.entries(changes).map(([tag, by]) => `${tag} ${signed(by)}`);
  const [middle, low, high] = probabilities ? [reading(value)] : estimate(value, lower, upper);
  const detail = probabilities ? `${percent(Math.max(...Object.values(probabilities)), 0)} likely` : lower != null && `${low} to ${high}`;
  return [
    banner(status === "ok" ? "ok" : "warning", [status !== "ok" && h("strong", "Do not act on this. "), message]),
    h(
      "div.tiles",
      tile("Settled value", withUnits(middle, !probabilities && units), detail),
      tile("Effect", probabilities ? `${signed(100 * change)} points` : withUnits(signed(change), units), moves.join(", ")),
    ),
  ];
}
