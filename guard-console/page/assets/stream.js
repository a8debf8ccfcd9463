// The audit stream: the newest records first, with new ones as they come.

import { api, repeat } from "./api.js";
import { fill, h, isInUse, refresh, settled } from "./dom.js";
import {
  badge,
  button,
  command,
  counted,
  DECISIONS,
  empty,
  facts,
  field,
  headed,
  heading,
  number,
  runLink,
  select,
  streamAddress,
  table,
  when,
} from "./parts.js";

const KINDS = ["exec", "read", "write", "connect", "dns", "http", "syscall", "rail", "run", "lost"];
const SINCE = { "": "Any time", "15m": "15 minutes", "1h": "An hour", "1d": "A day", "7d": "A week" };
const HEADS = ["Time", "Run", "Decision", "Kind", "Target*", "Rule", "Count>"];
const PAGE = 200;
/** The most rows on the page. */
const MOST = 1000;

/** @type {Page} */
export function stream(main, route, signal) {
  const given = (/** @type {string} */ name) => route.searchParams.get(name) ?? "";
  const among = (/** @type {string} */ name, /** @type {string[]} */ all) =>
    select({ "": "Any", ...Object.fromEntries(all.map((it) => [it, it])) }, given(name), { name });
  const startSoon = settled(() => start());
  const spans = given("since") in SINCE ? SINCE : { ...SINCE, [given("since")]: when(given("since")) };
  const form = h(
    "form",
    {
      class: "card filters",
      role: "search",
      onsubmit: (event) => event.preventDefault(),
      oninput: () => {
        clear();
        startSoon();
      },
    },
    field(
      "Search",
      h("input", {
        type: "search",
        name: "q",
        value: given("q"),
        placeholder: "A path, command or host. Press / to type here",
      }),
    ),
    field("Decision", among("decision", ["refused", ...DECISIONS])),
    field("Kind", among("kind", KINDS)),
    field("Since", select(spans, given("since"), { name: "since" })),
    field("Run", h("input", { name: "run", value: given("run"), placeholder: "Name or id" })),
    field("Rule", h("input", { name: "rule", value: given("rule"), placeholder: "Id" })),
  );
  const live = h("input", { type: "checkbox", checked: true });
  const results = h("section", { class: "card", "aria-label": "Records" });
  fill(
    main,
    heading(
      "Audit stream",
      "Every verdict, the newest first. It stands still while you scroll down, select or unfold.",
      h("label", { class: "row" }, live, "Follow live"),
    ),
    h("div", { class: "stack" }, form, results),
  );

  let search = new AbortController();
  /** The rows of one filter never stand under another. */
  function clear() {
    search.abort();
    fill(results, h("div", { class: "foot" }, "Searching…"));
  }
  function start() {
    if (signal.aborted) return;
    clear();
    search = new AbortController();
    const filled = [...new FormData(form)]
      .map(([name, value]) => [name, String(value).trim()])
      .filter((it) => it[1]);
    const filters = Object.fromEntries(filled);
    history.replaceState(null, "", streamAddress(filters));
    follow(results, filters, live, AbortSignal.any([signal, search.signal]));
  }
  start();
}

/**
 * @param {HTMLElement} results
 * @param {Record<string, string>} filters
 * @param {HTMLInputElement} live
 * @param {AbortSignal} signal
 */
function follow(results, filters, live, signal) {
  const list = table(HEADS, [], "records");
  const [rows, foot] = [list.tBodies[0], h("div", { class: "foot", role: "status" })];
  /** @type {{ newest: number | null, before: number | null, wanted: number }} */
  const state = { newest: null, before: null, wanted: PAGE };
  const fetched = (/** @type {Record<string, string>} */ range) =>
    /** @type {Promise<Found>} */ (
      api(`records?${new URLSearchParams({ ...filters, ...range })}`, { signal })
    );
  const older = () => {
    live.checked = false;
    state.wanted = PAGE;
    showFoot();
  };

  function showFoot() {
    const count = rows.children.length;
    list.hidden = count === 0;
    if (state.before && state.wanted > 0) return refresh(foot, "Searching older records…");
    if (count > 0)
      return refresh(
        foot,
        counted(count, "record"),
        state.before && button("Show older", older, { "data-key": "older" }),
      );
    const advice = [
      "Start an agent with ",
      h("code", {}, "guard run -- claude"),
      " and its verdicts appear here.",
    ];
    fill(
      foot,
      Object.keys(filters).length
        ? empty("No record matches", "Try fewer words or filters. New matches appear as they come.")
        : empty("No records yet", advice),
    );
  }

  let looked = 0;
  repeat(signal, async () => {
    if (state.newest === null || (state.before && state.wanted > 0)) {
      const found = await fetched({
        limit: `${state.wanted}`,
        ...(state.before ? { before: `${state.before}` } : {}),
      });
      signal.throwIfAborted();
      if (state.newest === null) fill(results, list, foot);
      state.newest ??= found.newest;
      state.before = found.before;
      state.wanted -= found.records.length;
      rows.append(...found.records.map(row));
      while (rows.children.length > MOST) {
        rows.firstElementChild?.remove();
        state.newest = Number(rows.firstElementChild?.getAttribute("data-seq"));
      }
      showFoot();
      return 0;
    }
    // What is being read must not move away.
    const isRead = () =>
      rows.querySelector("details[open]") || isInUse(rows) || list.getBoundingClientRect().top < 0;
    if (!live.checked || isRead() || Date.now() - looked < 600) return 100;
    looked = Date.now();
    const found = await fetched({ limit: `${PAGE}`, after: `${state.newest}` });
    if (isRead()) return 100;
    state.newest = found.newest;
    if (found.before) {
      // More came than one page holds, and the list is to have no gap.
      rows.replaceChildren();
      state.before = found.before;
    }
    rows.prepend(...found.records.map(row));
    while (rows.children.length > MOST) {
      rows.lastElementChild?.remove();
      state.before = Number(rows.lastElementChild?.getAttribute("data-seq"));
    }
    if (found.records.length > 0) showFoot();
    return 100;
  });
}

/** @param {AuditRecord} it */
function row(it) {
  const subject = it.kind === "exec" ? command(it.argv) : it.target;
  const more = () =>
    facts([
      ["Reason", it.reason],
      ["Asked", it.asked && "A person was asked."],
      [it.kind === "exec" ? "Program" : "By", it.kind === "exec" ? it.target : command(it.argv)],
      ["Address", it.address],
      ["Process", `pid ${it.pid}, uid ${it.uid}`],
      ["Record", `${it.seq}, at ${it.time}`],
    ]);
  /** @type {HTMLElement} */
  const details = h(
    "details",
    { ontoggle: () => details.children.length === 1 && details.append(more()) },
    h("summary", { class: "mono" }, subject, it.operation && h("small", {}, " ", it.operation)),
  );
  const element = h(
    "tr",
    { "data-seq": it.seq },
    h("td", { class: "soft" }, when(it.time, true)),
    h("td", { class: "cut" }, runLink(it.run_id, it.run)),
    h("td", {}, badge(it.decision)),
    h("td", {}, it.kind),
    h("td", {}, details),
    h("td", { class: "cut" }, it.rule),
    h("td", { class: "figure soft" }, it.count > 1 && number(it.count)),
  );
  return headed(element, HEADS);
}
