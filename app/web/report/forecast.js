// A forecaster's series, each with its history, its backtest and its forecast.

import { call, request } from "../api.js";
import { seriesChart } from "../charts.js";
import { card, fill, html, latestOnly, offer, option } from "../dom.js";
import { download } from "../files.js";
import { count, number, quoted } from "../format.js";
import { action, attempt, problemBox } from "../problems.js";

const COVERAGE = 0.8; // of the band that the service draws

export function scopeOf({ horizon, step, series, last, count: many }) {
  const which = series.length
    ? `${number(many)} series by ${series.map(quoted).join(" and ")}`
    : "one series";
  return `for ${which}: ${count(horizon, "step")} (${step}) after ${last}`;
}

export function forecast({ model, version, target, forecast: about }) {
  const series = html("select", { onchange: update });
  const [figure, problem] = [html("div.stack"), problemBox()];
  const nextQuestion = latestOnly();

  async function draw() {
    const query = { version, index: series.value };
    const reply = await call("GET", `models/${model}/series`, { query, signal: nextQuestion() });
    offer(
      series,
      reply.series.map((names, at) => option(at, names.join(", "))),
    );
    const lines = [
      { label: "History", colour: "third", values: reply.actual },
      { label: "Backtest", colour: "second", values: reply.backtest },
      { label: "Forecast", colour: "first", values: reply.forecast },
    ];
    fill(figure, seriesChart(reply.times, target ?? "y", lines, reply));
  }

  function update() {
    attempt(problem, draw);
  }

  async function save() {
    const query = { model, version, coverage: COVERAGE };
    const response = await request("POST", "predict", { query, accept: "text/csv" });
    await download(response, `${model}-forecast.csv`);
  }

  update();
  const usual =
    about.known.length > 0 && `, with ${about.known.map(quoted).join(" and ")} as usual`;
  return card(
    "Forecast",
    `The band should hold ${100 * COVERAGE}% of the values to come${usual || ""}.`,
    html(
      "div.row.series",
      about.series.length > 0 && html("label", "Series", series),
      action("Download all as CSV", problem, save),
    ),
    problem,
    figure,
  );
}

export function errorByStep({ metrics: { by_step: steps } }) {
  const lines = [
    { label: "This model", colour: "first", values: steps.map(({ mae }) => mae) },
    { label: "Last season", colour: "third", values: steps.map(({ baseline }) => baseline.mae) },
  ];
  const ahead = steps.map(({ step }) => step);
  return card("Error by steps ahead", "In the backtest.", seriesChart(ahead, "MAE", lines));
}
