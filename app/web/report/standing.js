// Whether a version is the live one, why not, and how it fared against the one that was.

import { call } from "../api.js";
import { html } from "../dom.js";
import { count } from "../format.js";
import { action, problemBox } from "../problems.js";
import { reworded } from "../wording.js";
import { scoreTable } from "./scores.js";

export function standing(model, onPromoted) {
  const { live, held_back, comparison, versions } = model;
  if (live && versions.length === 1 && !comparison) return null;
  const problem = problemBox();
  const title = live
    ? "This version is live"
    : held_back
      ? "This version was held back"
      : "This version is not live";
  return html(
    `section.card.stack.standing${held_back && !live ? ".held" : ""}`,
    { "aria-label": "Going live" },
    html("header.row", html("h2", title), promoteButton(model, problem, onPromoted)),
    problem,
    held_back && html("p", live && "It was held back at first. ", reworded(held_back)),
    html(
      "p.muted",
      live
        ? "Programs that name no version get its answers."
        : "Promote it, and programs that name no version get its answers.",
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

function rivalry(model) {
  const { rows, live, new: own } = model.comparison;
  const rivals = [
    ["This version", own],
    ["The one then live", live],
  ];
  // Neither is marked as the better: a version that learnt wrong labels wins on those labels.
  return scoreTable(`On the same ${count(rows, "row")}, new to both`, model, rivals);
}
