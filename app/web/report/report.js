// All that the service tells about one version of a model: the decisions first, the detail after.

import { lossChart, scatterChart } from "../charts.js";
import { badge, card, html } from "../dom.js";
import { count, followConventionOf, number } from "../format.js";
import { columns } from "./columns.js";
import { confusion } from "./confusion.js";
import { cutOff } from "./cutoff.js";
import { effect } from "./effect.js";
import { wholeFile } from "./file.js";
import { errorByStep, forecast, scopeOf } from "./forecast.js";
import { standing } from "./standing.js";
import { oneRow } from "./trial.js";
import { verdict } from "./verdict.js";
import { warnings } from "./warnings.js";

/** `onPromoted` is to draw the version afresh, and `onDiscarded` what is left without it. */
export function report(model, onPromoted, onDiscarded = onPromoted) {
  followConventionOf(model);
  return html(
    "article.report.stack",
    heading(model),
    standing(model, onPromoted, onDiscarded),
    verdict(model),
    warnings(model.warnings.filter(({ code }) => code !== "not_promoted")),
    model.forecast ? forecastCards(model) : predictionCards(model),
    html("div.pair", quality(model), card("Loss curve", recipe(model), lossChart(model.curve))),
  );
}

function predictionCards(model) {
  const curve = effect(model);
  const trial = oneRow(model, curve.followRow);
  const file = wholeFile(model, curve.followFile);
  const applyCutOff = (threshold) => [trial, file].forEach((each) => each.setCutOff(threshold));
  return [
    model.metrics.thresholds && cutOff(model, applyCutOff),
    trial.element,
    html("div.pair", columns(model), curve.element),
    file.element,
  ];
}

function forecastCards(model) {
  return [
    forecast(model),
    html("div.pair", columns(model), model.metrics.by_step && errorByStep(model)),
    model.forecast.known.length > 0 && wholeFile(model, () => {}).element,
  ];
}

function heading({ model, version, live, target, rows, note, forecast: about }) {
  return html(
    "header",
    html(
      "h2.title",
      html("a", { href: `#models/${model}/${version}` }, model),
      badge(`version ${version}`),
      live ? badge("live", "good") : badge("not live"),
    ),
    html(
      "p.muted",
      about ? "Forecasts " : "Predicts ",
      html("strong", target ?? "y"),
      about ? ` ${scopeOf(about)}. ` : `, from ${count(rows, "row")}. `,
      note,
    ),
  );
}

function quality({ classes, metrics, sample }) {
  if (classes) return confusion(classes, metrics.confusion_matrix);
  const note = `${count(sample.length, "row")}. A perfect model would lie on the line.`;
  return card("Predicted against actual", note, scatterChart(sample));
}

function recipe({ preset, network: { members, hidden }, seconds }) {
  const layers = hidden.length ? `${hidden.join(" + ")} hidden units` : "no hidden layer";
  return `Preset ${preset}: ${count(members, "network")} with ${layers}, in ${number(seconds, 2)} s.`;
}
