// The answer for one row, and the reasons for it.

import { bar, signedBar } from "../charts.js";
import { html } from "../dom.js";
import { amount, count, number, percent, quoted } from "../format.js";

const COVERAGE = 0.9;
const MOST_CLASSES = 3;
const MOST_REASONS = 6;

export const coverageFor = ({ classes }) => (classes ? undefined : COVERAGE);

export function upshot({ predictions: [prediction], classes, probabilities, intervals }) {
  if (!classes) {
    const [low, high] = intervals[0].map(amount);
    const range = html("p.muted", `${100 * COVERAGE}% likely to be from ${low} to ${high}`);
    return html("div.odds", html("p.figure", amount(prediction)), range);
  }
  const likeliest = classes
    .map((label, at) => ({ label: String(label), share: probabilities[0][at] }))
    .sort((a, b) => b.share - a.share)
    .slice(0, MOST_CLASSES)
    .map(({ label, share }) => [html("dt", label), html("dd.measure", bar(share), percent(share))]);
  return html("div.odds", html("p.figure", String(prediction)), html("dl.bars", likeliest));
}

export function reasons({ explanations, classes, positive, predictions: [prediction] }) {
  if (!explanations)
    return html("p.muted", "This version gives no reasons. Train it again to see them.");
  const {
    columns,
    base: [base],
    contributions: [parts],
  } = explanations;
  const steps = largest(columns.map((name, at) => ({ name, part: parts[at] })));
  const longest = Math.max(...steps.map(({ part }) => Math.abs(part))) || 1;
  const [level, change] = classes ? [percent, (part) => (100 * part).toFixed(1)] : [amount, number];
  const signed = (part) => (part < 0 ? "−" : "+") + change(Math.abs(part));
  const end = (label, value) => [html("dt.end", label), html("dd.end", level(value))];
  return html(
    "section.reasons",
    { "aria-label": "Reasons" },
    html(
      "h3",
      classes
        ? `What moves the chance of ${quoted(positive ?? prediction)}`
        : "What moves the answer",
    ),
    html(
      "dl.bars",
      end("A typical row", base),
      steps.map(({ name, part }) => [
        html("dt", name),
        html("dd.measure", signedBar(part / longest), signed(part)),
      ]),
      end("This row", base + total(parts)),
    ),
  );
}

/** The largest steps by themselves, and the rest as one, so that they still add up. */
function largest(steps) {
  const ranked = steps.toSorted((a, b) => Math.abs(b.part) - Math.abs(a.part));
  if (ranked.length <= MOST_REASONS + 1) return ranked;
  const rest = ranked.splice(MOST_REASONS).map(({ part }) => part);
  return [...ranked, { name: count(rest.length, "other column"), part: total(rest) }];
}

const total = (parts) => parts.reduce((sum, part) => sum + part);
