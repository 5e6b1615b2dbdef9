// Bringing back a model that was exported.

import { call } from "../api.js";
import { ask, byId, fill, latestOnly } from "../dom.js";
import { nameFrom, stemOf } from "../files.js";
import { unless } from "../problems.js";

const dialog = byId("import-dialog");
const input = dialog.querySelector("input");
const nextLookup = latestOnly();
let news = null;

export const isModelFile = (file) => /\.moonfit$/i.test(file.name);

/** What became of the last import. It is told once. */
export function takeNews() {
  const told = news;
  news = null;
  return told;
}

/** Ask under which name to store the file, store it, and open it. */
export async function importModel(file) {
  // An export is called NAME-VERSION, to which a browser may have added " (1)".
  input.value = nameFrom(stemOf(file).replace(/(-\d+)?( ?\(\d+\))?$/, "")) || "imported";
  byId("import-title").textContent = `Import ${file.name}`;
  await showPlan();
  if (!(await ask(dialog))) return;
  const name = input.value;
  const query = { promote: (await destination(name)).goesLive };
  const { version, live } = await call("POST", `models/${name}/import`, { file, query });
  news = `${file.name} is now version ${version} of ${name}, and is ${live ? "live" : "not live"}.`;
  location.hash = `#models/${name}/${version}`;
}

/** A file must not change the answers that anyone gets, so it goes live only where none do. */
async function destination(name, signal) {
  const newest = (query) => call("GET", `models/${name}/versions`, { query, signal });
  const taken = await newest({ limit: 1 }).catch(unless("unknown_model"));
  if (!taken) return { goesLive: true, plan: `It will be a new model, ${name}, and go live.` };
  const joins = `${name} exists already, so this will be its next version.`;
  if (!taken.live) return { goesLive: true, plan: `${joins} None is live, so it will go live.` };
  const { versions } = await newest({ limit: 1, before: taken.live + 1 });
  return versions[0].damaged
    ? { goesLive: true, plan: `${joins} It will take over from the damaged version ${taken.live}.` }
    : { goesLive: false, plan: `${joins} Version ${taken.live} stays live.` };
}

async function showPlan() {
  const signal = nextLookup();
  fill(byId("import-plan"));
  if (input.validity.valid)
    fill(byId("import-plan"), (await destination(input.value, signal)).plan);
}

// If the service is away, the import itself will tell.
input.addEventListener("input", () => showPlan().catch(() => {}));
