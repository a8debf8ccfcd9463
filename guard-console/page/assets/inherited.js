// The rules that a policy inherits, and the warning before one of them is replaced.

import { h, refresh } from "./dom.js";
import { badge, card, choose, counted, facts } from "./parts.js";
import { lines } from "./rule-form.js";

/** @param {Outline} rule */
function keys({ written }) {
  const shown = (/** @type {[string, unknown]} */ [key, value]) => {
    const text = ["when", "unless"].includes(key) ? JSON.stringify(value) : lines(value).join(", ");
    return /** @type {[string, Child]} */ ([key, h("span", { class: key !== "reason" && "mono" }, text)]);
  };
  return facts(
    Object.entries(written)
      .filter(([key]) => !["id", "action"].includes(key))
      .map(shown),
  );
}

/** A card, and what fills it. */
export function inherited() {
  /** @type {Outline[]} */
  let all = [];
  const list = h("ul", { class: "rules inherited" });
  const search = h("input", {
    "aria-label": "Search the inherited rules",
    placeholder: "An id, path or host",
    oninput: () => show(all),
  });
  const count = h("span");

  /** @param {Outline[]} rules */
  function show(rules) {
    all = rules;
    const words = search.value.trim().toLowerCase();
    const found = all.filter((it) => JSON.stringify(it.written).toLowerCase().includes(words));
    const each = found.map((it) => {
      const title = h(
        "summary",
        {},
        badge(it.action),
        " ",
        h("strong", {}, it.id),
        h("small", {}, ` from ${it.file}`),
      );
      return h("li", { "data-key": it.id }, h("details", {}, title, keys(it)));
    });
    refresh(list, each);
    refresh(count, words ? `${found.length} of ${all.length}` : counted(all.length, "rule"));
  }
  return { element: card("Inherited rules", [count, search], list), show };
}

/**
 * Whether the user means these to go.
 * @param {Replacement[]} replaced
 */
export async function confirmReplacing(replaced) {
  const each = replaced.map(({ id, former, is_rail }) => [
    h(
      "p",
      {},
      "The id ",
      h("strong", {}, id),
      is_rail
        ? " belongs to an inherited rail, which then no longer checks what the model sees and says"
        : ` belongs to an inherited rule from ${former?.file ?? "an agent's profile"}, which then no longer applies`,
      former ? [": ", badge(former.action)] : ".",
    ),
    former && h("div", { class: "note former", tabindex: 0 }, keys(former)),
  ]);
  const advice = h(
    "p",
    { class: "note alert" },
    "Runs may then do what that rule stopped. To keep both, give yours another id.",
  );
  const answers = { no: "Go back", yes: "Replace the inherited rule" };
  return (await choose("Replace an inherited rule?", [each, advice], answers)) === "yes";
}
