// Taking a file from the user, and handing one back.

import { html } from "./dom.js";

/** A place to drop a file, which a click or the keyboard opens as a file chooser. */
export function dropZone(title, hint, onFile) {
  const take = ([file]) => file && onFile(file);
  const input = html("input.unseen", {
    type: "file",
    onchange() {
      take(input.files);
      input.value = ""; // so that the same file can be chosen again
    },
  });
  const zone = html(
    "label.drop-zone",
    {
      ondragover: () => zone.classList.add("hovered"),
      ondragleave: () => zone.classList.remove("hovered"),
      ondrop(event) {
        zone.classList.remove("hovered");
        take(event.dataTransfer.files);
      },
    },
    html("strong", title),
    html("span.muted", hint),
    input,
  );
  return zone;
}

export async function download(response, name) {
  const href = URL.createObjectURL(await response.blob());
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const stemOf = (file) => file.name.replace(/(\.[^.]+)?(\.gz)?$/i, "");

// Letters that Unicode does not take apart into a plain letter and an accent.
const SPELT_OUT = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i" };

/** The nearest to `text` that a model may be called. */
export function nameFrom(text) {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{Mark}/gu, "")
    .replace(/\P{ASCII}/gu, (letter) => SPELT_OUT[letter] ?? " ")
    .replace(/[^a-z0-9_]+/g, "-")
    .slice(0, 64)
    .replace(/^[-_]+|[-_]+$/g, "");
}
