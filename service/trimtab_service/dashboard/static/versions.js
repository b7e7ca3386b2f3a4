// The versions tab: approval, and rolling back.

import { may } from "./api.js";
import { verdictOf } from "./challengers.js";
import { fill, h } from "./dom.js";
import { count, counted, moment, words } from "./format.js";
import { score, scoreName } from "./health.js";
import { newest } from "./history.js";
import { card, empty, note, table } from "./widgets.js";

const CAUSES = {
  adaptation: "Learned from labels",
  label_free: "Adapted without labels",
  challenger: "Challenger promoted",
  repair: "Tag repair changed",
  rebuild: "Rebuilt from the log",
};

export function versionsTab(element, model) {
  const load = newest(model, "versions");
  return async () => {
    const [{ items, more }, shadow] = await Promise.all([
      load(),
      model.status.proposed_version && model.get("/challengers"),
    ]);
    fill(
      element,
      approvalCard(model, shadow?.proposal),
      card(
        "Versions",
        items.length ? versionTable(items, model) : empty("The first version comes with the first labels."),
        more,
      ),
    );
  };
}

function approvalCard(model, proposal) {
  const { config, version } = model.status;
  const toggle = model.action(config.approval ? "Stop requiring approval" : "Require approval", {
    title: config.approval ? "Stop requiring approval" : "Require approval of new versions",
    change: (query) => ["PUT", "", { query, body: { ...config, approval: !config.approval } }],
  });
  const state = config.approval === "gains" && !proposal
    ? "The bias follows the lab. New gains wait for approval."
    : config.approval
    ? "Adapted versions wait until someone approves them."
    : "Adapted versions are served without approval.";
  return h(
    "section.card",
    h("div.heading", h("div", h("h2", "Approval"), note(state)), toggle),
    proposal &&
      h(
        "div.heading.proposal",
        h("div", h("h3", `Version ${count(proposal.version)} waits`), evidence(proposal, version, config)),
        approve(model, proposal.version),
      ),
  );
}

function evidence(proposal, served, config) {
  const { labels, challenger, champion } = proposal;
  const figures = `${scoreName(config)} over ${counted(labels, "label")} since version ${count(served)} began to serve: ${score(challenger, config)} when adapting, ${score(champion, config)} as served by version ${count(served)}.`;
  return [h("p", verdictOf(proposal)), labels > 0 && note(figures)];
}

const approve = (model, version) =>
  model.action("Approve", {
    title: `Approve version ${count(version)}`,
    post: "/promote",
    body: { version },
  });

function versionTable(versions, model) {
  const served = model.status.version;
  const state = ({ version, serving, status, restorable }) => {
    if (serving) return h("span.badge.unusual", "Served");
    if (status === "proposed") return version > served ? "Waits for approval" : "Never served";
    return restorable ? "Can be restored" : h("span.note", "Past retention");
  };
  // Rolling back to the served version drops what a frozen model has learned unseen.
  const rollBack = ({ version, serving, status, restorable }) =>
    restorable &&
    (!serving || model.status.frozen) &&
    status !== "proposed" &&
    model.action("Roll back", {
      title: `Roll back to version ${count(version)}`,
      label: `Roll back to version ${version}`,
      post: "/rollback",
      body: { version },
    });
  const columns = [
    { title: "Version", numeric: true, cell: (row) => count(row.version) },
    { title: "Made", class: "nowrap", cell: (row) => moment(row.created_at) },
    {
      title: "Cause",
      cell: (row) => [CAUSES[row.cause] ?? words(row.cause), row.restores && note(`to version ${count(row.restores)}`)],
    },
    { title: "Algorithm", cell: (row) => row.algorithm },
    { title: "Labels learned", numeric: true, cell: (row) => count(row.learned) },
    { title: "State", cell: state },
    may("admin") && { title: "Decide", class: "end", cell: rollBack },
  ];
  return table("Versions", columns, versions, (row) => row.version);
}
