// A whole file: its predictions to download, and a check of its rows.

import { call, request } from "../api.js";
import { card, checkbox, fill, html, latestOnly, offer, option } from "../dom.js";
import { download, dropZone, stemOf } from "../files.js";
import { importModel, isModelFile } from "../models/importing.js";
import { action, attempt, problemBox } from "../problems.js";
import { coverageFor } from "./answer.js";
import { drift, evaluation } from "./checks.js";
import { warnings } from "./warnings.js";

const WORKBOOK = {
  label: "Excel",
  ending: "xlsx",
  accept: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};
const CSV = { label: "CSV", ending: "csv", accept: "text/csv" };

/** `onFile` gets each file that the model can read, with the options to read it by. */
export function wholeFile(model, onFile) {
  const sheet = html("select");
  const lenient = checkbox("Let unreadable cells count as empty");
  const explained = checkbox("Add each column's part in the answer");
  const controls = html("div.stack");
  const saved = html("div.stack", { role: "status" });
  const [drifts, scores] = [html("div"), html("div")];
  const problem = problemBox();
  const nextCheck = latestOnly();
  const hint =
    "Get its predictions beside its own columns, and see whether the model still fits it";
  const zone = dropZone("Drop a table here, or choose a file", hint, (chosen) =>
    attempt(problem, () => (isModelFile(chosen) ? importModel : open)(chosen)),
  );
  let file, threshold;

  const reading = () => ({
    version: model.version,
    sheet: sheet.value,
    bad_cells: lenient.input.checked ? "gap" : null,
  });

  async function open(chosen) {
    file = null;
    zone.querySelector("strong").textContent = chosen.name;
    [controls, saved, drifts, scores, sheet].forEach((each) => fill(each));
    const { sheets, separator } = await call("POST", "columns", {
      file: chosen,
      signal: nextCheck(),
    });
    file = chosen;
    offer(
      sheet,
      option("", "Automatic"),
      sheets.map((name) => option(name)),
    );
    // A spreadsheet opens a CSV file properly only if it is parted as that spreadsheet expects.
    const [first, second] = [",", ";"].includes(separator) ? [CSV, WORKBOOK] : [WORKBOOK, CSV];
    fill(
      controls,
      sheets.length > 1 && html("div.fields", html("label", "Sheet", sheet)),
      html("div.ticks", explained.element, lenient.element),
      html(
        "div.actions",
        action(`Download predictions as ${first.label}`, problem, () => save(first), {
          class: "primary",
        }),
        action(`As ${second.label}`, problem, () => save(second)),
      ),
    );
    await check();
  }

  async function check() {
    [saved, drifts, scores].forEach((each) => fill(each));
    const body = { file, query: { ...reading(), threshold }, signal: nextCheck() };
    fill(drifts, await drift(model, body));
    onFile(file, reading());
    fill(scores, await evaluation(model, body));
  }

  async function save({ ending, accept }) {
    const query = {
      ...reading(),
      model: model.model,
      coverage: coverageFor(model),
      threshold,
      explain: explained.input.checked,
      keep: "*",
      spreadsheet: accept === CSV.accept,
    };
    fill(saved);
    const response = await request("POST", "predict", { file, query, accept });
    const cut = response.headers.get("Moonfit-Threshold");
    const suffix = cut ? `-cut-off-${Number((100 * cut).toPrecision(3))}` : "";
    const name = `${stemOf(file)}-predictions${suffix}.${ending}`;
    await download(response, name);
    const given = JSON.parse(response.headers.get("Moonfit-Warnings"));
    fill(saved, html("p.muted", `Downloaded ${name}.`), warnings(given));
  }

  function setCutOff(chosen) {
    threshold = chosen;
    if (file) attempt(problem, check);
  }

  for (const control of [sheet, lenient.input])
    control.addEventListener("change", () => attempt(problem, check));
  const element = card(
    "Score a file",
    null,
    zone,
    problem,
    controls,
    saved,
    html("div.pair.checks", drifts, scores),
  );
  return { element, setCutOff };
}
