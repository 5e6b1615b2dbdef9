import { html } from "../dom.js";
import { worded } from "../wording.js";

/** The service's warnings as a list, or nothing when there are none. */
export function warnings(given) {
  const items = given.map(({ message, code }) => html("li", worded(message, code)));
  return items.length > 0 && html("ul.notice.warnings", { "aria-label": "Warnings" }, items);
}
