// Saves the edited policy, once the user has settled whatever stands in the way.

import { api } from "./api.js";
import { h } from "./dom.js";
import { confirmReplacing } from "./inherited.js";
import { choose, patch } from "./parts.js";

/**
 * Returns the file and whether it now has the edits, or nothing if the user has gone back to them.
 * @param {Draft} draft
 * @returns {Promise<{ file: PolicyFile, isSaved: boolean } | null>}
 */
export async function save({ text, saved, replacing }) {
  for (let version = saved.version; ; ) {
    const reply = /** @type {Saving} */ (
      await api("policy", { method: "PUT", body: { text, version, replacing } })
    );
    if (reply.saved) return { file: reply.saved, isSaved: true };
    if (reply.conflict) {
      const told = h(
        "p",
        {},
        "It has changed since this page read it. Saving would remove the lines marked −, and add those marked +.",
      );
      const answers = { back: "Keep editing", theirs: "Use the file's text", mine: "Save mine over it" };
      const answer = await choose("The file has changed", [told, patch(reply.conflict.patch)], answers);
      if (answer !== "mine")
        return answer === "theirs" ? { file: reply.conflict.file, isSaved: false } : null;
      version = reply.conflict.file.version;
      continue;
    }
    const { replaced = [] } = /** @type {Checked} */ (await api("policy/check", { body: { text } }));
    if (!(await confirmReplacing(replaced.filter((it) => reply.replacing?.includes(it.id))))) return null;
    replacing.push(...(reply.replacing ?? []));
  }
}
