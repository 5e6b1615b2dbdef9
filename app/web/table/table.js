// The view "Your table": from a file, by way of a look at it, to a training.

import { addressOf, call } from "../api.js";
import { button, byId, fill, html, latestOnly } from "../dom.js";
import { dropZone, nameFrom, stemOf } from "../files.js";
import { count, quoted } from "../format.js";
import { importModel, isModelFile } from "../models/importing.js";
import { Problem, attempt } from "../problems.js";
import { scopeOf } from "../report/forecast.js";
import { warnings } from "../report/warnings.js";
import { forgetOutcome, refreshOutcome } from "./outcome.js";
import { showPreview } from "./preview.js";
import {
  chosenGaps,
  forgetColumns,
  offerChoices,
  readingOptions,
  trainingOptions,
} from "./settings.js";
import { forgetTraining, train } from "./training.js";

const FORMATS = "CSV, TSV, Excel, Parquet or JSON, or a model that you exported";

const form = byId("setup");
const fields = form.elements;
const zone = dropZone("Drop a table here, or choose a file", FORMATS, take);
const nextReading = latestOnly();
const nextLookup = latestOnly();
let file = null;

export function showTable() {
  // If a key is needed, better to learn it now than after a long upload.
  attempt(byId("access-problem"), async () => {
    await call("GET", "models", { query: { limit: 1 } });
    await Promise.all([refreshOutcome(), noteName()]);
  });
}

function take(chosen) {
  return attempt(byId("table-problem"), () => (isModelFile(chosen) ? importModel : open)(chosen));
}

async function open(chosen, target) {
  file = chosen;
  form.reset();
  fill(fields.sheet);
  forgetOutcome();
  forgetTraining();
  byId("work").hidden = true;
  fields.model.value = nameFrom(stemOf(file));
  const namesake = await noteName();
  await readAfresh([target, namesake?.target], () => fields.target.focus());
}

/** Learn the columns, and choose the first of `wishes` among them, or the service's guess. */
async function readAfresh(wishes, onShown) {
  forgetColumns();
  const { columns, likely_target } = await read();
  const target = [...wishes, likely_target].find((name) => columns.includes(name));
  fields.target.value = target ?? "";
  onShown?.();
  if (target) await read();
}

/** Show the table as the service would read it with the form's settings. */
async function read() {
  const signal = nextReading();
  describeFile("Reading…");
  byId("preview").ariaBusy = true;
  try {
    const found = await call("POST", "columns", { file, query: readingOptions(), signal });
    const size = `${count(found.rows, "row")}, ${count(found.columns.length, "column")}`;
    describeFile(`${size} · drop or choose another file`);
    show(found);
    return found;
  } catch (error) {
    if (signal.aborted) throw error;
    describeFile("Not read · drop or choose another file");
    show(null);
    throw error;
  } finally {
    if (!signal.aborted) byId("preview").ariaBusy = false;
  }
}

function show(found) {
  form.hidden = !found;
  showPreview(found, fields.target.value);
  if (!found) return;
  byId("work").hidden = false;
  offerChoices(found);
  fill(byId("setup-problem"), found.problem && explained(found.problem));
  fill(byId("setup-warnings"), warnings(found.warnings));
  fill(byId("plan"), found.target && plan(found));
}

function plan({ target, classes, forecast }) {
  if (forecast) return `The model will forecast ${quoted(target)} ${scopeOf(forecast)}.`;
  const answers = classes ? `one of ${count(classes.length, "class", "classes")}` : "a number";
  return `The model will answer with ${answers} for ${quoted(target)}.`;
}

/** A target with a pile at a marker such as -999 can be read in two ways, so offer both. */
function explained(problem) {
  if (problem.code !== "ambiguous_target") return new Problem(problem).message;
  const { column, choices } = problem;
  const [missing, real] = choices.map(({ gaps }) => gaps[column]);
  const markers = missing.filter((value) => !real.includes(value)).join(" and ");
  const choose = (values) => () => {
    chosenGaps.set(column, values);
    attempt(byId("table-problem"), read);
  };
  return [
    html("span", `${quoted(column)} is often ${markers}, far from its other values.`),
    button("It means missing: leave those rows out", choose(missing)),
    button("It is real", choose(real)),
  ];
}

function describeFile(hint) {
  zone.querySelector("strong").textContent = file.name;
  zone.querySelector("span").textContent = hint;
}

/** Training under a name that is taken may replace what its callers get, so say so beforehand. */
async function noteName() {
  const signal = nextLookup();
  const { value, validity } = fields.model;
  const lookup = value && validity.valid && call("GET", `models/${value}`, { signal });
  const taken = await Promise.resolve(lookup).catch(() => null);
  const note = `${value} exists already, so training adds a version to it.`;
  if (!signal.aborted) fill(byId("name-note"), Boolean(taken) && note);
  return taken;
}

async function loadSample() {
  const response = await fetch(addressOf("static/penguins.csv"));
  await open(new File([await response.blob()], "penguins.csv"), "species");
}

function reconsider({ target: control }) {
  if (!control.closest("[data-reading]")) return;
  if (!control.reportValidity()) return;
  const isLayout = control === fields.sheet || control === fields.header;
  if (control === fields.target || control === fields.task) fields.positive.value = "";
  attempt(byId("table-problem"), () => (isLayout ? readAfresh([fields.target.value]) : read()));
}

byId("file-slot").replaceWith(zone);
byId("sample").addEventListener("click", () => attempt(byId("table-problem"), loadSample));
byId("work").addEventListener("change", reconsider);
fields.model.addEventListener("input", noteName);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  train(file, trainingOptions()).then(noteName);
});
