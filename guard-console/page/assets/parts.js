// What several pages show.

import { h, laidOut } from "./dom.js";

/** @type {Decision[]} */
export const DECISIONS = ["allow", "alert", "redact", "deny", "kill"];

/** @param {number} count */
export const number = (count) => count.toLocaleString();

/** @param {Counts} counts */
export const sum = (counts) => counts.reduce((all, it) => all + it, 0);

/** @param {Counts} counts */
export const refused = (counts) => counts[3] + counts[4];

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * The date appears unless it is today's.
 * @param {number | string} time
 * @param {boolean} seconds
 */
export function when(time, seconds = false) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  /** @type {Intl.DateTimeFormatOptions} */
  const day = isToday ? {} : { month: "short", day: "numeric" };
  const second = seconds ? "2-digit" : undefined;
  return date.toLocaleString(undefined, {
    ...day,
    hour: "2-digit",
    minute: "2-digit",
    second,
    hourCycle: "h23",
  });
}

/** @param {number} milliseconds */
export function lasting(milliseconds) {
  const seconds = milliseconds / 1000;
  if (seconds < 1) return `${Math.round(milliseconds)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * A command as one would type it.
 * @param {string[]} argv
 */
export function command(argv) {
  return argv.map((it) => (/^[^ '"]+$/.test(it) ? it : `'${it.replaceAll("'", "'\\''")}'`)).join(" ");
}

/** @param {string} action */
export const badge = (action) =>
  h("span", { class: `badge ${/^[a-z]+$/.test(action) ? action : ""}` }, action);

/**
 * @param {string} id
 * @param {string} name
 */
export const runLink = (id, name) => h("a", { href: `#/run?${new URLSearchParams({ id })}` }, name);

/** @param {Record<string, string>} filters */
export const streamAddress = (filters) => `#/stream?${new URLSearchParams(filters)}`;

/**
 * @param {string} title
 * @param {Child} lead
 * @param {Child[]} tools
 */
export function heading(title, lead, ...tools) {
  return h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", {}, lead)),
    h("div", { class: "row" }, tools),
  );
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} children
 */
export function card(title, aside, ...children) {
  return h(
    "section",
    { class: "card" },
    h("div", { class: "title" }, h("h2", {}, title), h("div", { class: "row soft" }, aside)),
    children,
  );
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export const empty = (title, ...advice) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));

/**
 * A head that ends in `>` is that of numbers, and one that ends in `*` that of the main column.
 * @param {string[]} heads
 * @param {HTMLTableRowElement[]} rows
 * @param {string} [kind]
 */
export function table(heads, rows, kind) {
  const cells = heads.map((it) =>
    h("th", { scope: "col", class: it.endsWith(">") && "figure" }, it.replace(/[>*]$/, "")),
  );
  const body = rows.map((it) => headed(it, heads));
  return h("table", { class: kind }, h("thead", {}, h("tr", {}, cells)), h("tbody", {}, body));
}

/**
 * Gives a row's cells what a narrow screen shows in place of the table's head.
 * @param {HTMLTableRowElement} row
 * @param {string[]} heads
 */
export function headed(row, heads) {
  heads.forEach((head, index) => {
    if (head.endsWith("*")) row.cells[index].classList.add("main");
    if (head.endsWith(">")) row.cells[index].dataset.head = head.slice(0, -1).toLowerCase();
  });
  return row;
}

/** While the console is cut off, its style says that this is not known. */
export const liveBadge = () => h("span", { class: "badge live" }, h("span", {}, "live"));

/** @param {string} text A unified diff. */
export function patch(text) {
  const lines = text.split("\n").slice(0, -1);
  /** @type {Record<string, string>} */
  const tones = { "+": "allow", "-": "deny", "@": "soft" };
  const body = lines.slice(lines[0]?.startsWith("---") ? 2 : 0);
  if (body.length === 0) return h("p", { class: "soft" }, "No text has changed.");
  return h(
    "pre",
    { class: "patch", tabindex: 0 },
    body.map((it) => h("div", { class: tones[it[0]] }, laidOut(it))),
  );
}

/**
 * @param {string} label
 * @param {Child} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  return h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));
}

/**
 * @param {Record<string, string>} choices By value.
 * @param {string} chosen
 * @param {Parameters<typeof h>[1]} attributes
 */
export function select(choices, chosen, attributes = {}) {
  const options = Object.entries(choices).map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return h("select", attributes, options);
}

/**
 * @param {string} text
 * @param {() => unknown} onclick
 * @param {Parameters<typeof h>[1]} attributes
 */
export const button = (text, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, text);

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  return h(
    "dl",
    {},
    pairs.filter((it) => it[1]).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * Shows a dialog until it is closed.
 * @param {string} title
 * @param {Child[]} children
 */
export function dialog(title, ...children) {
  /** @type {HTMLDialogElement} */
  const element = h(
    "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    h("h2", {}, title),
    children,
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * Asks, and gives the key of the answer. The first, which Escape gives too, must be the harmless one.
 * @template {string} Key
 * @param {string} title
 * @param {Child} body
 * @param {Record<Key, string>} answers
 * @returns {Promise<Key>}
 */
export function choose(title, body, answers) {
  const all = /** @type {[Key, string][]} */ (Object.entries(answers));
  const buttons = all.map(([key, text], index) =>
    button(text, () => shown.close(key), {
      autofocus: index === 0,
      class: index === all.length - 1 && "primary",
    }),
  );
  const shown = dialog(title, body, h("div", { class: "row end" }, buttons));
  return new Promise((resolve) =>
    shown.addEventListener("close", () => resolve(/** @type {Key} */ (shown.returnValue) || all[0][0])),
  );
}
