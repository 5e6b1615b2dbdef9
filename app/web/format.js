// How numbers, dates and names are written.

export const MISSING = "–";

export function number(value, digits = 3) {
  if (typeof value !== "number") return MISSING;
  const size = Math.abs(value);
  const notation = size >= 1e12 || (size > 0 && size < 1e-4) ? "scientific" : "standard";
  const rounding =
    size >= 10 ** digits && size < 1e12
      ? { maximumFractionDigits: 0 }
      : { maximumSignificantDigits: digits };
  return value.toLocaleString("en", { notation, ...rounding }).replace("E", "e");
}

export function abbreviated(value) {
  if (Math.abs(value) >= 1e12) return number(value, 6);
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 6 });
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const amount = (value) => number(value, 4);
export const quoted = (label) => `“${label}”`;
export const count = (many, noun, plural = `${noun}s`) =>
  `${number(many)} ${many === 1 ? noun : plural}`;

export function moment(iso) {
  return new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** Whether a name has in it what was typed into a search box. */
export const matches = (name, typed) => searchable(name).includes(searchable(typed));

const searchable = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{Mark}\s_.-]/gu, "");
