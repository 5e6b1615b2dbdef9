// Trying a model on one row, in a form.

import { call } from "../api.js";
import { card, fill, folded, html, latestOnly } from "../dom.js";
import { attempt, problemBox, unless } from "../problems.js";
import { coverageFor, reasons, upshot } from "./answer.js";
import { curlBox } from "./curl.js";
import { rowForm } from "./fields.js";
import { warnings } from "./warnings.js";

/** `onRow` gets each row that the model has answered. */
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
    const ask = (explain) => call("POST", "predict", { json: { ...json, explain }, signal });
    try {
      const reply =
        (await ask(true).catch(unless("no_profile", "too_much_to_explain"))) ?? (await ask(false));
      fill(answer, upshot(reply));
      fill(why, warnings(reply.warnings), reasons(reply));
      onRow(json.X);
    } catch (error) {
      if (!signal.aborted) [answer, why].forEach((each) => fill(each));
      throw error;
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
