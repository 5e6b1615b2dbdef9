// The cut-off between two classes, with the cases that it catches, misses and falsely flags.

import { bar } from "../charts.js";
import { card, fill, html } from "../dom.js";
import { count, number, percent, quoted } from "../format.js";

const USUAL = 0.5;

/** `onChosen` gets the threshold, or undefined for the usual one. */
export function cutOff({ classes, positive, metrics }, onChosen) {
  const { thresholds: cuts, confusion_matrix } = metrics;
  const sizes = confusion_matrix.map((line) => line[0] + line[1]);
  const at = classes.indexOf(positive);
  const [cases, others] = [sizes[at], sizes[1 - at]];
  const usual = cuts.findIndex(({ threshold }) => threshold === USUAL);
  const slider = html("input", {
    type: "range",
    max: cuts.length - 1,
    value: usual,
    "aria-label": "Cut-off",
  });
  const rule = html("p");
  const tally = html("dl.tiles.tally");

  function show() {
    const { threshold, recall, precision, flagged } = cuts[slider.value];
    const caught = Math.round(recall * cases);
    const raised = precision ? (recall * cases) / precision : flagged * (cases + others);
    const wrongly = Math.min(others, Math.max(0, Math.round(raised) - caught));
    slider.ariaValueText = `${number(100 * threshold)}%`;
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

  slider.addEventListener("input", show);
  slider.addEventListener("change", () => {
    const { threshold } = cuts[slider.value];
    onChosen(threshold === USUAL ? undefined : threshold);
  });
  show();
  const ends = html("p.row.muted", html("span", "Catch more"), html("span", "Fewer false alarms"));
  return card(
    "Choose a cut-off",
    "It applies to the prediction and the file below. The model itself does not change.",
    html("div.pair.cutoff", html("div", rule, slider, ends), tally),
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
