// The report of the tab's last training, kept true to what has become of that version since.

import { call } from "../api.js";
import { byId, fill, html, latestOnly } from "../dom.js";
import { followConventionOf } from "../format.js";
import { Problem } from "../problems.js";
import { report } from "../report/report.js";

const ITEM = "moonfit-outcome";

const outcome = byId("outcome");
const nextLook = latestOnly();
let liveWhenDrawn;

export function showOutcome(trained) {
  const { model, version } = trained;
  sessionStorage.setItem(ITEM, JSON.stringify({ model, version }));
  draw(trained);
  outcome.focus({ preventScroll: true });
  if (!byId("table").hidden) outcome.scrollIntoView();
}

export function forgetOutcome() {
  nextLook();
  sessionStorage.removeItem(ITEM);
  liveWhenDrawn = undefined;
  fill(outcome);
}

export async function refreshOutcome() {
  const { model, version } = JSON.parse(sessionStorage.getItem(ITEM)) ?? {};
  if (!model) return;
  try {
    const now = await call("GET", `models/${model}`, { query: { version }, signal: nextLook() });
    followConventionOf(now);
    // Drawing again would empty the form and the file of someone who only looked away.
    if (now.live_version !== liveWhenDrawn) draw(now);
  } catch (error) {
    if (!(error instanceof Problem && [404, 409].includes(error.status))) throw error;
    forgetOutcome();
    const gone = `Version ${version} of ${model} has been deleted.`;
    fill(outcome, html("p.notice", error.status === 404 ? gone : error.message));
  }
}

function draw(version) {
  liveWhenDrawn = version.live_version;
  fill(outcome, report(version, refreshOutcome));
}

// Another tab may have changed it. If the service is away, the next look will tell.
addEventListener("focus", () => refreshOutcome().catch(() => {}));
