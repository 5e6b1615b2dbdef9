// Whether the model is good, and the scores that say so.

import { folded, html } from "../dom.js";
import { amount, atCutOff, percent, quoted } from "../format.js";
import { metricsOf, rowsOf, score } from "../metrics.js";

const MOST_TILES = 4;
// Rules of thumb: the least AUC, or R², that earns each word.
const GRADES = [
  { title: "A strong model", tone: "good", auc: 0.9, r2: 0.8 },
  { title: "A useful model", tone: "good", auc: 0.7, r2: 0.4 },
];
const WEAK = { title: "A weak model, though better than guessing", tone: "fair" };

export function verdict(model) {
  const { title, tone } = grade(model);
  const tiles = metricsOf(model).map((metric) => tile(metric, model));
  return html(
    "section.card.stack.verdict",
    { "aria-label": "How good it is" },
    html("header", html(`h2.${tone}`, title), html("p", evidence(model), newcomers(model))),
    html("dl.tiles", tiles.slice(0, MOST_TILES)),
    tiles.length > MOST_TILES && folded("More scores", html("dl.tiles", tiles.slice(MOST_TILES))),
    html("p.muted", provenance(model)),
  );
}

function grade({ task, metrics, beats_baseline, warnings, forecast }) {
  if (warnings.some(({ code }) => code === "target_is_id"))
    return { title: "The column to predict is an id", tone: "bad" };
  if (forecast)
    return beats_baseline
      ? { title: "Better than repeating the last season", tone: "good" }
      : { title: "No better than repeating the last season", tone: "fair" };
  if (!beats_baseline) return { title: "No better than guessing", tone: "bad" };
  if (warnings.some(({ code }) => code === "target_leak"))
    return { title: "Perhaps too good to be true: see the warning below", tone: "fair" };
  if (metrics.measured_on === "training")
    return { title: "Not tested on new rows, so these scores flatter it", tone: "fair" };
  const key = task === "regression" ? "r2" : "auc";
  return GRADES.find((least) => metrics[key] >= least[key]) ?? WEAK;
}

function evidence({ classes, metrics, baseline, beats_baseline, forecast }) {
  const guess = forecast ? "Repeating the last season" : "Always guessing the mean";
  if (!classes)
    return `Its answers are off by ${amount(metrics.mae)} on average. ${guess} would be off by ${amount(baseline.mae)}.`;
  const right = `It is right for ${percent(metrics.accuracy)} of rows. ${guessing(classes, metrics, baseline)} would be right for ${percent(baseline.accuracy)}.`;
  const isShy = beats_baseline && metrics.thresholds && metrics.recall < 0.5;
  return isShy
    ? `${right} It misses most rows that are ${quoted(metrics.positive)}, unless you lower the cut-off below.`
    : right;
}

/** The baseline obeys the cut-off too, so of two classes it may guess the rarer. */
function guessing(classes, { positive }, { recall }) {
  if (classes.length !== 2) return "Always guessing the commonest class";
  if (recall === 1) return `Always guessing ${quoted(positive)}`;
  if (recall === 0) return `Always guessing ${quoted(classes.find((each) => each !== positive))}`;
  return "Guessing";
}

/** A model may know its own customers well, and new ones far less. */
function newcomers(model) {
  const scores = model.other_metrics.find(({ split }) => split === "group");
  if (!scores) return null;
  const [metric] = metricsOf(model);
  const [known, unknown] = [model.metrics, scores].map((each) => score(metric, each));
  return ` Where ${quoted(scores.split_column)} is new to it, its ${metric.label} is ${unknown} in place of ${known}.`;
}

function provenance({ metrics, other_metrics }) {
  const others = other_metrics
    .map(rowsOf)
    .map(({ brief, full }) => ` “On ${brief}” is for ${full}.`);
  return [`Measured on ${rowsOf(metrics).full}${atCutOff(metrics.threshold)}.`, others];
}

function tile(metric, { metrics, other_metrics, baseline, forecast }) {
  const beside = (label, scores) => html("dd.beside", html("span", label), score(metric, scores));
  return html(
    "div",
    html("dt", metric.label),
    html(
      "dd.figure",
      score(metric, metrics),
      other_metrics.length > 0 && html("small", `on ${rowsOf(metrics).brief}`),
    ),
    other_metrics.map((scores) => beside(`On ${rowsOf(scores).brief}`, scores)),
    beside(forecast ? "Last season" : "Guessing", baseline),
    html("dd.meaning", metric.meaning),
  );
}
