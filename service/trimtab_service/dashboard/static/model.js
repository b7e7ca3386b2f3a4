// A model's page: its state now, over the tab that is open.

import { get, may, modelPath, request, seesFeed } from "./api.js";
import { auditTab } from "./audit.js";
import { challengersTab } from "./challengers.js";
import { askForChange } from "./change.js";
import { fill, h } from "./dom.js";
import { equationTab } from "./equation-tab.js";
import { connectTab } from "./feeding.js";
import { fewerSamplesTab } from "./fewer-samples.js";
import { healthBadge, isRegression, modeBadge, purpose } from "./health.js";
import { partialHistory } from "./history-load.js";
import { labelsTab } from "./labels.js";
import { nowTiles } from "./now.js";
import { overviewTab } from "./overview.js";
import { asDryRun } from "./plan.js";
import { Refresher } from "./refresh.js";
import { settingsTab } from "./settings-tab.js";
import { follow } from "./stream.js";
import { validationTab } from "./validation-tab.js";
import { versionsTab } from "./versions.js";
import { attentionBanner, warningsTab } from "./warnings.js";
import { whatIfTab } from "./what-if-tab.js";
import { banner, button, loading, note, progress } from "./widgets.js";

const IDLE = 5000;
// A tab fills its element, and returns the function that brings it up to date.
const TABS = new Map([
  ["trends", ["Trends", overviewTab]],
  ["warnings", ["Warnings", warningsTab]],
  ["labels", ["Labels", labelsTab]],
  ["validation", ["Validation", validationTab]],
  ["what-if", ["What if", whatIfTab]],
  ["equation", ["Equation", equationTab]],
  ["sampling", ["Sampling", fewerSamplesTab]],
  ["versions", ["Versions", versionsTab]],
  ["challengers", ["Challengers", challengersTab]],
  ["settings", ["Settings", settingsTab]],
  ["audit", ["Audit log", auditTab]],
  ["connect", ["Connect", connectTab]],
]);
const REMEDIES = {
  held_labels: ["labels", "Review"],
  labels_set_aside: ["labels", "Review"],
  approval: ["versions", "Review"],
  labels_overdue: ["labels", "What to sample"],
};

export function modelPage(main, name, signal) {
  document.title = `${name} · Trimtab`;
  const page = new ModelPage(main, name, signal);
  return (tab) => page.showTab(TABS.has(tab) ? tab : "trends");
}

class ModelPage {
  status = null;
  #head = h("div.stack", loading());
  #body = h("div");
  #latest = null;
  #live = null;
  #troubled = false;
  #tab = null;
  #stream = null;
  #expected = null;
  #signal;
  #refresher;

  constructor(main, name, signal) {
    [this.name, this.#signal] = [name, signal];
    main.append(h("div.stack", this.#head, this.#body));
    const onTrouble = (troubled) => {
      this.#troubled = troubled;
      this.#render();
    };
    this.#refresher = new Refresher(() => this.#load(), signal, IDLE, onTrouble);
    signal.addEventListener("abort", () => this.#forget());
  }

  get(path, query) {
    return get(modelPath(this.name, path), query);
  }

  /** A change. It says what the page showed when its dialog was opened, and is refused if that no longer holds. */
  send(method, path, { query, body, headers } = {}) {
    const expect = this.#expected;
    const options =
      method === "POST"
        ? { query, body: { ...body, expect } }
        : { query: { ...query, expect_change: expect.last_change }, body };
    return request(method, modelPath(this.name, path), { ...options, headers });
  }

  refresh() {
    this.#refresher.now();
  }

  /**
   * A button that asks for a change, or nothing if the key may not make it. `post` names a route that takes `body`;
   * otherwise `change` gives the arguments of `send` for the form's values. The dialog shows that request's dry run.
   */
  action(
    text,
    { role = "admin", post, body, label, fields, expect = { last_change: this.status.last_change }, ...dialog },
  ) {
    const change = dialog.change ?? (({ reason, who }) => ["POST", post, { body: { ...body, reason, who } }]);
    const act = async (values) => this.send(...change(values));
    const tryIt = (values) => {
      const [method, path, options] = change(values);
      return this.send(method, path, asDryRun(options));
    };
    const ask = () => {
      this.#expected = expect;
      // Until the page has caught up, its buttons would expect the model as it was before this very change.
      const show = () => this.#refresher.caughtUp();
      askForChange({ verb: text, act, tryIt: !dialog.act && tryIt, fields: fields?.(), ...dialog, show });
    };
    return may(role) && button(text, ask, { "aria-label": label });
  }

  showTab(id) {
    this.#openTab(id);
    this.#render();
    this.refresh();
  }

  #openTab(id) {
    this.#tab?.leaving.abort();
    this.#tab = { id, leaving: new AbortController(), element: h("div.stack", this.status && loading()) };
    this.#body.replaceChildren(this.#tab.element);
  }

  async #load() {
    try {
      const status = await this.get("");
      if (this.status && status.created_at !== this.status.created_at) {
        document.querySelector("dialog")?.close();
        this.#forget();
      }
      // The charts are laid out for a configuration.
      const changed = this.status && JSON.stringify(status.config) !== JSON.stringify(this.status.config);
      if (changed && this.#tab.id === "trends") this.#openTab("trends");
      this.status = status;
    } catch (error) {
      if (![403, 404, 422].includes(error.status)) throw error;
      this.#forget();
      return fill(this.#head, banner("warning", error.message, h("a", { href: "#/" }, "All models")));
    }
    if (this.#signal.aborted) return;
    this.#stream ??= this.#follow();
    if (this.status.feed.last !== null) this.#take(await this.get("/predictions/latest"));
    this.#render();
    if (this.#signal.aborted) return;
    const tab = this.#tab;
    tab.update ??= TABS.get(tab.id)[1](tab.element, this, tab.leaving.signal);
    await tab.update().catch((error) => tab.leaving.signal.aborted || Promise.reject(error));
  }

  /** The page was left, or the model is gone. One of the same name may yet take its place. */
  #forget() {
    this.#stream?.abort();
    this.status = this.#stream = this.#latest = null;
    this.#openTab(this.#tab.id);
  }

  #follow() {
    const stream = new AbortController();
    follow(this.name, stream.signal, {
      onState: (live) => {
        this.#live = live;
        this.#refresher.soon();
        this.#render();
      },
      onMessage: (message) => {
        this.#refresher.soon();
        if (message.type !== "predictions") return;
        this.#take(message.predictions.at(-1));
        this.#render();
      },
    });
    return stream;
  }

  /** Backfilled rows come later, but are not the latest. */
  #take(prediction) {
    const at = ({ timestamp, row }) => (timestamp ? Date.parse(timestamp) : row);
    if (!this.#latest || at(prediction) >= at(this.#latest)) this.#latest = prediction;
  }

  #render() {
    const { status } = this;
    if (!status) return;
    const link = (tab, text, attributes) => h("a", { href: `#/models/${this.name}/${tab}`, ...attributes }, text);
    const remedy = ({ code }) => REMEDIES[code] && link(...REMEDIES[code]);
    const offered = [...TABS].filter(([id]) => id !== "equation" || isRegression(status.config));
    const { feed } = status.config;
    const tabs = offered.map(([id, [title]]) => link(id, title, { "aria-current": id === this.#tab.id && "page" }));
    const connected = !this.#troubled && this.#live;
    const live = h(
      connected ? "span.live.on" : "span.live",
      connected ? "Live" : connected === null ? "Connecting…" : "Reconnecting…",
    );
    fill(
      this.#head,
      h(
        "div.heading",
        h(
          "div",
          h("div.badges", h("h1", this.name), healthBadge(status, this.#latest), modeBadge(status)),
          note(
            purpose(status.config),
            feed && [" · feed ", seesFeed(feed) ? h("a", { href: `#/feeds/${feed}` }, feed) : feed],
          ),
        ),
        h("div.actions", live, this.#freezeButton()),
      ),
      h(
        "div.banners",
        partialHistory(status.feed.loading),
        status.progress &&
          banner(
            "notice",
            "Learning from the history.",
            progress("Done:", status.progress.done, status.progress.total),
          ),
        status.attention.map((item) => attentionBanner(item, this, remedy(item))),
      ),
      nowTiles(status, this.#latest),
      h("nav.tabs", { "aria-label": "Model" }, tabs),
    );
  }

  #freezeButton() {
    if (this.status.frozen) {
      return this.action("Resume", {
        title: `Resume ${this.name}`,
        effect: "To leave out what it has learned while frozen, first roll back to the served version, under Versions.",
        post: "/resume",
      });
    }
    return this.action("Freeze", { title: `Freeze ${this.name}`, post: "/freeze" });
  }
}
