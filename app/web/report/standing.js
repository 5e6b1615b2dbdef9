// Whether a version is the live one, why not, and how it fared against the one that was.

import { call, request } from "../api.js";
import { ask, byId, html } from "../dom.js";
import { count } from "../format.js";
import { action, problemBox } from "../problems.js";
import { worded } from "../wording.js";
import { scoreTable } from "./scores.js";

export function standing(model, onPromoted, onDiscarded) {
  const { version, live, live_version, comparison, versions, history } = model;
  if (live && versions.length === 1 && !comparison) return null;
  const problem = problemBox();
  const isHeld = model.held_back && !live && !history.some((each) => each.version === version);

  async function discard() {
    if (!(await confirmed(`Discard version ${version} of ${model.model}?`))) return;
    await request("DELETE", `models/${model.model}`, { query: { version } });
    await onDiscarded();
  }

  const answering = live_version ? `Version ${live_version} answers now.` : "No version is live.";
  const title = live
    ? "This version is live"
    : isHeld
      ? "This version was held back"
      : "This version is not live";
  return html(
    `section.card.stack.standing${isHeld ? ".held" : ""}`,
    { "aria-label": "Going live" },
    html(
      "header.row",
      html("h2", title),
      html(
        "div.actions",
        !live && live_version && action("Discard", problem, discard, { class: "danger" }),
        promoteButton(model, problem, onPromoted),
      ),
    ),
    problem,
    model.held_back && html("p", !isHeld && "It was held back at first. ", worded(model.held_back)),
    html(
      "p.muted",
      live
        ? "Programs that name no version get its answers."
        : `${answering} Promote this one, and programs that name no version get its answers.`,
    ),
    comparison && rivalry(model),
  );
}

/** On the live version it stays in its place, disabled, so that a second tap meets nothing else. */
export function promoteButton({ model, version, live }, problem, onPromoted) {
  async function promote() {
    await call("PUT", `models/${model}/live`, { json: { version } });
    await onPromoted();
  }
  return action(live ? "Live" : "Promote", problem, promote, { class: "promote", disabled: live });
}

export function confirmed(question) {
  byId("question").textContent = question;
  return ask(byId("confirm-dialog"));
}

function rivalry(model) {
  const { rows, live, new: own } = model.comparison;
  const rivals = [
    ["This version", own],
    ["The one then live", live],
  ];
  // Neither is marked as the better: a version that learnt wrong labels wins on those labels.
  return scoreTable(`On the same ${count(rows, "row")}, new to both`, model, rivals);
}
