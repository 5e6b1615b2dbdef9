// What went wrong, and the way on from it.

import { button, fill, html } from "./dom.js";
import { worded } from "./wording.js";

/** Made of the service's problem details, or of the page's own in the same shape. */
export class Problem extends Error {
  constructor({ detail, code, status, column }) {
    super(worded(detail, code));
    Object.assign(this, { code, status, column });
  }

  /** Whether the same request may well succeed in a moment. */
  get isPassing() {
    return this.code === "no_answer" || this.status === 429 || this.status >= 500;
  }
}

export const problemBox = () => html("div.notice.problem", { role: "alert" });

/** Do some work, and put the reason in `box` if it fails. */
export async function attempt(box, work) {
  fill(box);
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    const again = () => attempt(box, work);
    fill(box, html("span", error.message), wayOn(error, again));
    if (!(error instanceof Problem)) reportError(error);
  }
}

function wayOn({ code, isPassing }, again) {
  if (code === "no_key") return button("Enter the key", again);
  if (code === "unknown_model" || code === "unknown_version")
    return html("a", { href: "#models" }, "See all models");
  return isPassing && button("Try again", again);
}

/** A button that ignores presses while it works, and tells in `box` why, if its work fails. */
export function action(label, box, work, attributes) {
  const element = button(label, press, attributes);
  async function press() {
    if (element.ariaBusy) return;
    element.ariaBusy = true;
    await attempt(box, work);
    element.ariaBusy = null;
  }
  return element;
}

/** For `catch`: take a problem of one of these codes as no result. */
export function unless(...codes) {
  return (error) => {
    if (!codes.includes(error.code)) throw error;
    return null;
  };
}
