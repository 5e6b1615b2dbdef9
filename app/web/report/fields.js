// A form for one row. It leads with the columns that matter, and sends what was typed.

import { folded, html, option } from "../dom.js";
import { count, matches, typed } from "../format.js";
import { inputsOf } from "./columns.js";

const LEADING = 9;

export function rowForm(model, oninput) {
  const fields = inputsOf(model).map(fieldFor);
  const grid = (some) =>
    html(
      "div.fields",
      { oninput },
      some.map(({ label }) => label),
    );
  const others = fields.slice(LEADING);
  const search = html("input", {
    type: "search",
    placeholder: "Find a column",
    "aria-label": "Find a column",
    oninput() {
      for (const { name, label } of others) label.hidden = !matches(name, search.value);
    },
  });
  const rest =
    others.length > 0 &&
    folded(
      `${count(others.length, "more column")}, of less importance`,
      search,
      html("div.scroller", grid(others)),
    );
  return {
    element: html("div.stack.inputs", grid(fields.slice(0, LEADING)), rest),
    read: () => Object.fromEntries(fields.map(({ name, read }) => [name, read()])),
  };
}

function fieldFor(feature) {
  const { name, type, unit, example = null } = feature;
  const input = inputFor(feature);
  input.value = typed(example);
  const untouched = input.value;
  // Only the service knows whether 1.500 is one and a half, so typed text goes as it is.
  const read = () =>
    !input.value.trim() ? null : input.value === untouched ? example : input.value;
  const title = unit ? `${name} (${unit})` : name;
  return { name, read, label: html(`label.${type}`, html("span", title), input) };
}

function inputFor({ type, categories, distinct }) {
  if (type === "text") return html("textarea", { rows: 3, placeholder: "Type or paste a text" });
  if (type !== "category" || categories.length < distinct)
    return html("input", { autocomplete: "off", spellcheck: "false" });
  const inOrder = categories.toSorted(new Intl.Collator(undefined, { numeric: true }).compare);
  return html(
    "select",
    ["", ...inOrder].map((value) => option(value)),
  );
}
