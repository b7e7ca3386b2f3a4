// The shell: who is signed in, and which page the address names.

import { get, mayCreate, request, session } from "./api.js";
import { deletedAuditPage, deletedPage } from "./deleted.js";
import { fill, h } from "./dom.js";
import { feedPage, feedsPage } from "./feeds.js";
import { fleetPage } from "./fleet.js";
import { modelPage } from "./model.js";
import { newModelPage } from "./new-model.js";
import { showOwnKey, signInPage } from "./sign-in.js";
import { themePicker } from "./theme.js";
import { banner, button, loading } from "./widgets.js";

const main = document.querySelector("main");
let current = null;

/** A page fills `main`, and ends its work when `signal` aborts. It may return a function that shows one of its tabs. */
function route() {
  const [section = "", name = "", tab] = location.hash.split("/").slice(1);
  document.querySelector("dialog")?.close();
  const address = `${session.role}/${section}/${name}`;
  if (current?.address !== address || !current.showTab) {
    current?.leaving.abort();
    const [leaving, first] = [new AbortController(), !current];
    main.replaceChildren();
    current = { address, leaving, showTab: open(section, name, leaving.signal) };
    scrollTo(0, 0);
    if (!first && session.role) main.focus({ preventScroll: true });
  }
  current.showTab?.(tab);
}

function open(section, name, signal) {
  if (!session.role) return signInPage(main, enter, session);
  if (section === "models" && name) return modelPage(main, name, signal);
  if (section === "feeds") return name ? feedPage(main, name, signal) : feedsPage(main, signal);
  if (section === "deleted") return name ? deletedAuditPage(main, name, signal) : deletedPage(main, signal);
  return section === "new" && mayCreate(name) ? newModelPage(main, name, signal) : fleetPage(main, signal);
}

function enter({ key = null, role = null, may = [], models = null, feeds = null, person, provider, refusal }) {
  Object.assign(session, { key, role, may, models, feeds, person, provider, refusal });
  document.querySelector("[href='#/feeds']").hidden = feeds?.length === 0;
  const signOut = () => request("DELETE", "dashboard/session").then(start, showFailure);
  const ownKey = person ? [button("Key for commands", () => showOwnKey().catch(showFailure))] : [];
  document
    .querySelector("#tools")
    .replaceChildren(...(key ? [h("span.note", `${key} (${role})`), ...ownKey, button("Sign out", signOut)] : []), themePicker());
  route();
}

function showFailure(error) {
  current?.leaving.abort();
  current = null;
  main.replaceChildren(banner("critical", error.message, button("Try again", start)));
}

function start() {
  fill(main, loading());
  get("dashboard/session").then(enter, showFailure);
}

addEventListener("hashchange", route);
addEventListener("signedout", () => {
  session.role = null;
  get("dashboard/session").then(enter, showFailure);
});
start();
