// Verdicts over time, the rules that were hit most, and the runs.

import { watch } from "./api.js";
import { axis, columns, described, legend, pieces } from "./charts.js";
import { fill, h, refresh } from "./dom.js";
import {
  card,
  counted,
  empty,
  heading,
  liveBadge,
  number,
  refused,
  runLink,
  streamAddress,
  sum,
  table,
  when,
} from "./parts.js";

const SPANS = { 60: "Hour", 1440: "Day", 10080: "Week", 43200: "Month" };

/** @type {Page} */
export function overview(main, route, signal) {
  const minutes = route.searchParams.get("minutes") ?? "1440";
  const spans = Object.entries(SPANS).map(([it, name]) =>
    h("a", { href: `#/?minutes=${it}`, "aria-current": it === minutes && "true" }, name),
  );
  const body = h("div", { class: "stack" });
  fill(
    main,
    heading(
      "Overview",
      "What agents did, and what guard made of it.",
      h("nav", { class: "tabs", "aria-label": "Span" }, spans),
    ),
    body,
  );
  const show = (/** @type {Overview} */ data) => refresh(body, content(data));
  watch(`overview?${new URLSearchParams({ minutes })}`, signal, show, (it) => (it.progress < 1 ? 0 : 2000));
}

/** @param {Overview} data */
function content(data) {
  const reading =
    data.progress < 1 && h("progress", { value: data.progress, "aria-label": "Reading the audit store" });
  if (data.run_count === 0) {
    const advice = [
      "Start an agent with ",
      h("code", {}, "guard run -- claude"),
      " and it appears here, or choose a longer span.",
    ];
    return reading || h("div", { class: "card" }, empty("No runs in this time", advice));
  }
  const { total, bars } = data;
  const timeOf = (/** @type {number} */ index) => when(data.start + index * data.step);
  const since = new Date(data.start).toISOString();
  return [
    reading,
    data.lost > 0 &&
      h(
        "a",
        { class: "note alert", href: streamAddress({ kind: "lost", since }) },
        `${counted(data.lost, "verdict")} could not be recorded.`,
      ),
    h(
      "div",
      { class: "tiles" },
      tile("Verdicts", sum(total), `in ${counted(data.run_count, "run")}`, "", { since }),
      tile(
        "Refused",
        refused(total),
        total[4] ? `${number(total[4])} ended a run` : "before they happened",
        "deny",
        { decision: "refused", since },
      ),
      tile("Flagged", total[1], "allowed, with an alert", "alert", { decision: "alert", since }),
      tile("Masked", total[2], "kept from the model", "redact", { decision: "redact", since }),
      h(
        "div",
        { class: `card tile now ${data.live ? "allow" : ""}` },
        h("span", {}, "Live runs"),
        h("strong", {}, h("span", {}, data.live)),
        h("small", {}, "right now"),
      ),
    ),
    card(
      "Verdicts over time",
      legend(),
      columns(
        "Stopped or flagged",
        bars.map((it) => [0, ...it.slice(1)]),
        timeOf,
        "tall",
      ),
      columns(
        "Allowed",
        bars.map((it) => [it[0], 0, 0, 0, 0]),
        timeOf,
        "short",
      ),
      axis((part) => (part === 1 ? "now" : timeOf(part * bars.length))),
    ),
    h(
      "div",
      { class: "pair" },
      card("Most-hit rules", "allowed work last, on its own scale", rules(data.rules)),
      card("Riskiest runs", "by the range of rules hit", riskiest(data.riskiest)),
    ),
    card("Runs", data.run_count > data.runs.length && `the latest ${data.runs.length}`, runs(data.runs)),
  ];
}

/**
 * @param {string} name
 * @param {number} count
 * @param {string} remark
 * @param {string} tone
 * @param {Record<string, string>} filters
 */
function tile(name, count, remark, tone, filters) {
  const parts = [h("span", {}, name), h("strong", {}, number(count)), h("small", {}, remark)];
  return h("a", { class: `card tile ${count > 0 ? tone : ""}`, href: streamAddress(filters) }, parts);
}

/**
 * @param {string} key
 * @param {Child} name
 * @param {Counts} counts
 * @param {number} part From 0 to 1.
 * @param {string} figure
 */
function ranked(key, name, counts, part, figure) {
  const bar = h(
    "div",
    { class: "bar", style: { width: `${part * 100}%` }, title: described(counts) },
    pieces(counts),
  );
  return h(
    "li",
    { "data-key": key },
    h("span", { class: "cut" }, name),
    h("div", {}, bar),
    h("span", { class: "figure" }, figure),
  );
}

/** @param {Overview["rules"]} all */
function rules(all) {
  const shown = all.map(([, counts]) => (sum(counts) > counts[0] ? [0, ...counts.slice(1)] : counts));
  // Allowed work has a scale of its own, or it would dwarf the rest.
  const most = (/** @type {Counts} */ like) =>
    Math.max(...shown.filter((it) => !it[0] === !like[0]).map(sum));
  const each = all.map(([rule], index) => {
    const counts = shown[index];
    return ranked(
      rule,
      h("a", { href: streamAddress({ rule }) }, rule),
      counts,
      sum(counts) / most(counts),
      described(counts),
    );
  });
  return h("ol", { class: "ranking" }, each);
}

/** @param {RunSummary[]} all */
function riskiest(all) {
  if (all.length === 0) return empty("Nothing stands out", "No run was refused or flagged in this time.");
  const each = all.map((run) => {
    const counts = [0, ...run.counts.slice(1)];
    const name = [runLink(run.id, run.name), h("small", {}, " ", when(run.time))];
    return ranked(run.id, name, counts, run.risk / all[0].risk, `risk ${run.risk}`);
  });
  return h("ol", { class: "ranking" }, each);
}

/** @param {RunSummary[]} all */
function runs(all) {
  const figure = (/** @type {number} */ count, tone = "") =>
    h("td", { class: `figure ${count ? tone : "soft"}` }, number(count));
  const rows = all.map(({ id, name, live, time, counts }) =>
    h(
      "tr",
      { "data-key": id },
      h("td", {}, runLink(id, name), live && [" ", liveBadge()]),
      h("td", { class: "mono soft" }, id),
      h("td", {}, when(time)),
      [
        figure(sum(counts)),
        figure(refused(counts), "deny"),
        figure(counts[1], "alert"),
        figure(counts[2], "redact"),
      ],
    ),
  );
  return table(["Run*", "Id", "Started", "Verdicts>", "Refused>", "Flagged>", "Masked>"], rows);
}
