// Whether a model still fits a file: by how its rows look, and by its true answers if it has any.

import { call } from "../api.js";
import { html, row, table } from "../dom.js";
import { amount, atCutOff, count, number, percent, quoted } from "../format.js";
import { rowsOf } from "../metrics.js";
import { Problem } from "../problems.js";
import { scoreTable } from "./scores.js";
import { warnings } from "./warnings.js";

const finding = (label, tone, title, ...content) =>
  html("section.stack", { "aria-label": label }, html(`h3.${tone}`, title), content);

export async function drift({ model, positive }, body) {
  try {
    const reply = await call("POST", `models/${model}/drift`, body);
    const { flagged, rows, threshold } = reply;
    const tally = `${number(flagged)} of ${count(rows, "row")} are flagged as ${quoted(positive)}`;
    return [
      flagged !== null && html("p.flagged", tally, atCutOff(threshold), "."),
      driftFound(reply),
    ];
  } catch (error) {
    if (error.code !== "no_profile") throw error;
    return finding("Drift", "plain", "Not checked for drift", html("p.muted", error.message));
  }
}

function driftFound({ rows, drifted, columns, predictions, warnings: given }) {
  if (!drifted) {
    const note = `No column, and not the answers, differ from training by more than chance in ${count(rows, "row")}.`;
    return finding(
      "Drift",
      "good",
      "No drift: these rows look like the training rows",
      html("p.muted", note),
      warnings(given),
    );
  }
  const changed = columns
    .filter((column) => column.drifted)
    .sort((a, b) => b.importance - a.importance)
    .map((column) =>
      row(
        column.name,
        typical(column, column.training),
        typical(column, column.now),
        percent(column.importance),
      ),
    );
  const answers = predictions.drifted
    ? "The answers are spread differently too"
    : "The answers are spread as before";
  const note = changed.length
    ? `${answers}. If an important column has changed, check its unit, or train again on newer rows.`
    : "No column has changed by itself, but the answers are spread differently.";
  return finding(
    "Drift",
    "fair",
    "Drift: these rows differ from the training rows",
    changed.length > 0 && table(["Column", "Typical then", "Typical now", "Importance"], changed),
    html("p.muted", note),
    warnings(given),
  );
}

function typical({ type }, { typical: value, gaps }) {
  const unnamed = gaps === 1 ? "–" : "a new value";
  const written = typeof value === "number" ? amount(value) : (value ?? unnamed);
  const unit = type === "text" && value !== null && " characters";
  return html("span", written, unit, gaps > 0 && html("small", `${percent(gaps)} empty`));
}

export async function evaluation(model, body) {
  let reply;
  try {
    reply = await call("POST", `models/${model.model}/evaluate`, body);
  } catch (error) {
    if (!(error instanceof Problem) || error.status !== 422) throw error;
    const isAbsent = ["no_target", "unknown_column", "no_labels"].includes(error.code);
    const advice = `With the true answers in a column ${quoted(model.target ?? "y")}, you would see here how often the model is right.`;
    return finding(
      "Evaluation",
      "plain",
      "No scores for this file",
      html("p.muted", isAbsent ? advice : error.message),
    );
  }
  const sets = [
    [`This file${atCutOff(reply.metrics.threshold)}`, reply.metrics],
    [`In training, on ${rowsOf(model.metrics).brief}`, model.metrics],
  ];
  return finding(
    "Evaluation",
    "plain",
    `Scores on the ${count(reply.rows, "row")} that have a true answer`,
    scoreTable("", model, sets),
    html("p.muted", "Rows that the model learnt from make it look better than it is."),
  );
}
