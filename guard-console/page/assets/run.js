// One run: what it did and when.

import { watch } from "./api.js";
import { axis, columns, legend } from "./charts.js";
import { fill, h, refresh } from "./dom.js";
import { things, tree } from "./lists.js";
import {
  badge,
  button,
  card,
  command,
  counted,
  facts,
  heading,
  lasting,
  liveBadge,
  number,
  refused,
  streamAddress,
  sum,
  when,
} from "./parts.js";
import { waitingFor } from "./questions.js";
import { stepList } from "./steps.js";

/** @type {Record<Track, string>} */
const TRACKS = {
  processes: "Processes",
  writes: "Files written",
  reads: "Files read",
  hosts: "Hosts",
  rails: "Rail findings",
};
const TABS = { steps: "Steps", refusals: "Refusals", ...TRACKS };
const ROWS = 300;

/** @type {Page} */
export function run(main, route, signal) {
  const id = route.searchParams.get("id") ?? "";
  const [top, lists, steps] = [0, 1, 2].map(() => h("div", { class: "stack" }));
  const wanted = route.searchParams.get("tab") ?? "";
  const view = {
    tab: /** @type {keyof typeof TABS} */ (Object.hasOwn(TABS, wanted) ? wanted : "steps"),
    rows: ROWS,
  };
  const [questions, tabBar] = [waitingFor(id, signal), h("div", { class: "tabs" })];
  const tell = stepList(steps, id, signal);
  fill(main, h("div", { class: "stack" }, top, questions, tabBar, steps, lists));

  /** @param {Activity} activity */
  function show(activity) {
    const choose = (/** @type {Partial<typeof view>} */ change) => () => {
      Object.assign(view, change);
      history.replaceState(null, "", `#/run?${new URLSearchParams({ id, tab: view.tab })}`);
      show(activity);
    };
    const { tab } = view;
    const tabs = /** @type {(keyof typeof TABS)[]} */ (Object.keys(TABS)).map((it) => {
      const count =
        it === "steps" ? "" : number(it === "refusals" ? refused(activity.total) : activity[it].count);
      return button(`${TABS[it]} ${count}`.trim(), choose({ tab: it }), { "aria-pressed": `${it === tab}` });
    });
    refresh(
      top,
      summary(activity, choose({ tab: "refusals" })),
      !activity.whole && h("progress", { "aria-label": "Reading the run's records" }),
    );
    refresh(tabBar, tabs);
    [steps.hidden, lists.hidden] = [tab !== "steps", tab === "steps"];
    if (tab === "steps") return tell(activity);
    const more = button("Show more", choose({ rows: view.rows + ROWS }));
    const list = tab === "processes" ? tree(activity, view.rows, more) : things(activity, tab);
    refresh(
      lists,
      h("section", { class: "card", "aria-label": TABS[tab], "data-key": tab }, list),
      timeline(activity),
    );
  }
  watch(`runs/${encodeURIComponent(id)}`, signal, show, (it) => (it.whole ? (it.live ? 1000 : 2000) : 0));
}

/** @param {Activity} activity */
function timeline(activity) {
  const at = (/** @type {number} */ part) => `+${lasting((activity.end - activity.start) * part)}`;
  const tracks = /** @type {Track[]} */ (Object.keys(TRACKS)).map((it) => {
    const slots = activity.timeline[it];
    return columns(TRACKS[it], slots, (index) => at(index / slots.length), "thin");
  });
  return card("Timeline", legend(), tracks, axis(at));
}

/**
 * @param {Activity} activity
 * @param {() => unknown} showRefusals
 */
function summary(activity, showRefusals) {
  const find = (/** @type {string} */ operation) =>
    activity.milestones.find((it) => it.operation === operation);
  const others = activity.milestones.filter(
    (it) => it.decision !== "kill" && !["start", "end", "lend"].includes(it.operation ?? ""),
  );
  const [count, took] = [refused(activity.total), lasting(activity.end - activity.start)];
  const lead = [
    [
      `${when(activity.start, true)} · `,
      h("span", { id: "took" }, took),
      ` · ${counted(sum(activity.total), "verdict")} · `,
    ],
    button(`${number(count)} refused`, showRefusals, { class: `inline ${count ? "deny" : ""}` }),
  ];
  const link = (/** @type {string} */ href, /** @type {string} */ text) =>
    h("a", { class: "button", href }, text);
  const also = others.map((it) =>
    h("div", {}, `${when(it.time, true)} ${it.operation ?? it.kind}: ${it.reason ?? it.target}`),
  );
  return [
    heading(
      activity.name,
      lead,
      link(streamAddress({ run: activity.id }), "Its records"),
      link(`#/policy?${new URLSearchParams({ run: activity.id })}`, "Replay it"),
    ),
    h(
      "div",
      { class: "card" },
      facts([
        ["Command", h("span", { class: "mono" }, command(find("start")?.argv ?? []))],
        ["Under", find("start")?.reason],
        [
          "Ending",
          activity.live ? liveBadge() : (ending(activity.kill) ?? find("end")?.reason ?? "Not recorded."),
        ],
        ["Also", also.length > 0 && also],
      ]),
    ),
  ];
}

/** @param {AuditRecord | null} kill */
function ending(kill) {
  if (!kill || kill.kind === "run") return kill && [badge("kill"), " ", kill.reason];
  const subject = h("span", { class: "mono" }, kill.kind === "exec" ? command(kill.argv) : kill.target);
  return [
    badge("kill"),
    " by the rule ",
    h("strong", {}, kill.rule),
    `, for ${kill.kind} `,
    subject,
    kill.reason && `: ${kill.reason}`,
  ];
}
