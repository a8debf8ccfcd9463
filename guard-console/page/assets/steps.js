// A run as `guard log` tells it: its steps, what is left for the user, and what it was lent.

import { api, cause, pause } from "./api.js";
import { differences, undo } from "./changes.js";
import { fill, h, refresh } from "./dom.js";
import { button, card, counted, empty, number, table, when } from "./parts.js";

/** The least time between two readings of a live run's journal. */
const REST = 1500;

/**
 * Returns what shows them for the run as it is now.
 * @param {HTMLElement} place
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function stepList(place, id, signal) {
  const outcome = h("div", { role: "status", tabindex: -1 });
  const body = h("div", { class: "stack" }, h("progress", { "aria-label": "Reading the run's journal" }));
  fill(place, outcome, body);
  /** @type {Activity} */
  let activity;
  const state = { undos: 0, shown: "", isReading: false };
  const version = () => [activity.last, activity.live, activity.journal, state.undos].join();

  async function catchUp() {
    if (state.isReading) return;
    state.isReading = true;
    while (state.shown !== version() && !signal.aborted) {
      state.shown = version();
      try {
        const told = /** @type {Steps | null} */ (
          await api(`runs/${encodeURIComponent(id)}/steps`, { signal })
        );
        refresh(body, toDo(told), steps(told), loans(activity));
        for (const it of body.querySelectorAll("details.diff[open]")) it.dispatchEvent(new Event("toggle"));
      } catch (error) {
        state.shown = "";
        refresh(body, card("Steps", null, h("pre", { class: "note deny" }, cause(error))));
        await pause(REST);
      }
      if (activity.live) await pause(REST);
    }
    state.isReading = false;
  }

  /** @param {Undoing} what */
  async function takeBack(what) {
    const said = await undo(id, what);
    if (!said) return;
    state.undos++;
    await catchUp();
    fill(outcome, said);
    outcome.focus({ preventScroll: true });
  }

  /** @param {Steps | null} told */
  function steps(told) {
    if (!told)
      return card(
        "Steps",
        null,
        empty(
          "Its changes are not known",
          "The run's journal is not kept. It was pruned, or it is another user's.",
        ),
      );
    const canUndo = !activity.live && !told.no_undo;
    const diff = (/** @type {Child} */ title, /** @type {number} */ step = 0) =>
      differences(title, { id, step, version: version(), takeBack: canUndo ? takeBack : null });
    const stands = (/** @type {StepSummary} */ it) => it.did.length > 0 && !it.undone;
    const each = told.steps.map((it) => {
      const { step } = it;
      const tools =
        canUndo &&
        stands(it) &&
        button("Undo", () => takeBack({ step }), { class: "quiet", "aria-label": `Undo step ${step}` });
      return h(
        "li",
        { "data-key": step },
        h("span", { class: "soft figure" }, step),
        h(
          "div",
          {},
          h("div", { class: "mono" }, it.command),
          effects(it),
          it.did.length > 0 && diff("Diff", step),
        ),
        it.undone ? h("span", { class: "badge" }, "undone") : tools,
      );
    });
    const isChanged = told.steps.some(stands);
    const aside = told.no_undo
      ? "It ran with --no-undo, so its changes are not known."
      : [
          `${counted(told.changed, "path")} changed`,
          activity.live
            ? ". Undo waits until the run has ended."
            : isChanged && button("Undo everything", () => takeBack({})),
        ];
    return card(
      "Steps",
      aside,
      told.dropped_until &&
        h(
          "p",
          { class: "note alert" },
          `Checkpoints up to step ${told.dropped_until} were dropped for lack of room.`,
        ),
      told.skipped > 0 &&
        h(
          "p",
          { class: "soft" },
          `The first ${counted(told.skipped, "step")} are left out. See them with `,
          h("code", {}, `guard log --all ${id}`),
        ),
      each.length
        ? h("ol", { class: "steps" }, each)
        : empty("No steps", "It started no command and changed nothing."),
      !told.no_undo && each.length > 0 && diff("All that differs from before the run"),
    );
  }

  return (/** @type {Activity} */ latest) => {
    activity = latest;
    catchUp();
  };
}

/** @param {StepSummary} step */
function effects({ did, refused, refusals }) {
  const line = (/** @type {string} */ what, /** @type {Child} */ text) => [
    h("dt", { class: ["deleted", "refused"].includes(what) && "deny" }, what),
    h("dd", {}, text),
  ];
  return h(
    "dl",
    {},
    did.map(([what, count, some]) =>
      line(what, some.join(", ") + (count > some.length ? ` and ${number(count - some.length)} more` : "")),
    ),
    refused.map((it) =>
      line("refused", [
        `${it.request} (rule ${it.rule})`,
        it.reason && h("div", { class: "soft" }, it.reason),
      ]),
    ),
    refusals > refused.length && line("refused", `and ${number(refusals - refused.length)} more`),
  );
}

/** @param {Steps | null} told */
function toDo(told) {
  if (!told || told.run_later.length + told.unanswered.length === 0) return null;
  const list = (/** @type {string} */ lead, /** @type {Child[]} */ items) =>
    items.length > 0 && [
      h("p", {}, lead),
      h(
        "ul",
        { class: "plain", tabindex: 0 },
        items.map((it) => h("li", {}, it)),
      ),
    ];
  const element = card(
    "Waiting for you",
    null,
    list(
      "Look at these files. They may run later, outside the guard:",
      told.run_later.map(([path, kind, step]) => [
        h("span", { class: "mono" }, path),
        h("small", {}, ` ${kind}, step ${step}`),
      ]),
    ),
    list(
      "Nobody answered these questions. To allow one, run its command:",
      told.unanswered.map(([request, command]) => [h("div", {}, request), h("code", {}, command)]),
    ),
  );
  element.dataset.key = "waiting";
  return element;
}

/** @param {Activity} activity */
function loans(activity) {
  const lent = activity.milestones.filter((it) => it.operation === "lend");
  const rows = lent.map((it) =>
    h(
      "tr",
      {},
      h("td", { class: "mono" }, it.target),
      h("td", { class: "mono" }, it.reason),
      h("td", {}, it.program),
      h("td", { class: "soft" }, when(it.time, true)),
    ),
  );
  const none = h(
    "p",
    { class: "soft" },
    "None is on record. A secret is lent when a request to its own host has its placeholder.",
  );
  return card(
    "Secrets lent",
    "the run saw only placeholders",
    lent.length ? table(["Secret*", "Sent to", "For", "First at"], rows) : none,
  );
}
