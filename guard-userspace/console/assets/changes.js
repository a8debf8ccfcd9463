// What a run changed in its workspace, and putting that back.

import { api, cause } from "./api.js";
import { fill, h, laidOut } from "./dom.js";
import { button, card, dialog, empty } from "./parts.js";

const ENTRY = /^(added|deleted|modified|moved|mode|touched) +(.*?)( {2}\d+ -> \d+)?( {2}\(edited since\))?$/;
const MOST_FILES = 500;

/**
 * @param {HTMLElement} place
 * @param {Story} story
 * @param {AbortSignal} signal
 * @param {Child} [outcome] Of the latest undo.
 */
export async function changes(place, story, signal, outcome) {
  const path = `runs/${encodeURIComponent(story.id)}`;

  /** @param {string[]} paths */
  function confirm(paths) {
    const force = h("input", { type: "checkbox" });
    const undo = async () => {
      asking.close();
      const body = { paths, force: force.checked };
      const said = await /** @type {Promise<{ text: string, complete: boolean }>} */ (
        api(`${path}/undo`, { body })
      ).then(
        (it) =>
          h("pre", { class: `note ${it.complete ? "allow" : "alert"}`, role: "status" }, laidOut(it.text)),
        (error) => h("pre", { class: "note deny", role: "alert" }, cause(error)),
      );
      changes(place, story, signal, said);
    };
    const asking = dialog(
      paths.length ? `Undo ${paths.join(" and ")}?` : "Undo all that this run changed?",
      h("p", {}, "It is put back as it was before the run. What that replaces is kept in the journal."),
      h("label", { class: "row" }, force, "Replace later edits too"),
      h(
        "div",
        { class: "row end" },
        button("Cancel", () => asking.close(), { autofocus: true }),
        button("Undo", undo, { class: "primary" }),
      ),
    );
  }

  try {
    const diff = /** @type {{ text: string, cut: boolean }} */ (await api(`${path}/diff`, { signal }));
    const all = entries(diff.text);
    const shown = all.slice(0, MOST_FILES).map(({ what, name, remark, lines }) => {
      const paths = what === "moved" ? name.split(" -> ") : [name];
      // An escaped name is not the file's own.
      const canUndo = !story.live && !name.includes("\\") && paths.length <= 2;
      const tone = { added: "allow", deleted: "deny" }[what] ?? "alert";
      const title = h(
        "summary",
        { "data-key": name },
        h("span", { class: `badge ${tone}` }, what),
        " ",
        h("span", { class: "mono" }, name),
        h("small", {}, remark),
      );
      /** @type {HTMLElement} */
      const details = h(
        "details",
        { ontoggle: () => details.children.length === 1 && details.append(patch(lines)) },
        title,
      );
      return h(
        "li",
        {},
        details,
        canUndo && button("Undo", () => confirm(paths), { class: "quiet", "aria-label": `Undo ${name}` }),
      );
    });
    const tools = story.live
      ? [
          "Undo waits until the run has ended.",
          button("Refresh", () => changes(place, story, signal), { "data-key": "refresh" }),
        ]
      : all.length > 0 && button("Undo everything", () => confirm([]));
    const nothing = empty(
      "No changes",
      "The workspace is as it was before this run, or the run's journal is not kept.",
    );
    const cut =
      (diff.cut || all.length > MOST_FILES) &&
      h(
        "div",
        { class: "foot" },
        "This is too long to show whole: ",
        h("code", {}, `guard diff --patch ${story.id}`),
      );
    fill(
      place,
      card(
        "Changes in the workspace",
        tools,
        outcome,
        all.length ? h("ul", { class: "changes" }, shown) : nothing,
        cut,
      ),
    );
  } catch (error) {
    fill(place, card("Changes in the workspace", null, h("pre", { class: "note deny" }, cause(error))));
  }
}

/** @param {string} text As `guard diff --patch` prints it. */
function entries(text) {
  /** @type {{ what: string, name: string, remark: string, lines: string[] }[]} */
  const all = [];
  for (const line of text.split("\n")) {
    const [, what, name, mode = "", since = ""] = ENTRY.exec(line) ?? [];
    if (what) all.push({ what, name, remark: mode + since, lines: [] });
    else if (line) all.at(-1)?.lines.push(line);
  }
  const isHistory = (/** @type {{ name: string }} */ it) => Number(it.name.startsWith(".git/"));
  return all.sort((a, b) => isHistory(a) - isHistory(b));
}

/** @param {string[]} lines */
function patch(lines) {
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
