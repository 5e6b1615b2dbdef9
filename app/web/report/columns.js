// How each column was read, and how much the model leans on it.

import { bar } from "../charts.js";
import { card, html, row, table } from "../dom.js";
import { count, number, percent } from "../format.js";
import { worded } from "../wording.js";

const ranked = (features) =>
  features.toSorted((a, b) => (b.importance ?? -1) - (a.importance ?? -1));

/** The columns that the model uses, the most important first. */
export const inputsOf = ({ features }) => ranked(features).filter(({ type }) => type !== "ignored");

export function columns(model) {
  const top = inputsOf(model)[0].importance || 1;
  const rows = ranked(model.features).map(({ name, type, distinct, importance, reason }) =>
    type === "ignored"
      ? row(name, html("span.muted", "left out"), html("span.muted", worded(reason)))
      : row(
          name,
          html("span.muted", distinct ? `${type} (${number(distinct)})` : type),
          html("span.measure", bar(importance / top), percent(importance)),
        ),
  );
  const list = table(["Column", "Read as", "Importance"], rows);
  list.classList.add("columns");
  const beside = model.forecast ? ", beside each series' own history" : "";
  const note = `${count(rows.length, "column")}: how each was read, and how much the model leans on it${beside}.`;
  return card("Columns", note, list);
}
