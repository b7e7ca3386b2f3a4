// The page that asks for an API key.

import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { banner, field, note, submit } from "./widgets.js";

export function signInPage(main, enter) {
  document.title = "Sign in · Trimtab";
  const key = h("input", { type: "password", required: true, autocomplete: "current-password", pattern: "[ -~]+" });
  const problem = h("div", { role: "alert" });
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
      field("API key", key),
      problem,
      h("div.actions", submit("Sign in")),
      note("Whoever runs this service makes keys with ", h("code", "trimtab keys create"), "."),
    ),
  );
  key.focus();
}
