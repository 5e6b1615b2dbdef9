// A model's versions in a table.

import { badge, html, row, table } from "../dom.js";
import { count, moment } from "../format.js";
import { metricsOf, rowsOf, score } from "../metrics.js";
import { worded } from "../wording.js";

/** None is marked best: two scores compare only if they come from the same rows. */
export function versionTable(name, versions, shown, history, actionsFor) {
  const wentLive = new Set(history.map(({ version }) => version));
  const rows = versions.map((each) =>
    row(
      title(name, each, shown),
      purpose(each),
      headline(each),
      remarks(each, each.live || wentLive.has(each.version)),
      actionsFor(each),
    ),
  );
  return html("div.versions", table(["Version", "Predicts", "Score", "", ""], rows));
}

function title(name, { version, created, damaged }, shown) {
  const link = { href: `#models/${name}/${version}`, "aria-current": version === shown };
  return html(
    "span",
    html("a.name", link, `Version ${version}`),
    damaged && badge("damaged", "bad"),
    html("small", moment(created)),
  );
}

export function purpose({ target, task, rows }) {
  const answers = task === "regression" ? "a number" : "a class";
  return html("span", target ?? "y", html("small", `${answers}, from ${count(rows, "row")}`));
}

export function headline(version) {
  const [metric] = metricsOf(version);
  return html(
    "span",
    `${metric.label} ${score(metric, version.metrics)}`,
    html("small", `on ${rowsOf(version.metrics).brief}`),
  );
}

function remarks(version, wentLive) {
  const { damaged, held_back, comparison, note } = version;
  if (damaged) return html("small.bad", "Its file is damaged or missing.");
  const [metric] = metricsOf(version);
  const rivalry = ({ rows, live, new: own }) =>
    `${score(metric, own)} against ${score(metric, live)} for the version then live, on the same ${count(rows, "row")}.`;
  const remark =
    held_back && !wentLive ? `Held back. ${worded(held_back)}` : comparison && rivalry(comparison);
  return html("span", note, remark && html("small", remark));
}
