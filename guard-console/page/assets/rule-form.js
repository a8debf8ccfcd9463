// The form for one rule. It sends only what was changed, so the rest stays as it is written.

import { api, cause } from "./api.js";
import { fill, h } from "./dom.js";
import { button, dialog, field, select } from "./parts.js";

const ACTIONS = {
  allow: "allow",
  alert: "alert: allow, and flag it",
  redact: "redact: read with placeholders",
  ask: "ask a person",
  deny: "deny",
  kill: "kill: deny, and end the run",
};
/** Each with its label and an example. */
const PATTERNS = {
  files: ["Read and write", "**/*.pem"],
  read: ["Read", "~/data"],
  write: ["Write", "~/project/db/migrations"],
  exec: ["Commands", "terraform destroy"],
  connect: ["Destinations", "*.example.com:443"],
  http: ["HTTP requests", "GET api.example.com/v1"],
  except: ["Except", "What this rule leaves to the others"],
};
const REGEX = "regex: ";

/**
 * @param {unknown} value One pattern, or a list.
 * @returns {string[]}
 */
export function lines(value) {
  if (Array.isArray(value)) return value.flatMap(lines);
  return value && typeof value === "object"
    ? Object.values(value).map((it) => REGEX + it)
    : value
      ? [String(value)]
      : [];
}

/** @param {string} text */
function patterns(text) {
  const all = text
    .split("\n")
    .map((it) => it.trim())
    .filter(Boolean);
  const values = all.map((it) => (it.startsWith(REGEX) ? { regex: it.slice(REGEX.length) } : it));
  return values.length > 1 ? values : (values[0] ?? null);
}

/** @param {Fields} rule */
export function describe(rule) {
  return Object.keys(PATTERNS)
    .filter((key) => rule[key])
    .map((key) => `${key}: ${lines(rule[key]).join(", ")}`)
    .join(" · ");
}

/**
 * @param {string} text The policy.
 * @param {number | null} index Null for a new rule.
 * @param {Fields} rule
 * @param {(text: string) => void} done
 * @param {(replaced: Replacement[]) => Promise<boolean>} mayReplace
 */
export function ruleForm(text, index, rule, done, mayReplace) {
  const input = (/** @type {string} */ name, required = false) =>
    h("input", { name, required, value: String(rule[name] ?? "").trim(), autocomplete: "off" });
  const areas = Object.entries(PATTERNS).map(([name, [label, placeholder]]) => {
    const area = h("textarea", { name, placeholder, rows: 2, class: "mono", spellcheck: "false" });
    area.value = lines(rule[name]).join("\n");
    return field(label, area);
  });
  const mistake = h("div", { role: "alert" });
  const form = h(
    "form",
    { onsubmit: apply },
    h(
      "div",
      { class: "pair" },
      field("Id", input("id", true)),
      field("Action", select(ACTIONS, String(rule.action).toLowerCase(), { name: "action" })),
      areas,
    ),
    h(
      "small",
      {},
      "One pattern a line. The strictest rule that matches decides. Labels and conditions are set in the text.",
    ),
    field("Reason", input("reason"), "The agent reads this when it is refused."),
    mistake,
    h(
      "div",
      { class: "row end" },
      button("Cancel", () => shown.close()),
      h("button", { class: "primary" }, "Apply"),
    ),
  );
  const before = new FormData(form);
  const shown = dialog(index === null ? "Add a rule" : "Edit the rule", form);

  /** @param {Event} event */
  async function apply(event) {
    event.preventDefault();
    const changed = [...new FormData(form)].filter(
      ([name, value]) => index === null || value !== before.get(name),
    );
    const fields = Object.fromEntries(
      changed.map(([name, it]) => [
        name,
        name in PATTERNS ? patterns(String(it)) : String(it).trim() || null,
      ]),
    );
    try {
      const body = /** @type {{ text: string }} */ (
        await api("policy/rule", { body: { text, index, fields } })
      );
      const { error, rules, replaced = [] } = /** @type {Checked} */ (await api("policy/check", { body }));
      const place = index ?? (rules?.length ?? 0) - 1;
      const isIn = (/** @type {number} */ line) =>
        rules && line >= rules[place][0] && line < (rules[place + 1]?.[0] ?? Infinity);
      const earlier = /** @type {Checked} */ (await api("policy/check", { body: { text } }));
      if (error?.line && (isIn(error.line) || !earlier.error))
        throw new Error([error.message, error.help].filter(Boolean).join("\n"));
      const id = new FormData(form).get("id")?.toString().trim();
      const fresh = replaced.filter((it) => it.id === id && id !== rule.id);
      if (fresh.length > 0 && !(await mayReplace(fresh))) return;
      shown.close();
      done(body.text);
    } catch (error) {
      fill(mistake, h("pre", { class: "note deny" }, cause(error)));
    }
  }
}
