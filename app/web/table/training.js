// The training under way. Its bar shows in every view, and outlasts a reload or a lost connection.

import { call } from "../api.js";
import { lossChart } from "../charts.js";
import { byId, fill } from "../dom.js";
import { Problem, attempt } from "../problems.js";
import { forgetOutcome, showOutcome } from "./outcome.js";

const ITEM = "moonfit-job";
const POLL_MILLISECONDS = 120;
const RETRY_MILLISECONDS = 700;
const GRACE_MILLISECONDS = 3000;
const STAGES = {
  uploading: "Uploading",
  queued: "Waiting for its turn",
  running: "Training",
  unreachable: "The service does not answer. Still trying",
};

const bar = byId("job");
const problem = byId("job-problem");
let cancelling;

export function train(file, options) {
  forgetTraining();
  forgetOutcome();
  const query = { ...options, wait: false };
  return attend(async (signal) => {
    showProgress({ status: "uploading", curve: [] });
    byId("live").scrollIntoView({ block: "center" });
    // A table that has arrived may start a job, which only its id can cancel. So wait a little.
    const upload = new AbortController();
    signal.addEventListener("abort", () => setTimeout(() => upload.abort(), GRACE_MILLISECONDS));
    const { id } = await call("POST", "train", { file, query, signal: upload.signal });
    sessionStorage.setItem(ITEM, id);
  });
}

/** Put away the news of a training that has ended. */
export function forgetTraining() {
  sessionStorage.removeItem(ITEM);
  bar.hidden = true;
}

/** See the tab's job through to its end, after a `start` if it has none yet. */
async function attend(start) {
  await attempt(problem, async () => {
    const { signal } = (cancelling = new AbortController());
    setState("busy");
    try {
      if (!sessionStorage.getItem(ITEM)) await start(signal);
      finish(await follow(sessionStorage.getItem(ITEM), signal));
    } catch (error) {
      setState("failed");
      throw error.name === "AbortError" ? cancelled() : error;
    }
  });
}

/** The job as it ended. Aborting `signal` cancels it. */
async function follow(id, signal) {
  for (let job = { curve: [] }; ;) {
    job = await call(signal.aborted ? "DELETE" : "GET", `jobs/${id}`).catch((error) => {
      if (!error.isPassing) throw error;
      return { ...job, status: "unreachable" };
    });
    if (!STAGES[job.status]) return job;
    showProgress(job);
    const pause = job.status === "unreachable" ? RETRY_MILLISECONDS : POLL_MILLISECONDS;
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

function finish({ model, result, error }) {
  // The job has ended for good, so its error carries no status that would offer another try.
  if (!result) throw error ? new Problem({ ...error, status: undefined }) : cancelled();
  sessionStorage.removeItem(ITEM);
  fill(byId("job-ready"), `${model} is ready: see its report`);
  setState("ready");
  bar.hidden = !byId("table").hidden;
  showOutcome(result);
}

const cancelled = () => new Problem({ detail: "The training was cancelled." });

function setState(state) {
  const isBusy = state === "busy";
  bar.hidden = false;
  bar.dataset.state = state;
  byId("live").hidden = !isBusy;
  byId("work").inert = byId("source").inert = isBusy;
  if (!byId("table").hidden) byId(isBusy ? "cancel" : "dismiss").focus({ preventScroll: true });
}

function showProgress({ model, status, progress, curve }) {
  const stage = STAGES[status] + (status === "running" ? ` ${model}` : "");
  if (byId("stage").textContent !== stage) byId("stage").textContent = stage;
  const meter = bar.querySelector("progress");
  if (progress) meter.value = progress;
  else meter.removeAttribute("value");
  fill(byId("live-curve"), lossChart(curve));
}

byId("cancel").addEventListener("click", () => {
  byId("stage").textContent = "Cancelling";
  cancelling.abort();
});
byId("work").addEventListener("input", () => bar.dataset.state === "failed" && forgetTraining());
byId("dismiss").addEventListener("click", forgetTraining);
addEventListener("hashchange", () => bar.dataset.state === "ready" && forgetTraining());
if (sessionStorage.getItem(ITEM)) attend();
