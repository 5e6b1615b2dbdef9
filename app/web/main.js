// Shows the view that the address names: #table, #models/NAME/VERSION or #playground.

import { followConventionOf } from "./format.js";
import { showModels } from "./models/models.js";
import { showPlayground } from "./playground/playground.js";
import { showTable } from "./table/table.js";

const VIEWS = new Map([
  ["table", showTable],
  ["models", showModels],
  ["playground", showPlayground],
]);

function route() {
  const [asked, ...rest] = location.hash.slice(1).split("/");
  const view = VIEWS.has(asked) ? asked : "table";
  for (const link of document.querySelectorAll("nav a")) {
    const current = link.hash === `#${view}`;
    link.ariaCurrent = current ? "page" : null;
    document.querySelector(link.hash).hidden = !current;
    if (current) document.title = `${link.textContent} · moonfit`;
  }
  scrollTo(0, 0);
  followConventionOf(null);
  VIEWS.get(view)(...rest);
}

addEventListener("hashchange", route);
// A link to the view that is open changes no address, and should still show the present state.
addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && route());
// A file that misses the drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
route();
