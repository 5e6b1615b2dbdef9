// The answer for one row, and the reasons for it.

import { bar, signedBar } from "../charts.js";
import { html, wrapping } from "../dom.js";
import { amount, count, cutOffAt, fixed, number, percent, quoted, typed } from "../format.js";

const COVERAGE = 0.9;
const MOST_CLASSES = 3;
const MOST_REASONS = 6;

export const coverageFor = ({ classes }) => (classes ? undefined : COVERAGE);

export function upshot(reply) {
  const { classes, probabilities, intervals, positive, threshold } = reply;
  const [prediction] = reply.predictions;
  if (!classes) {
    const [low, high] = intervals[0].map(amount);
    const range = html("p.muted", `${100 * COVERAGE}% likely to be from ${low} to ${high}`);
    return html("div.odds", html("p.figure", amount(prediction)), range);
  }
  const likeliest = classes
    .map((label, at) => ({ label: String(label), share: probabilities[0][at] }))
    .sort((a, b) => b.share - a.share)
    .slice(0, MOST_CLASSES)
    .map(({ label, share }) => [
      html("dt", wrapping(label)),
      html("dd.measure", bar(share), percent(share)),
    ]);
  const rule =
    threshold !== undefined &&
    html(
      "small",
      `It is ${quoted(positive)} from a chance of ${cutOffAt(threshold)}, the cut-off.`,
    );
  return html(
    "div.odds",
    html("p.figure", wrapping(String(prediction))),
    html("dl.bars", likeliest),
    rule,
  );
}

/** `cells` are the row's, by column. */
export function reasons({ explanations, classes, positive, predictions: [prediction] }, cells) {
  if (!explanations)
    return html("p.muted", "This version gives no reasons. Train it again to see them.");
  const {
    columns,
    base: [base],
    contributions: [parts],
    words: [words] = [{}],
  } = explanations;
  const named = (name) =>
    Object.hasOwn(words, name) ? name : `${name} ${typed(cells[name] ?? "(empty)")}`;
  const steps = largest(columns.map((name, at) => ({ name: named(name), part: parts[at] })));
  const longest = Math.max(...steps.map(({ part }) => Math.abs(part))) || 1;
  const points = (part) => `${fixed(100 * part, 1)} points`;
  const [level, change] = classes ? [percent, points] : [amount, number];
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
    Object.entries(words).map(
      ([name, moves]) => moves.length > 0 && marked(cells[name], moves, signed),
    ),
  );
}

/** A text, with a mark on each word that moved the answer. */
function marked(text, moves, signed) {
  const strongest = Math.abs(moves[0].contribution);
  const strong = moves.filter(({ contribution }) => Math.abs(contribution) > strongest / 10);
  const byWord = new Map(strong.map(({ word, contribution }) => [word, contribution]));
  // Not within a longer word, in the scripts that part their words.
  const letter = "[\\p{Cased}\\p{Number}]";
  const whole = (word) =>
    new RegExp(letter, "u").test(word)
      ? `(?<!${letter})${RegExp.escape(word)}(?!${letter})`
      : RegExp.escape(word);
  const pattern = new RegExp(`(${[...byWord.keys()].map(whole).join("|") || "(?!)"})`, "u");
  const mark = (word, move) =>
    html(`mark.${move < 0 ? "second" : "first"}`, { title: signed(move) }, word);
  const pieces = String(text).split(pattern);
  return html(
    "p.marked",
    pieces.map((piece, at) => (at % 2 ? mark(piece, byWord.get(piece)) : piece)),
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
