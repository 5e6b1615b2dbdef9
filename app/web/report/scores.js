// Several sets of scores, side by side.

import { row, table } from "../dom.js";
import { metricsOf, score } from "../metrics.js";

const MOST_METRICS = 4;

/** `sets` are `[label, scores]`. */
export function scoreTable(title, model, sets) {
  const metrics = metricsOf(model).slice(0, MOST_METRICS);
  const rows = sets.map(([label, scores]) =>
    row(
      label,
      metrics.map((metric) => score(metric, scores)),
    ),
  );
  const grid = table([title, ...metrics.map(({ label }) => label)], rows);
  grid.classList.add("scores");
  return grid;
}
