// Several sets of scores, side by side.

import { html, row, table } from "../dom.js";
import { metricsOf, score } from "../metrics.js";

const MOST_METRICS = 4;

/** `sets` are `[label, scores]`. Mark the best only of scores that come from the same rows. */
export function scoreTable(title, model, sets, { markBest = false } = {}) {
  const metrics = metricsOf(model).slice(0, MOST_METRICS);
  const rows = sets.map(([label, scores]) => {
    const others = sets.map(([, each]) => each).filter((each) => each !== scores);
    const cell = (metric) => {
      const isBest = markBest && others.every((other) => beats(scores, other, metric));
      return html(isBest ? "mark" : "span", score(metric, scores));
    };
    return row(label, metrics.map(cell));
  });
  const grid = table([title, ...metrics.map(({ label }) => label)], rows);
  grid.classList.add("scores");
  return grid;
}

function beats(one, other, metric) {
  const lead = (one[metric.key] ?? NaN) - (other[metric.key] ?? NaN);
  return (
    score(metric, one) !== score(metric, other) && (metric.lowerIsBetter ? lead < 0 : lead > 0)
  );
}
