// How numbers, dates and names are written.

export const MISSING = "–";

let locale = "en";

/** Write numbers as a model's table did, which is also how the service reads typed ones. */
export function followConventionOf(model) {
  locale = model?.decimal_comma ? "de" : "en";
}

export const fixed = (value, digits) =>
  value.toLocaleString(locale, {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    signDisplay: "negative",
  });

/** A cell as it would be typed: in full, and with no mark for thousands. */
export const typed = (cell) =>
  typeof cell === "number"
    ? cell.toLocaleString(locale, { useGrouping: false, maximumSignificantDigits: 17 })
    : (cell ?? "");

export function number(value, digits = 3) {
  if (typeof value !== "number") return MISSING;
  const size = Math.abs(value);
  const notation = size >= 1e12 || (size > 0 && size < 1e-4) ? "scientific" : "standard";
  const rounding =
    size >= 10 ** digits && size < 1e12
      ? { maximumFractionDigits: 0 }
      : { maximumSignificantDigits: digits };
  return value.toLocaleString(locale, { notation, ...rounding }).replace("E", "e");
}

export function abbreviated(value) {
  if (Math.abs(value) >= 1e12) return number(value, 6);
  return value.toLocaleString(locale, { notation: "compact", maximumSignificantDigits: 6 });
}

export const percent = (share) => `${fixed(100 * share, 1)}%`;
export const cutOffAt = (threshold) => `${number(100 * threshold)}%`;
export const atCutOff = (threshold) =>
  threshold ? `, at a cut-off of ${cutOffAt(threshold)}` : "";
export const amount = (value) => number(value, 4);
export const quoted = (label) => `“${label}”`;
export const count = (many, noun, plural = `${noun}s`) =>
  `${number(many)} ${many === 1 ? noun : plural}`;

export function moment(iso) {
  return new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** Whether a name has in it what was typed into a search box. */
export const matches = (name, sought) => searchable(name).includes(searchable(sought));

const searchable = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{Mark}\s_.-]/gu, "");
