// What one column does to the answer, as it goes through its values.

import { call } from "../api.js";
import { bar, curveChart } from "../charts.js";
import { card, fill, html, latestOnly, offer, option } from "../dom.js";
import { amount, count, number, percent, quoted } from "../format.js";
import { attempt, problemBox } from "../problems.js";
import { inputsOf } from "./columns.js";

const MOST_BARS = 12;

export function effect(model) {
  const sweepable = inputsOf(model).filter(({ type }) => type !== "text");
  const column = html(
    "select",
    sweepable.map(({ name }) => option(name)),
  );
  const sought = html(
    "select",
    model.classes?.map((label, at) => option(at, String(label))),
  );
  const source = html("select", option("row", "The row above"));
  const figure = html("div.stack.effect");
  const problem = problemBox();
  const nextQuestion = latestOnly();
  const bodies = {}; // the ways to send rows, by the value of `source`
  let lastAnswer;

  async function draw() {
    const body = bodies[source.value];
    if (!body || !sweepable.length) return;
    const query = { ...body.query, column: column.value, version: model.version };
    const signal = nextQuestion();
    try {
      const reply = await call("POST", `models/${model.model}/effects`, { ...body, query, signal });
      const whose = body.file
        ? `The average over ${count(reply.rows, "row")} of ${body.file.name}.`
        : "For the row above, with its other columns as they are.";
      fill(figure, picture(reply, sought.value), html("p.muted", whose));
    } catch (error) {
      if (!signal.aborted) fill(figure);
      if (error.code !== "no_profile") throw error;
      fill(figure, html("p.muted", error.message));
    }
  }

  const update = () => attempt(problem, draw);

  function followRow(X, answer) {
    const isOtherClass = model.classes && answer !== lastAnswer;
    if (isOtherClass) sought.value = model.classes.indexOf(answer);
    lastAnswer = answer;
    bodies.row = { json: { X } };
    if (source.value === "row" || isOtherClass) update();
  }

  function followFile(file, query) {
    bodies.file = { file, query };
    offer(source, source.firstChild, option("file", `All of ${file.name}`));
    if (source.value === "file") update();
  }

  const controls = html(
    "div.fields",
    { onchange: update },
    html("label", "Column", column),
    model.classes?.length > 2 && html("label", "Chance of", sought),
    html("label", "For", source),
  );
  const element =
    sweepable.length > 0 &&
    card(
      "A column's effect",
      "How the answer changes with one column alone.",
      controls,
      problem,
      figure,
    );
  return { element, followRow, followFile };
}

function picture({ column, type, values, mean, classes, positive, probabilities }, sought) {
  const heights = mean ?? probabilities.map((shares) => shares[sought]);
  const up = classes ? `Chance of ${quoted(positive ?? classes[sought])}` : "Answer";
  if (type !== "category") {
    const write = classes ? (tick) => `${number(100 * tick, 4)}%` : (tick) => number(tick, 6);
    return curveChart(values, heights, { across: column, up, write });
  }
  const commonest = values.slice(0, MOST_BARS).map((value, at) => ({ value, height: heights[at] }));
  const longest = Math.max(...commonest.map(({ height }) => Math.abs(height))) || 1;
  const bars = commonest
    .sort((a, b) => b.height - a.height)
    .map(({ value, height }) => [
      html("dt", String(value)),
      html("dd.measure", bar(Math.abs(height) / longest), (classes ? percent : amount)(height)),
    ]);
  const which = values.length > MOST_BARS && `, for the ${MOST_BARS} commonest values`;
  return [html("small", up, which), html("dl.bars", bars)];
}
