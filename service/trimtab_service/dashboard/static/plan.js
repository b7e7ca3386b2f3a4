// What a change would do, as the service says after a dry run of that very change.

import { fill, h } from "./dom.js";
import { inLocalTime } from "./format.js";
import { banner, note, withCode } from "./widgets.js";

const TYPING_MS = 350;
/** For a request that is only a dry run. A refusal then comes as an answer, with `detail`. */
export const asDryRun = (options = {}) => ({
  ...options,
  query: { ...options.query, dry_run: true },
  headers: { "X-Trimtab-Preview": "1" },
});

export const settingList = (settings) =>
  settings.length > 0 &&
  h(
    "ul",
    settings.map(({ text }) => h("li", text)),
  );

/** Keeps `place` up to date with the form's values. `tryIt` makes the dry run. */
export function followPlan(form, place, tryIt) {
  let [timer, asked] = [];
  const isAudit = ({ name }) => name === "reason" || name === "who";
  const ask = async () => {
    const mine = (asked = {});
    if (![...form.elements].every((input) => isAudit(input) || !input.willValidate || input.validity.valid)) {
      fill(place, note("Fill in the fields to see what will happen."));
      return;
    }
    let reply;
    try {
      reply = await tryIt(Object.fromEntries(new FormData(form)));
    } catch (error) {
      reply = { detail: error.message };
    }
    if (mine !== asked) return;
    if (!reply.plan) fill(place, banner("warning", withCode(inLocalTime(reply.detail))));
    else fill(place, settingList(reply.plan.settings), h("p", inLocalTime(reply.plan.effects.join(" "))));
  };
  const soon = ({ target }) => {
    if (isAudit(target) || target.type === "submit") return;
    clearTimeout(timer);
    timer = setTimeout(() => form.isConnected && ask(), TYPING_MS);
  };
  // A click may add or remove a row of fields.
  for (const event of ["input", "change", "click"]) form.addEventListener(event, soon);
  fill(place, note("Finding out what will happen…"));
  ask();
}
