// The view "Models": the list of them, or the one that the address names.

import { call } from "../api.js";
import { badge, byId, fill, html, latestOnly, row, table } from "../dom.js";
import { dropZone } from "../files.js";
import { moment } from "../format.js";
import { action, attempt } from "../problems.js";
import { importModel, isModelFile, takeNews } from "./importing.js";
import { showModel } from "./model.js";
import { health } from "./monitor.js";
import { headline, purpose } from "./versions.js";

const content = byId("models-content");
const problem = byId("models-problem");
const nextVisit = latestOnly();

export function showModels(name, version) {
  const signal = nextVisit();
  fill(content);
  fill(byId("models-news"), takeNews());
  attempt(problem, () => (name ? showModel(name, version, signal) : showList(signal)));
}

async function showList(signal, earlier = [], after = "") {
  const page = await call("GET", "models", { query: { after }, signal });
  const models = [...earlier, ...page.models];
  const headings = ["Model", "Predicts", "Score", "In use", "Version"];
  const empty = html(
    "div.card.stack.empty",
    html("h2", "No models yet"),
    html("p.muted", "Models show up here, whether this page, a command or a program trained them."),
    html("a", { href: "#table" }, "Train your first"),
  );
  fill(
    content,
    html(
      "header.intro",
      html("h1", "Models"),
      html("p", "Open one to try it, compare its versions or export it."),
    ),
    models.length ? html("div.card.listing", table(headings, models.map(modelRow))) : empty,
    page.next && action("Show more", problem, () => showList(signal, models, page.next)),
    dropZone("Import a model", "Drop a .moonfit file that you exported, or choose one", bringBack),
  );
}

function modelRow(listed) {
  const { model, version, versions, live, damaged, created } = listed;
  const state = damaged
    ? badge("damaged", "bad")
    : live
      ? badge("live", "good")
      : badge("not live");
  return row(
    html("span", html("a.name", { href: `#models/${model}` }, model), state),
    purpose(listed),
    damaged ? html("small.bad", "Its file is damaged, so it cannot answer.") : headline(listed),
    health(listed),
    html(
      "span",
      version,
      versions.length > 1 && ` (${versions.length} kept)`,
      html("small", moment(created)),
    ),
  );
}

const bringBack = (file) => attempt(problem, () => importModel(file));

// A model's file need not hit the drop zone, which a long list pushes out of sight.
addEventListener(
  "drop",
  ({
    target,
    dataTransfer: {
      files: [file],
    },
  }) => {
    const isStray = !byId("models").hidden && !target.closest(".drop-zone");
    if (isStray && file && isModelFile(file)) bringBack(file);
  },
);
