// The service's key, asked for when a request is refused and kept for as long as the tab.

import { ask, byId } from "./dom.js";

const ITEM = "moonfit-key";
let asking = null; // requests that are refused together share one question

// The address that the service prints at start-up brings the key. It must not stay in the history.
const brought = new URLSearchParams(location.hash.slice(1)).get("key");
if (brought) {
  sessionStorage.setItem(ITEM, brought);
  history.replaceState(null, "", location.pathname + location.search);
}

export const currentKey = () => sessionStorage.getItem(ITEM);

/** Tell whether the user gave a key. `code` is the reason for the refusal. */
export function askForKey(code) {
  asking ??= question(code).finally(() => (asking = null));
  return asking;
}

async function question(code) {
  const dialog = byId("key-dialog");
  const input = dialog.querySelector("input");
  const objections = {
    wrong_key: "That is not the service's key.",
    predict_only: "That key can only predict. This page needs the main key.",
  };
  byId("key-problem").textContent = objections[code] ?? "";
  const given = await ask(dialog);
  if (given) sessionStorage.setItem(ITEM, input.value.trim());
  input.value = "";
  return given;
}
