// The cut-off between two classes, with the cases that it catches, misses and falsely flags.

import { call } from "../api.js";
import { bar } from "../charts.js";
import { card, fill, html } from "../dom.js";
import { count, cutOffAt, number, percent, quoted } from "../format.js";
import { action, problemBox } from "../problems.js";

const USUAL = 0.5;

/** `onChosen` gets the threshold, or undefined for the model's own. */
export function cutOff({ model, live, classes, positive, metrics, threshold: stored }, onChosen) {
  const { thresholds: cuts, confusion_matrix } = metrics;
  const sizes = confusion_matrix.map((line) => line[0] + line[1]);
  const at = classes.indexOf(positive);
  const [cases, others] = [sizes[at], sizes[1 - at]];
  let own = stored ?? USUAL;
  const distances = cuts.map(({ threshold }) => Math.abs(threshold - own));
  const slider = html("input", {
    type: "range",
    max: cuts.length - 1,
    value: distances.indexOf(Math.min(...distances)),
    "aria-label": "Cut-off",
  });
  const [status, problem] = [html("p.muted", { role: "status" }), problemBox()];
  const keeper = action("Use it for all programs", problem, keep);
  const rule = html("p");
  const tally = html("dl.tiles.tally");

  function show() {
    const { threshold, recall, precision, flagged } = cuts[slider.value];
    const caught = Math.round(recall * cases);
    const raised = precision ? (recall * cases) / precision : flagged * (cases + others);
    const wrongly = Math.min(others, Math.max(0, Math.round(raised) - caught));
    slider.ariaValueText = cutOffAt(threshold);
    keeper.hidden = !live || threshold === own;
    fill(status, `Programs that send no cut-off get ${cutOffAt(own)}.`);
    fill(
      rule,
      `Flag a row when its chance of ${quoted(positive)} is at least `,
      html("strong", slider.ariaValueText),
    );
    fill(
      tally,
      outcome("first", "Caught", caught, cases, count(cases, "case")),
      outcome("second", "Missed", cases - caught, cases, count(cases, "case")),
      outcome("second", "Falsely flagged", wrongly, others, count(others, "other")),
    );
  }

  async function keep() {
    const json = { threshold: cuts[slider.value].threshold };
    own = (await call("PUT", `models/${model}/threshold`, { json })).threshold;
    show();
    onChosen(undefined);
  }

  slider.addEventListener("input", show);
  slider.addEventListener("change", () => {
    const { threshold } = cuts[slider.value];
    onChosen(threshold === own ? undefined : threshold);
  });
  show();
  if (cuts[slider.value].threshold !== own) onChosen(cuts[slider.value].threshold);
  const ends = html("p.row.muted", html("span", "Catch more"), html("span", "Fewer false alarms"));
  return card(
    "Choose a cut-off",
    "It applies to the prediction and the file below.",
    html("div.pair.cutoff", html("div", rule, slider, ends), tally),
    html("div.row", status, keeper),
    problem,
  );
}

function outcome(colour, label, rows, total, whole) {
  const share = rows / (total || 1);
  return html(
    `div.${colour}`,
    html("dt", label),
    html("dd.figure", number(rows)),
    html("dd", bar(share)),
    html("dd.meaning", `${percent(share)} of ${whole}`),
  );
}
