// The form's settings: what it offers for a table, and what it asks of the service.

import { byId, offer, option } from "../dom.js";

const form = byId("setup");
const fields = form.elements;
const COLUMN_FIELDS = ["time", "group", "weight", "exposure", "gaps_column", "known"];

/** The types that the user gave to columns, `ignored` among them. */
export const chosenTypes = new Map();

/** For a target that could be read in two ways, the values that the user took for missing. */
export const chosenGaps = new Map();

export function forgetColumns() {
  chosenGaps.clear();
  chosenTypes.clear();
  for (const name of ["target", "positive", ...COLUMN_FIELDS]) fields[name].value = "";
}

export function offerChoices({ columns, classes, sheet, sheets, looks_like_series }) {
  byId("forecast-fields").hidden = !looks_like_series && !fields.horizon.value;
  fields.step.disabled = fields.known.disabled = !fields.horizon.value;
  for (const name of ["target", ...COLUMN_FIELDS]) offerValues(fields[name], columns);
  offerValues(fields.positive, classes?.length === 2 ? classes.map(String) : []);
  fields.positive.parentElement.hidden = classes?.length !== 2;
  offerValues(fields.sheet, sheets);
  fields.sheet.value = sheet ?? "";
  fields.sheet.parentElement.hidden = sheets.length < 2;
}

/** A select keeps the options that the page itself gives it, such as "Automatic". */
function offerValues(select, values) {
  const own = [...select.querySelectorAll("[data-own]")];
  offer(
    select,
    own,
    values.map((value) => option(value)),
  );
}

/** All that bears on how the table is read. */
export function readingOptions() {
  const { gaps_column, gaps_values, ...plain } = valuesOf((field) =>
    field.closest("[data-reading]"),
  );
  const chosen = [...chosenTypes].filter(([name]) => name !== plain.target);
  const typed = chosen.filter(([, type]) => type !== "ignored");
  const values = gaps_values.split(";").map((value) => value.trim());
  const gaps = new Map(chosenGaps);
  if (gaps_column) gaps.set(gaps_column, values.filter(Boolean));
  return {
    ...plain,
    types: typed.length ? JSON.stringify(Object.fromEntries(typed)) : null,
    ignore: chosen.filter(([, type]) => type === "ignored").map(([name]) => name),
    gaps: gaps.size ? JSON.stringify(Object.fromEntries(gaps)) : null,
  };
}

export function trainingOptions() {
  return { ...valuesOf((field) => !field.closest("[data-reading]")), ...readingOptions() };
}

function valuesOf(isWanted) {
  const wanted = [...fields].filter((field) => field.name && isWanted(field));
  return Object.fromEntries(wanted.map((field) => [field.name, valueOf(field)]));
}

function valueOf({ name, value, multiple, selectedOptions }) {
  if (["step", "known"].includes(name) && !fields.horizon.value) return null;
  return multiple ? [...selectedOptions].map((each) => each.value) : value;
}
