// Charts in SVG. Positions are percentages, so they follow their card's width while text keeps its size.

import { html, svg } from "./dom.js";
import { abbreviated, number } from "./format.js";

export function lossChart(curve, epochs = curve.at(-1)?.epoch ?? 1) {
  const series = [
    { key: "loss", label: "Training", colour: "first" },
    { key: "validation_loss", label: "Validation", colour: "second" },
  ].filter(({ key }) => typeof curve[0]?.[key] === "number");
  const losses = series.flatMap(({ key }) => curve.map((point) => point[key]));
  const x = scale(0, epochs, { whole: true });
  const y = scale(0, 1.05 * Math.max(0, ...losses));
  const lines = series.map(({ key, colour }) => {
    const points = curve.map((point) => [x.at(point.epoch), 100 - y.at(point[key])]);
    return line(points, colour);
  });
  const legend = series.map(({ label, colour }) => html(`span.legend.${colour}`, label));
  return chart({ x, y, across: "Epoch", up: "Loss", legend }, stretched(lines));
}

export function scatterChart(pairs) {
  const both = scale(...padded(pairs.flat()));
  const dots = pairs.map(([actual, predicted]) =>
    svg("circle.first", { cx: `${both.at(actual)}%`, cy: `${100 - both.at(predicted)}%`, r: 3.5 }),
  );
  const perfect = svg("line.ideal", { x1: 0, y1: "100%", x2: "100%", y2: 0 });
  return chart({ x: both, y: both, across: "Actual", up: "Predicted" }, perfect, dots);
}

/** `heights` over `values`, which are numbers, or else dates or times in order. */
export function curveChart(values, heights, { across, up, write }) {
  const x = scaleOf(values);
  const y = { ...scale(...padded(heights)), write };
  const points = values.map((value, at) => [x.at(value), 100 - y.at(heights[at])]);
  return chart({ x, y, across, up }, stretched(line(points, "first")));
}

/** Lines over shared `places`, which skip what they have no value for, and perhaps a band. */
export function seriesChart(places, up, lines, { low = [], high = [], fromZero } = {}) {
  const x = scaleOf(places);
  const known = [...lines.flatMap(({ values }) => values), ...low, ...high].filter(Number.isFinite);
  const y = fromZero ? scale(0, 1.05 * Math.max(...known)) : scale(...padded(known));
  const pointsOf = (values) =>
    values.flatMap((value, at) =>
      Number.isFinite(value) ? [[x.at(places[at]), 100 - y.at(value)]] : [],
    );
  const band = svg("polygon", {
    points: [...pointsOf(low), ...pointsOf(high).reverse()].join(" "),
  });
  const drawn = lines.map(({ values, colour }) => line(pointsOf(values), colour));
  const legend = lines.map(({ label, colour }) => html(`span.legend.${colour}`, label));
  return chart({ x, y, up, legend }, stretched([band, drawn.reverse()]));
}

/** A horizontal bar that is `share` of the full width. */
export function bar(share) {
  return html("span.bar", { "--share": share });
}

/** A bar from the middle: to the right for a `share` up to 1, to the left for one down to -1. */
export function signedBar(share) {
  return html(`span.bar.signed.${share < 0 ? "second" : "first"}`, { "--share": share });
}

// The last point is doubled, so that a line of one point still shows as a dot.
const line = (points, colour) =>
  svg(`polyline.${colour}${points.length === 1 ? ".dot" : ""}`, {
    points: [...points, ...points.slice(-1)].join(" "),
  });

const stretched = (lines) =>
  svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, lines);

function padded(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = (high - low) / 25 || Math.abs(high) / 25 || 1;
  return [low - margin, high + margin];
}

function chart({ x, y, across, up, legend }, ...marks) {
  const levels = y.ticks.map((tick) => {
    const height = `${100 - y.at(tick)}%`;
    return [
      svg("line.rule", { x1: 0, x2: "100%", y1: height, y2: height }),
      svg("text", { x: -8, y: height, dy: 4, "text-anchor": "end" }, y.write(tick)),
    ];
  });
  const steps = x.ticks.map((tick) =>
    svg("text", { x: `${x.at(tick)}%`, y: "100%", dy: 18, "text-anchor": "middle" }, x.write(tick)),
  );
  const widest = Math.max(...y.ticks.map((tick) => y.write(tick).length));
  return html(
    "figure.chart",
    { "--digits": widest },
    html("figcaption", html("span", up), legend),
    html(
      "div",
      svg(
        "svg",
        { role: "img", "aria-label": across ? `${up} against ${across}` : up },
        levels,
        svg("g.steps", steps),
        marks,
      ),
    ),
    html("span", across),
  );
}

function scaleOf(values) {
  if (values.some((value) => typeof value !== "number")) return scaleOfNames(values);
  return scale(values[0], values.at(-1), { whole: values.every(Number.isInteger) });
}

/** Maps `low` to 0 and `high` to 100, with a few round ticks between. */
function scale(low, high, { whole = false } = {}) {
  const span = high - low || 1;
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const round = [1, 2, 5, 10].map((factor) => factor * power).find((size) => span / size <= 5.5);
  const step = whole ? Math.max(1, round) : round;
  const first = Math.ceil(low / step);
  const length = Math.floor((low + span) / step + 1e-9) - first + 1;
  return {
    at: (value) => (100 * (value - low)) / span,
    ticks: Array.from({ length }, (_, at) => (first + at) * step),
    write: (tick) => (step >= 1e4 ? abbreviated(tick) : number(tick, 6)),
  };
}

/** Spaces names evenly, and marks one near each end. */
function scaleOfNames(names) {
  const last = names.length - 1;
  return {
    at: (name) => (100 * names.indexOf(name)) / (last || 1),
    ticks: [0.2, 0.8].map((share) => names[Math.round(share * last)]),
    write: (name) => name.replace("T", " "),
  };
}
