// Building elements. Strings only ever become text nodes, so nothing from a table can be markup.

export const byId = (id) => document.getElementById(id);

/** `html("p.muted", {title: "..."}, "text", child)`. Empty attributes and children are skipped. */
export function html(selector, ...parts) {
  return build((tag) => document.createElement(tag), selector, parts);
}

export function svg(selector, ...parts) {
  return build(
    (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag),
    selector,
    parts,
  );
}

function build(create, selector, parts) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes).filter(([, each]) => isPresent(each))) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  return fill(element, parts);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;

export function button(label, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, label);
}

/** A long name such as `card_not_working`, which may wrap after each underscore. */
export const wrapping = (name) =>
  name.split(/(?<=_)/).map((part, at) => [at > 0 && html("wbr"), part]);

export const badge = (text, tone = "plain") => html(`span.badge.${tone}`, text);

export const option = (value, label = value) => html("option", { value }, label);

/** Give a `select` other options, and keep its choices that are still among them. */
export function offer(select, ...options) {
  const chosen = [...select.selectedOptions].map(({ value }) => value);
  fill(select, options);
  for (const each of select.options) if (chosen.includes(each.value)) each.selected = true;
}

export function checkbox(label) {
  const input = html("input", { type: "checkbox" });
  return { input, element: html("label.tick", input, label) };
}

/** Detail that stays out of the way until it is asked for. */
export const folded = (summary, ...content) => html("details", html("summary", summary), content);

export function card(title, note, ...content) {
  const heading = html("header", html("h2", title), note && html("p.muted", note));
  return html("section.card.stack", { "aria-label": title }, heading, content);
}

/** A table that scrolls when it outgrows its card. */
export function table(headings, rows) {
  const head = html(
    "thead",
    html(
      "tr",
      headings.map((text) => html("th", { scope: "col" }, text)),
    ),
  );
  // On a phone, some tables fold each row into a block whose cells carry their own headings.
  for (const { cells } of rows)
    [...cells].forEach((cell, at) => (cell.dataset.heading = head.rows[0].cells[at].textContent));
  return html("div.scroller", html("table", head, html("tbody", rows)));
}

export function row(...cells) {
  return html(
    "tr",
    cells.flat().map((cell) => html("td", cell)),
  );
}

/** Open a dialog, and tell whether the answer was yes. */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** Each call of the result aborts the signal that the call before it returned. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
