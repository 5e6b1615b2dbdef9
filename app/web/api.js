// Every request that the page makes. Paths are relative, so a proxy may serve it under a prefix.

import { askForKey, currentKey } from "./key.js";
import { Problem } from "./problems.js";

export const addressOf = (path) => new URL(path, document.baseURI);

/** The response to a request with a `json` or `file` body. A refusal throws a `Problem`. */
export async function request(method, path, options = {}) {
  const key = currentKey();
  const response = await send(method, path, key, options);
  if (response.ok) return response;
  const { status } = response;
  const problem = await response.json().catch(() => ({}));
  if (status === 401 || status === 403) {
    if (key !== currentKey() || (await askForKey(problem.code)))
      return request(method, path, options);
    throw new Problem({ code: "no_key", detail: "The service needs its key." });
  }
  throw new Problem({ detail: `The service answered with status ${status}.`, status, ...problem });
}

export async function call(method, path, options) {
  return (await request(method, path, options)).json().catch(unanswered);
}

async function send(method, path, key, { query = {}, json, file, accept, signal }) {
  const url = addressOf(path);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat())
      if ((value ?? "") !== "") url.searchParams.append(name, value);
  }
  const headers = { Accept: accept ?? "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  let body;
  if (file) {
    body = new FormData();
    body.append("file", file);
  } else if (json) {
    body = JSON.stringify(json);
    headers["Content-Type"] = "application/json";
  }
  return fetch(url, { method, headers, body, signal }).catch((error) => unanswered(error, file));
}

function unanswered(error, file) {
  if (error.name === "AbortError") throw error;
  // A browser fails in the same way when it may no longer read the file.
  const advice = file ? " If the file has changed since you chose it, choose it again." : "";
  const detail = `The service does not answer. Is it still running?${advice}`;
  throw new Problem({ code: "no_answer", detail });
}
