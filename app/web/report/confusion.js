// Which classes are taken for which.

import { card, html, row, table, wrapping } from "../dom.js";
import { number } from "../format.js";

const MOST_CLASSES = 12; // a larger matrix is too fine to read
const MOST_LETTERS_ACROSS = 36;
const MOST_MISTAKES = 10;

export function confusion(classes, counts) {
  const names = classes.map(String);
  return names.length > MOST_CLASSES ? mistakes(names, counts) : matrix(names, counts);
}

function matrix(names, counts) {
  const rows = counts.map((line, actual) => {
    const total = line.reduce((sum, each) => sum + each) || 1;
    const cells = line.map((each, predicted) => {
      const kind = !each ? "none" : predicted === actual ? "right" : "wrong";
      return html(`td.${kind}`, { "--share": each / total }, number(each));
    });
    return html("tr", html("th", { scope: "row", title: names[actual] }, names[actual]), cells);
  });
  const grid = table(["", ...names], rows);
  grid.classList.add("matrix");
  grid.classList.toggle("crowded", names.join("").length > MOST_LETTERS_ACROSS);
  return card("Confusion matrix", "Actual classes run down, predicted ones across.", grid);
}

function mistakes(names, counts) {
  const name = (at) => html("span", wrapping(names[at]));
  const commonest = counts
    .flatMap((line, actual) => line.map((rows, predicted) => ({ actual, predicted, rows })))
    .filter(({ actual, predicted, rows }) => rows && actual !== predicted)
    .sort((a, b) => b.rows - a.rows)
    .slice(0, MOST_MISTAKES)
    .map(({ actual, predicted, rows }) => row(name(actual), name(predicted), number(rows)));
  const list = commonest.length
    ? table(["Actual", "Predicted", "Rows"], commonest)
    : html("p", "None.");
  return card("Commonest mistakes", `Among ${number(names.length)} classes.`, list);
}
