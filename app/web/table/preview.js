// The first rows as the service read them, under each column's type.

import { byId, fill, html, option } from "../dom.js";
import { count, matches, number, quoted } from "../format.js";
import { worded } from "../wording.js";
import { chosenTypes } from "./settings.js";

const MOST_COLUMNS = 200;
const TYPES = {
  number: "Number",
  category: "Category",
  date: "Date",
  time: "Time of day",
  text: "Free text",
  ignored: "Leave out",
};
const SKIPS = {
  title: "above the header",
  blank: "empty",
  header: "the header again",
  units: "units",
  totals: "totals",
};

const grid = byId("grid");
const search = byId("find-column");
let shown = null;

/** `found` is null for a table that could not be read. */
export function showPreview(found, target) {
  shown = found && { ...found, target };
  search.parentElement.hidden = !found || found.columns.length <= 8;
  if (search.parentElement.hidden) search.value = "";
  fill(byId("layout"), found && layout(found));
  draw();
}

function draw() {
  if (!shown) return fill(grid);
  const { features, first_rows, target } = shown;
  const matching = features
    .map((feature, at) => ({ ...feature, at, isTarget: feature.name === target }))
    .filter(({ name }) => matches(name, search.value))
    .sort((a, b) => b.isTarget - a.isTarget);
  const columns = matching.slice(0, MOST_COLUMNS);
  const lines = first_rows.map((cells) =>
    html(
      "tr",
      columns.map((column) => cell(column, cells[column.at])),
    ),
  );
  const focused = grid.querySelector(":focus")?.ariaLabel;
  const more = matching.length - columns.length;
  fill(
    grid,
    columns.length
      ? html("table", html("thead", html("tr", columns.map(heading))), html("tbody", lines))
      : html("p.muted", `No column has ${quoted(search.value)} in its name.`),
    more > 0 && html("p.muted", `And ${count(more, "column")} more: find one by its name.`),
  );
  [...grid.querySelectorAll("select")].find(({ ariaLabel }) => ariaLabel === focused)?.focus();
}

const roleOf = ({ isTarget, type }) => (isTarget ? "target" : type);

function heading(column) {
  const { name, isTarget } = column;
  return html(
    `th.${roleOf(column)}`,
    { scope: "col" },
    html("strong", { title: name }, name),
    isTarget ? html("span.aim", "To predict") : typeChooser(column),
    html("small", remark(column)),
  );
}

function typeChooser({ name, type }) {
  const select = html(
    "select",
    { "aria-label": `Type of ${name}`, onchange: () => chosenTypes.set(name, select.value) },
    Object.entries(TYPES).map(([value, label]) => option(value, label)),
  );
  select.value = chosenTypes.get(name) ?? type;
  return select;
}

function remark({ reason, distinct, empty }) {
  if (reason) return worded(reason);
  return (
    distinct !== undefined && [count(distinct, "value"), empty > 0 && `, ${number(empty)} empty`]
  );
}

function cell(column, value) {
  const text = typeof value === "number" ? String(value).replace(".", shown.decimal ?? ".") : value;
  return html(`td.${roleOf(column)}`, { title: text }, String(text ?? ""));
}

function layout({ header, header_row, skipped_rows }) {
  const skips = Object.entries(SKIPS).map(([reason, why]) => {
    const rows = skipped_rows.filter((each) => each.reason === reason).map(({ row }) => row);
    const listed = rows.slice(0, 5).join(", ") + (rows.length > 5 ? " and more" : "");
    return rows.length > 0 && ` Skipped ${rows.length > 1 ? "rows" : "row"} ${listed}: ${why}.`;
  });
  return [
    "The first rows, as they were understood.",
    !header && " No row was taken for a header.",
    header_row > 1 && ` The header is row ${header_row}.`,
    skips,
  ];
}

search.addEventListener("input", draw);
