// Bringing back a model that was exported.

import { call } from "../api.js";
import { nameFrom, stemOf } from "../files.js";
import { unless } from "../problems.js";

export const isModelFile = (file) => /\.moonfit$/i.test(file.name);

/** Store the file under the name that it was exported from, and open it. */
export async function importModel(file) {
  // An export is called NAME-VERSION, to which a browser may have added " (1)".
  const name = nameFrom(stemOf(file).replace(/(-\d+)?( ?\(\d+\))?$/, "")) || "imported";
  const taken = await call("GET", `models/${name}/versions`, { query: { limit: 1 } }).catch(
    unless("unknown_model"),
  );
  // Dropping a file must not change the answers that anyone gets.
  const query = { promote: !taken?.live };
  const { version } = await call("POST", `models/${name}/import`, { file, query });
  location.hash = `#models/${name}/${version}`;
}
