// The dialog through which every change goes: what will happen, who asks, and why.

import { session } from "./api.js";
import { fill, h } from "./dom.js";
import { inLocalTime } from "./format.js";
import { followPlan } from "./plan.js";
import { banner, button, field, submit, withCode } from "./widgets.js";

const TOAST_MS = 6000;
const READING_MS = 50;
let toastTimer;

/** The name is never remembered: a control room's browser stays open from one shift to the next. */
export function auditFields() {
  const who = h("input", { name: "who", required: true, maxlength: 100, autocomplete: "off" });
  const reason = h("input", { name: "reason", required: true, maxlength: 1000, autocomplete: "off" });
  who.pattern = reason.pattern = ".*\\S.*";
  return [field("Reason", reason, "Kept in the audit log."), !session.person && field("Your name", who)];
}

/**
 * `act` gets the form's values, and the dialog stays until `show` has put the change on the page.
 * `tryIt` gets them too, and makes the dry run whose plan the dialog shows.
 * Resolves once the change is made, and never if it is called off.
 */
export function askForChange({ title, effect, verb, done, fields = [], act, tryIt, show, blame }) {
  return new Promise((resolve) => {
    const problem = h("div", { role: "alert" });
    const confirm = submit(verb);
    const onsubmit = async (event) => {
      event.preventDefault();
      confirm.disabled = true;
      try {
        const reply = await act(Object.fromEntries(new FormData(event.target)));
        await show?.();
        dialog.close();
        toast(inLocalTime(reply?.message || done));
        resolve();
      } catch (error) {
        const label = blame?.(error);
        fill(problem, banner("critical", label ? `Check “${label}”.` : withCode(inLocalTime(error.message))));
        confirm.disabled = false;
      }
    };
    const actions = h(
      "div.actions",
      confirm,
      button("Cancel", () => dialog.close()),
    );
    const heading = h("h2", { id: "change-title" }, title);
    const plan = tryIt && h("div.plan", { "aria-live": "polite" });
    const form = h("form", { onsubmit }, heading, effect && h("p", effect), fields, plan, auditFields(), problem, actions);
    const dialog = h("dialog", { "aria-labelledby": heading.id }, form);
    dialog.onclose = () => dialog.remove();
    document.body.append(dialog);
    dialog.showModal();
    if (tryIt) followPlan(form, plan, tryIt);
  });
}

function toast(text) {
  const place = document.querySelector("#toast");
  fill(place, banner("ok", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), TOAST_MS + READING_MS * text.length);
}
