// What a run or one of its steps changed, and putting that back.

import { api, cause, pause } from "./api.js";
import { h, laidOut, refresh } from "./dom.js";
import { button, choose, dialog, number, patch } from "./parts.js";

/**
 * A diff that is fetched when it is unfolded, and again when its version has changed.
 * @param {Child} title
 * @param {{ id: string, step: number, version: string, takeBack: ((what: Undoing) => unknown) | null }} of Step 0 is the whole run.
 */
export function differences(title, { id, step, version, takeBack }) {
  /** @param {Event} event */
  async function ontoggle({ target, currentTarget }) {
    if (target !== currentTarget || !(target instanceof HTMLDetailsElement) || !target.open) return;
    const place = /** @type {HTMLElement} */ (target.lastElementChild);
    if (!place.firstChild) refresh(place, h("progress", { "aria-label": "Comparing" }));
    try {
      const diff = /** @type {{ changes: FileChange[], cut: boolean }} */ (
        await api(`runs/${encodeURIComponent(id)}/diff${step ? `?step=${step}` : ""}`)
      );
      const whole = h("code", {}, `guard diff --patch ${step ? `--step ${step} ` : ""}${id}`);
      if (target.dataset.version !== version) return;
      refresh(
        place,
        diff.changes.length
          ? h(
              "ul",
              { class: "changes" },
              diff.changes.map((it) => file(it, diff.changes.length)),
            )
          : h("p", { class: "soft" }, "No changes. All is as it was before."),
        diff.cut && h("div", { class: "foot" }, "This is too long to show whole: ", whole),
      );
    } catch (error) {
      refresh(place, h("pre", { class: "note deny" }, cause(error)));
    }
  }

  /**
   * @param {FileChange} it
   * @param {number} among
   */
  function file(it, among) {
    const tone = { added: "allow", deleted: "deny" }[it.what] ?? "alert";
    const name = h(
      "summary",
      {},
      h("span", { class: `badge ${tone}` }, it.what),
      " ",
      h("span", { class: "mono name" }, it.text),
    );
    const text =
      it.patch === null ? h("p", { class: "soft" }, "This is too long to show here.") : patch(it.patch);
    const undoIt = () => takeBack?.({ step: step || undefined, file: it });
    return h(
      "li",
      { "data-key": it.what + it.text },
      h("details", { open: among <= 3 }, name, text),
      takeBack && button("Undo", undoIt, { class: "quiet", "aria-label": `Undo ${it.text}` }),
    );
  }
  return h(
    "details",
    { class: "diff", "data-version": version, ontoggle },
    h("summary", {}, title),
    h("div", { "data-own": "diff" }),
  );
}

/**
 * Asks, and then undoes while it shows how far that has come. Returns the outcome, or nothing if the user declined.
 * @param {string} id
 * @param {Undoing} what
 */
export async function undo(id, { step, file }) {
  const [force, onwards] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox" })];
  const subject = file?.text ?? (step ? `step ${step}` : "all that this run changed");
  const explained = [
    h(
      "p",
      {},
      `It is put back as it was before ${step ? `step ${step}` : "the run"}. What that replaces is kept in the journal.`,
    ),
    step && h("label", { class: "row" }, onwards, "Undo the steps after it too"),
    h("label", { class: "row" }, force, "Replace later edits too"),
  ];
  if ((await choose(`Undo ${subject}?`, explained, { no: "Cancel", yes: "Undo" })) === "no") return null;

  const [path, progress] = [`runs/${encodeURIComponent(id)}`, h("div", { role: "status" })];
  const waiting = dialog(`Undoing ${subject}`, progress);
  const follow = async () => {
    for (let done = /** @type {[number, number] | null} */ (null); waiting.open; await pause(250)) {
      const bar = h("progress", { value: done?.[0], max: done?.[1], "aria-label": "Undoing" });
      refresh(
        progress,
        bar,
        h("p", {}, done ? `${number(done[0])} of ${number(done[1])} paths` : "Finding what to put back…"),
      );
      done = (await api(`${path}/progress`).catch(() => done)) ?? done;
    }
  };
  follow();
  try {
    const body = { paths: file?.paths ?? [], step, onwards: onwards.checked, force: force.checked };
    const { text, complete } = /** @type {{ text: string, complete: boolean }} */ (
      await api(`${path}/undo`, { body })
    );
    return h("pre", { class: `note ${complete ? "allow" : "alert"}` }, laidOut(text));
  } catch (error) {
    return h("pre", { class: "note deny", role: "alert" }, cause(error));
  } finally {
    waiting.close();
  }
}
