// The view "Playground": small networks on points in a plane.

import { call } from "../api.js";
import { lossChart } from "../charts.js";
import { button, byId, fill, html, latestOnly } from "../dom.js";
import { number, percent } from "../format.js";
import { attempt, problemBox } from "../problems.js";
import { warnings } from "../report/warnings.js";
import { GRID, boundary } from "./boundary.js";
import { LESSONS } from "./lessons.js";
import { pointsOf } from "./shapes.js";

const ITEM = "moonfit-playground";

const form = byId("knobs");
const nextExperiment = latestOnly();

export function showPlayground() {
  if (byId("runs").hasChildNodes()) return;
  // The form forbids the browser to restore it, as that would come after the picture.
  writeSettings(JSON.parse(sessionStorage.getItem(ITEM)) ?? {});
  experiment();
}

function writeSettings(settings) {
  for (const [name, value] of Object.entries(settings)) {
    form.elements[name].value = Array.isArray(value) ? value.join(", ") : value;
  }
}

function readSettings() {
  const { shape, hidden, activation, batch_size, ...numbers } = Object.fromEntries(
    new FormData(form),
  );
  return {
    shape,
    activation,
    hidden: (hidden.match(/\d+/g) ?? []).map(Number),
    batch_size: Number(batch_size) || "full",
    ...Object.fromEntries(Object.entries(numbers).map(([name, text]) => [name, Number(text)])),
  };
}

function experiment() {
  if (!form.reportValidity()) return;
  const settings = readSettings();
  const layers = [2, ...settings.hidden, 1].join(" → ");
  show(null, [run({ caption: `Layers ${layers}` }, settings, nextExperiment())]);
}

function teach(lesson) {
  const { settings, cure, before, after } = lesson;
  writeSettings(settings);
  const signal = nextExperiment();
  show(lesson, [run(before, settings, signal), run(after, { ...settings, ...cure }, signal)]);
  byId("runs").scrollIntoView({ block: "nearest" });
}

function show(lesson, runs) {
  sessionStorage.setItem(ITEM, JSON.stringify(readSettings()));
  LESSONS.forEach((each, at) => (byId("lessons").children[at].ariaPressed = each === lesson));
  fill(byId("runs"), runs);
}

/** A card that fills in once the service has trained. It stores neither a model nor a job. */
function run({ caption, moral }, { shape, seed, ...network }, signal) {
  const points = pointsOf(shape);
  const status = html("p.muted", { role: "status" });
  const plane = html("div", boundary(points));
  const curve = html("div.stack", lossChart([], network.epochs));
  const remark = html("div.remark", moral && html("p.muted", moral));
  const problem = problemBox();
  const heading = html("header.row", html("h2", caption), status);
  const card = html("section.card.run", heading, plane, curve, remark, problem);

  async function train() {
    const json = { ...points, X_test: GRID, preset: "textbook", network, seed, store: false };
    card.ariaBusy = true;
    fill(status, "Training…");
    const result = await call("POST", "train", { json, signal }).finally(() => {
      card.ariaBusy = false;
      fill(status);
    });
    const { accuracy, log_loss } = result.metrics;
    fill(status, html("strong", percent(accuracy)), ` right, loss ${number(log_loss, 2)}`);
    fill(plane, boundary(points, result.probabilities));
    fill(curve, lossChart(result.curve, network.epochs));
    // The service's other warnings blame the table, and these tables are sound.
    if (!moral)
      fill(
        remark,
        warnings(result.warnings.filter(({ code }) => code.startsWith("learning_rate"))),
      );
  }

  attempt(problem, train);
  return card;
}

fill(
  byId("lessons"),
  LESSONS.map((lesson) => {
    const label = [html("strong", lesson.title), html("span.muted", lesson.summary)];
    return button(label, () => teach(lesson));
  }),
);
form.addEventListener("change", experiment);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  experiment();
});
