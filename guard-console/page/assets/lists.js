// A run's processes, files, hosts, findings and refusals, as tables.

import { h } from "./dom.js";
import { badge, command, empty, lasting, number, streamAddress, table } from "./parts.js";

/** @type {Record<Listed, string>} */
const NOTHING = {
  refusals: "It was refused nothing.",
  writes: "It wrote to no file.",
  reads: "It read no file.",
  hosts: "It reached no host.",
  rails: "No rail found anything. Rails see a run's traffic with its model, and what hooks pass on.",
};

/**
 * @param {Activity} activity
 * @param {Timed} it
 */
function span(activity, { start, end, decision }) {
  const part = (/** @type {number} */ time) =>
    `${Math.max(0, time / (activity.end - activity.start)) * 100}%`;
  const style = { left: part(start - activity.start), width: part(end - start) };
  return h(
    "td",
    { class: "span", title: `+${lasting(start - activity.start)}` },
    h("div", {}, h("i", { class: decision, style })),
  );
}

/**
 * @param {Activity} activity
 * @param {Record<string, string>} filters
 */
function rest(activity, filters) {
  const link = h(
    "a",
    { class: "button", href: streamAddress({ run: activity.id, ...filters }) },
    "See all in the audit stream",
  );
  return h("div", { class: "foot" }, "Not all are listed here.", link);
}

/**
 * @param {Activity} activity
 * @param {number} most
 * @param {Child} more
 */
export function tree(activity, most, more) {
  const all = activity.processes.items.map((it) => ({
    ...it,
    depth: 0,
    children: /** @type {number[]} */ ([]),
  }));
  if (all.length === 0) return empty("Nothing here", "It started no program.");
  const waiting = [];
  // A parent comes before its children, and lasts as long as they do.
  for (let index = all.length - 1; index >= 0; index--) {
    const { parent, end } = all[index];
    if (parent === null) waiting.push(index);
    else {
      all[parent].children.push(index);
      all[parent].end = Math.max(all[parent].end, end);
    }
  }
  const rows = [];
  for (let index = waiting.pop(); index !== undefined && rows.length < most; index = waiting.pop()) {
    const it = all[index];
    for (const child of it.children) all[child].depth = it.depth + 1;
    waiting.push(...it.children);
    const notes = [
      it.decision !== "allow" && [badge(it.decision), " ", it.rule, " "],
      it.refusals > 0 && h("span", { class: "deny" }, `${number(it.refusals)} refused`),
    ];
    const text = it.is_fork ? `a subshell or fork of ${it.argv[0]}` : command(it.argv);
    const name = h(
      "td",
      { class: "branch", style: { "--depth": `${Math.min(it.depth, 16)}` } },
      h(
        "div",
        { class: "mono cut", title: text },
        it.depth > 0 && h("span", { class: "soft", "aria-hidden": "true" }, "└ "),
        text,
      ),
      it.reason && h("div", { class: "soft" }, it.reason),
    );
    rows.push(
      h(
        "tr",
        { "data-key": index },
        name,
        h("td", { class: "cut" }, notes),
        h("td", { class: "figure soft" }, it.pid),
        span(activity, it),
      ),
    );
  }
  return [
    table(["Command*", "Verdict", "Pid>", "When"], rows, "timed"),
    all.length > most
      ? h("div", { class: "foot" }, more)
      : activity.processes.cut && rest(activity, { kind: "exec" }),
  ];
}

/**
 * @param {Activity} activity
 * @param {Listed} name
 */
export function things(activity, name) {
  const { count, items, cut } = activity[name];
  if (count === 0) return empty("Nothing here", NOTHING[name]);
  const rows = items.map((it) => {
    const kind = it.kind === "dns" ? "look-up" : name === "refusals" && it.kind;
    const by = name === "refusals" && !["exec", "run"].includes(it.kind) && it.program && `by ${it.program}`;
    return h(
      "tr",
      { "data-key": [it.kind, it.decision, it.rule, it.target].join(" ") },
      h(
        "td",
        {},
        h("span", { class: "mono" }, it.target),
        h("small", {}, " ", [kind, it.operation, by].filter(Boolean).join(", ")),
        it.reason && h("div", { class: "soft" }, it.reason),
      ),
      h("td", { class: "cut", title: it.rule }, badge(it.decision), " ", it.rule),
      h("td", { class: "figure soft" }, number(it.count)),
      span(activity, it),
    );
  });
  /** @type {Record<Listed, Record<string, string>>} */
  const filters = {
    refusals: { decision: "refused" },
    writes: { kind: "write" },
    reads: { kind: "read" },
    hosts: {},
    rails: { kind: "rail" },
  };
  return [
    table(["Target*", "Verdict", "Count>", "When"], rows, "timed"),
    cut && rest(activity, filters[name]),
  ];
}
