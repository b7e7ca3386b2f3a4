// The page that asks for an API key, or sends a person to the provider.

import { request } from "./api.js";
import { copyable } from "./copyable.js";
import { fill, h } from "./dom.js";
import { banner, field, note, submit } from "./widgets.js";

export function signInPage(main, enter, { provider, refusal }) {
  document.title = "Sign in · Trimtab";
  const key = h("input", { type: "password", required: true, autocomplete: "current-password", pattern: "[ -~]+" });
  const problem = h("div", { role: "alert" }, refusal && banner("warning", refusal));
  const onsubmit = (event) => {
    event.preventDefault();
    request("POST", "dashboard/session", { headers: { "X-API-Key": key.value.trim() } }).then(enter, (error) =>
      fill(problem, banner("critical", error.message)),
    );
  };
  main.append(
    h(
      "form.card.narrow",
      { onsubmit },
      h("h1", "Sign in"),
      provider && h("div.actions", h("a.button.primary", { href: "dashboard/sign-in" }, "Sign in with your account")),
      field("API key", key),
      problem,
      h("div.actions", submit("Sign in")),
      note("Whoever runs this service makes keys with ", h("code", "trimtab keys create"), "."),
    ),
  );
  if (!provider) key.focus();
}

export async function showOwnKey() {
  const { key } = await request("POST", "dashboard/session/key");
  const dialog = h(
    "dialog",
    { "aria-label": "Key for commands" },
    h(
      "form",
      { method: "dialog" },
      h("h2", "Key for commands"),
      copyable("Set TRIMTAB_API_KEY to", key, "Commands then act in your name, until this sign-in would have ended."),
      h("div.actions", submit("Close")),
    ),
  );
  dialog.onclose = () => dialog.remove();
  document.body.appendChild(dialog).showModal();
}
