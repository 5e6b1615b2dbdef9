// One model: its versions, the report of one of them, and what can be done with each.

import { call, request } from "../api.js";
import { byId, card, fill, folded, html, row, table } from "../dom.js";
import { download } from "../files.js";
import { followConventionOf, moment } from "../format.js";
import { Problem, action } from "../problems.js";
import { report } from "../report/report.js";
import { confirmed, promoteButton } from "../report/standing.js";
import { worded } from "../wording.js";
import { monitor } from "./monitor.js";
import { versionTable } from "./versions.js";

const NEWEST_SHOWN = 5;
const CHECKED_AT_ONCE = 30;

const content = byId("models-content");
const problem = byId("models-problem");

export async function showModel(name, asked, signal) {
  if (!/^[a-z0-9_-]{1,64}$/.test(name))
    throw new Problem({ code: "unknown_model", detail: `There is no model '${name}'.` });
  if (asked && !/^[1-9]\d{0,8}$/.test(asked))
    throw new Problem({ code: "unknown_version", detail: `'${name}' has no version '${asked}'.` });
  const path = `models/${name}`;
  // While the view is open no row leaves it unasked, so nothing moves under a finger.
  const listed = new Set();
  let [wanted, limit] = [Number(asked) || null, CHECKED_AT_ONCE];
  let inUse;

  async function refresh() {
    const { versions, live, next } = await call("GET", `${path}/versions`, {
      query: { limit },
      signal,
    });
    wanted ??= live ?? versions[0].version;
    const shown = await call("GET", path, { query: { version: wanted }, signal }).catch((error) => {
      if (![404, 409].includes(error.status)) throw error;
      return error;
    });
    // Asked for last: the card keeps its failures to itself, and a refusal must end the view.
    inUse ??= await monitor(name, signal);
    signal.throwIfAborted();
    versions.forEach(({ version, live, damaged }, at) => {
      const isNotable = at < NEWEST_SHOWN || live || damaged || version === wanted;
      if (isNotable || limit > CHECKED_AT_ONCE) listed.add(version);
    });
    const rows = versions.filter(({ version }) => listed.has(version));
    const hasOlder = rows.length < versions.length || Boolean(next && limit < 1000);
    followConventionOf(shown);
    fill(
      content,
      html(
        "header.row",
        html("h1", html("a", { href: "#models" }, "Models"), " / ", name),
        action("Delete model", problem, removeModel, { class: "danger" }),
      ),
      inUse,
      card(
        "Versions",
        "Programs that name no version get the live one. Each score comes from that version's own table.",
        versionTable(name, rows, wanted, shown.history ?? [], actions),
        hasOlder && html("div.small", action("Show older versions", problem, showOlder)),
        shown.history?.length > 0 && historyOf(shown),
      ),
      shown instanceof Error
        ? html("p.notice.problem", shown.message)
        : report(shown, refresh, showLive),
    );
  }

  function showOlder() {
    limit = Math.min(1000, 2 * limit);
    return refresh();
  }

  function actions({ version, live, damaged }) {
    const save = (format) => async () => {
      const response = await request("GET", `${path}/export`, { query: { format, version } });
      await download(response, `${name}-${version}.${format}`);
    };
    return html(
      "div.actions.small",
      !damaged && [
        promoteButton({ model: name, version, live }, problem, refresh),
        action("Export", problem, save("moonfit")),
        action("ONNX", problem, save("onnx")),
      ],
      action("Delete", problem, () => removeVersion(version), { class: "danger", disabled: live }),
    );
  }

  async function removeVersion(version) {
    if (!(await confirmed(`Delete version ${version} of ${name}?`))) return;
    try {
      // This tab may be behind the times, so the service is to refuse the live or last version.
      await request("DELETE", path, { query: { version } });
      if (version === wanted) forgetWanted();
    } finally {
      await refresh();
    }
  }

  function forgetWanted() {
    wanted = null;
    history.replaceState(null, "", `#${path}`);
  }

  function showLive() {
    forgetWanted();
    return refresh();
  }

  async function removeModel() {
    if (!(await confirmed(`Delete ${name} and all its versions?`))) return;
    await request("DELETE", path);
    location.replace("#models");
  }

  await refresh();
  if (asked) content.lastChild.scrollIntoView();
}

function historyOf({ history }) {
  const rows = history
    .toReversed()
    .map(({ version, time, why }) => row(moment(time), `Version ${version}`, worded(why)));
  return folded("What went live, and when", table(["When", "Went live", "Why"], rows));
}
