// Trying a model on one row, in a form.

import { call } from "../api.js";
import { card, fill, folded, html, latestOnly } from "../dom.js";
import { quoted } from "../format.js";
import { Problem, attempt, problemBox, unless } from "../problems.js";
import { coverageFor, reasons, upshot } from "./answer.js";
import { curlBox } from "./curl.js";
import { rowForm } from "./fields.js";
import { warnings } from "./warnings.js";

const KINDS = { not_a_number: "a number", not_a_date: "a date", not_a_time: "a time of day" };

/** `onRow` gets each row that the model has answered, and the answer. */
export function oneRow(model, onRow) {
  const form = rowForm(model, update);
  const answer = html("div", { role: "status" });
  const why = html("div.stack.why");
  const problem = problemBox();
  const curl = curlBox();
  const nextQuestion = latestOnly();
  let threshold;

  async function predict() {
    const signal = nextQuestion();
    const json = {
      model: model.model,
      version: model.version,
      coverage: coverageFor(model),
      threshold,
      X: form.read(),
    };
    // A program should follow the live version, rather than stay with today's.
    curl.show("predict", { ...json, version: model.live ? undefined : model.version });
    const ask = (explain) =>
      call("POST", "predict", { json: { ...json, explain, monitor: false }, signal });
    try {
      const reply =
        (await ask(true).catch(unless("no_profile", "too_much_to_explain"))) ?? (await ask(false));
      fill(answer, upshot(reply));
      fill(why, warnings(reply.warnings), reasons(reply, json.X));
      onRow(json.X, reply.predictions[0]);
    } catch (error) {
      if (!signal.aborted) [answer, why].forEach((each) => fill(each));
      throw aboutField(error, json.X);
    }
  }

  function update() {
    attempt(problem, predict);
  }

  function setCutOff(chosen) {
    threshold = chosen;
    update();
  }

  update();
  const element = card(
    "Try a prediction",
    "The answer follows as you type. Write values as your table does, or leave them empty.",
    html("div.trial", html("div.answer", answer, problem), form.element, why),
    folded("Ask the same from a program", curl.element),
  );
  return { element, setCutOff };
}

/** The service speaks of a table's rows and cells, and here there is a form. */
function aboutField(error, cells) {
  if (!(error instanceof Problem && error.column)) return error;
  const { column, code } = error;
  const needs = code === "invalid_exposure" ? "a number of 0 or more" : KINDS[code];
  const detail = `${quoted(column)} needs ${needs}, and ${quoted(cells[column] ?? "")} is not one.`;
  return needs ? new Problem({ detail }) : error;
}
