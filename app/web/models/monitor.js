// A model in production: its use, its verdict, and its scores on the outcomes so far.

import { call } from "../api.js";
import { seriesChart } from "../charts.js";
import { badge, card, fill, folded, html, latestOnly, offer, option } from "../dom.js";
import { dropZone } from "../files.js";
import { count, moment, number, percent, quoted } from "../format.js";
import { metricsOf } from "../metrics.js";
import { action, attempt, problemBox } from "../problems.js";
import { warnings } from "../report/warnings.js";

const TONES = { healthy: "good", drifted: "fair", decayed: "bad", unused: "plain" };
const MOST_WARNINGS = 3;

export function health({ verdict, last_used }) {
  const when = last_used && html("small", `last used ${moment(last_used)}`);
  return html("span.health", badge(verdict, TONES[verdict]), when);
}

/** It is returned drawn, so that nothing below it moves. */
export async function monitor(name, leaving) {
  const by = html(
    "select",
    { "aria-label": "Period", onchange: update },
    ["day", "week", "month"].map((each) => option(each, `By ${each}`)),
  );
  const [state, body, problem] = [html("div"), html("div.stack"), problemBox()];
  const nextLook = latestOnly();

  async function draw() {
    const signal = AbortSignal.any([leaving, nextLook()]);
    const reply = await call("GET", `models/${name}/monitor`, { query: { by: by.value }, signal });
    by.hidden = !reply.periods.length;
    fill(state, health(reply));
    fill(body, findings(reply), reply.periods.length > 0 && charts(reply));
  }

  function update() {
    return attempt(problem, draw);
  }

  await update();
  const drop = folded("Add outcomes", outcomes(name, draw));
  return card("In production", null, html("div.row", state, by), problem, body, drop);
}

function findings({ reasons, dropped, periods }) {
  const latest = periods.at(-1);
  const raised = latest?.warnings
    .toSorted((a, b) => b.count - a.count)
    .slice(0, MOST_WARNINGS)
    .map(({ code, column, count: rows }) =>
      [code.replaceAll("_", " "), column && `of ${quoted(column)}`, `in ${count(rows, "row")}`]
        .filter(Boolean)
        .join(" "),
    );
  return [
    reasons.map((reason) => html("p", reason)),
    raised?.length > 0 && html("p.muted", `Warnings since ${latest.start}: ${raised.join("; ")}.`),
    dropped > 0 && html("p.muted", `The store could not log ${count(dropped, "prediction")}.`),
  ];
}

function charts({ periods, promised }) {
  const starts = periods.map(({ start }) => start);
  const line = (label, colour, of) => ({ label, colour, values: periods.map(of) });
  const use = seriesChart(
    starts,
    "Rows",
    [
      line("Predicted", "first", ({ rows }) => rows),
      line("With an outcome", "second", ({ outcomes }) => outcomes),
    ],
    { fromZero: true },
  );
  const total = (key) => periods.reduce((sum, period) => sum + period[key], 0);
  if (!total("outcomes")) return use;
  const task = "rmse" in promised ? "regression" : "classification";
  const { key, label } = metricsOf({ task, metrics: promised }).find(({ key }) =>
    ["mae", "log_loss"].includes(key),
  );
  const loss = seriesChart(starts, `${label}: lower is better`, [
    line("Real", "first", ({ metrics }) => metrics?.[key]),
    line("In training", "second", () => promised[key]),
    line("Guessing", "third", ({ baseline }) => baseline?.[key]),
  ]);
  const share = percent(Math.min(1, total("outcomes") / total("rows")));
  return [html("div.pair", use, loss), html("p.muted", `${share} of rows have an outcome.`)];
}

function outcomes(name, onAdded) {
  const id = html("select");
  const [controls, result] = [html("div.fields"), html("div.stack", { role: "status" })];
  const problem = problemBox();

  async function open(file) {
    [controls, result].forEach((each) => fill(each));
    const { columns } = await call("POST", "columns", { file });
    offer(
      id,
      columns.map((column) => option(column)),
    );
    const add = action(`Add ${file.name}`, problem, () => send(file), { class: "primary" });
    fill(controls, html("label", "Column of ids", id), add);
  }

  async function send(file) {
    const reply = await call("POST", `models/${name}/outcomes`, { file, query: { id: id.value } });
    const told = `${number(reply.matched)} matched a logged prediction, and ${number(reply.unmatched)} did not.`;
    fill(result, html("p", told), warnings(reply.warnings));
    await onAdded();
  }

  const hint = "The ids that programs sent with their predictions, and the true answers";
  const zone = dropZone("Drop a table of outcomes", hint, (file) =>
    attempt(problem, () => open(file)),
  );
  return html("div.stack", zone, controls, problem, result);
}
