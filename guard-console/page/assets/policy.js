// The policy editor. The text is the policy, and the list of rules is read from it.

import { api, cause, repeat } from "./api.js";
import { fill, h, laidOut, refresh, settled } from "./dom.js";
import { confirmReplacing, inherited } from "./inherited.js";
import { badge, button, card, counted, empty, heading } from "./parts.js";
import { describe, ruleForm } from "./rule-form.js";
import { save } from "./saving.js";
import { replay, whatIf } from "./trials.js";

/**
 * It outlasts a visit to another page, and a reload.
 * @type {Draft | null}
 */
let draft = JSON.parse(sessionStorage.getItem("draft") ?? "null");
const isEdited = () => draft !== null && draft.text !== draft.saved.text;
addEventListener("beforeunload", (event) => isEdited() && event.preventDefault());

/** @type {Page} */
export function policy(main, route, signal) {
  const loading = new AbortController();
  repeat(AbortSignal.any([signal, loading.signal]), async () => {
    if (!draft || !isEdited()) {
      const saved = /** @type {PolicyFile} */ (await api("policy", { signal }));
      draft = { saved, text: saved.text, replacing: [], lost: draft?.lost ?? [] };
    }
    loading.abort();
    editor(main, route, signal, draft);
    return 0;
  });
}

/**
 * @param {HTMLElement} main
 * @param {URL} route
 * @param {AbortSignal} signal
 * @param {Draft} state
 */
function editor(main, route, signal, state) {
  const checkSoon = settled(check);
  /** @type {HTMLTextAreaElement} */
  const area = h("textarea", {
    spellcheck: "false",
    wrap: "off",
    autocapitalize: "off",
    "aria-label": "The policy's text",
    "aria-describedby": "mistake",
    oninput: () => edit(area.value),
  });
  const [gutter, mark] = [
    h("pre", { class: "gutter", "aria-hidden": "true" }),
    h("div", { class: "mark", hidden: true }),
  ];
  const [mistake, rules, status] = [h("div", { id: "mistake" }), h("div"), h("div", { role: "status" })];
  const [keep, discard] = [
    button("Save", store, { class: "primary", disabled: true }),
    button("Discard edits", reload),
  ];
  const back = button("", bringBack);
  const text = () => state.text;
  const [trials, others] = [
    [whatIf(text, state.saved.profiles), replay(text, route.searchParams.get("run"), signal)],
    inherited(),
  ];
  /** @type {Child} What the last save came to. It stands until the next edit. */
  let said = null;

  /** @param {string} value */
  function edit(value) {
    state.text = value;
    if (area.value !== value) area.value = value;
    const lines = value.split("\n");
    area.rows = Math.max(lines.length + 1, 14);
    fill(gutter, laidOut(lines.map((_, index) => index + 1).join("\n")));
    discard.disabled = !isEdited();
    back.hidden = state.lost.length === 0;
    fill(back, `Bring back ${state.lost.at(-1)?.what}`);
    said = null;
    fill(status, h("p", { class: "note" }, "Checking…"));
    for (const it of trials) it.dispatchEvent(new Event("edited"));
    checkSoon();
    try {
      sessionStorage.setItem("draft", JSON.stringify(state));
    } catch {
      sessionStorage.removeItem("draft");
    }
  }

  /**
   * An edit that loses some of the text, which can then be brought back.
   * @param {string} what
   * @param {string} value
   */
  function lose(what, value) {
    state.lost = [...state.lost.slice(-19), { what, text: state.text, left: value }];
    edit(value);
    back.focus();
  }

  function bringBack() {
    const last = state.lost.pop();
    // What was typed since is not lost either.
    if (last && last.left !== state.text)
      state.lost.push({ what: "your later edits", text: state.text, left: last.text });
    edit(last?.text ?? state.text);
    if (back.hidden) area.focus({ preventScroll: true });
  }

  async function check() {
    const body = { text: state.text };
    const checked = /** @type {Checked} */ (
      await api("policy/check", { body, signal }).catch((error) => ({
        rules: null,
        error: { line: null, message: error.message, whole: error.message },
      }))
    );
    if (body.text !== state.text) return;
    const { error, findings = [] } = checked;
    // A consent ends with the rule that it was given for.
    if (!error)
      state.replacing = state.replacing.filter((id) => checked.replaced?.some((it) => it.id === id));
    keep.disabled = !!error || !isEdited();
    area.setAttribute("aria-invalid", `${!!error}`);
    mark.hidden = !error?.line;
    mark.style.setProperty("--line", `${error?.line}`);
    fill(mark, h("span", {}, error?.message));
    fill(mistake, error && h("pre", { class: "note deny", tabindex: 0 }, laidOut(error.whole)));
    const size = `${counted(checked.in_force ?? 0, "rule")} and ${counted(checked.rails ?? 0, "rail")}, with what it extends`;
    const doubts = findings.length ? ` See the ${counted(findings.length, "warning")} on your rules.` : "";
    const fine = h(
      "p",
      { class: `note ${doubts ? "alert" : "allow"}` },
      `Valid: ${size}.${isEdited() ? " Not saved yet." : ""}${doubts}`,
    );
    const wrong = h("p", { class: "note deny" }, error?.line ? `Line ${error.line}: ` : "", error?.message);
    fill(status, said ?? (error ? wrong : fine));
    const ofRails = findings.filter((it) => !checked.rules?.some(([, rule]) => rule?.id === it.id));
    refresh(
      rules,
      list(checked, body.text),
      ofRails.map((it) => h("p", { class: "note alert" }, `The rail ${it.id} ${it.text}`)),
    );
    others.element.hidden = !checked.inherited;
    others.show(checked.inherited ?? []);
    trials[0].dispatchEvent(new Event(error ? "edited" : "checked"));
  }

  /** @param {Replacement[]} replaced */
  async function mayReplace(replaced) {
    const isMeant = await confirmReplacing(replaced);
    if (isMeant) state.replacing.push(...replaced.map((it) => it.id));
    return isMeant;
  }

  /**
   * @param {Checked} checked
   * @param {string} listed The text that was checked. In a later one, a rule may have another place.
   */
  function list({ rules, findings = [] }, listed) {
    if (!rules) return empty("The text cannot be read", "Mend it first, and its rules are listed here.");
    if (rules.length === 0)
      return empty(
        "No rules of your own yet",
        "The inherited rules apply. Add a rule to allow or refuse more.",
      );
    const each = rules.map(([, rule], index) => {
      const id = String(rule?.id ?? "");
      const remove = async () => {
        if (listed !== state.text) return;
        const removed = /** @type {Promise<{ text: string }>} */ (
          api("policy/rule", { body: { text: listed, index } })
        );
        await removed.then((it) => lose(`the rule ${id}`, it.text), fail("Not removed"));
      };
      return h(
        "li",
        {},
        h(
          "div",
          {},
          badge(String(rule?.action ?? "").toLowerCase()),
          " ",
          h("strong", {}, id),
          h("div", { class: "mono soft cut" }, describe(rule ?? {})),
          findings
            .filter((it) => it.id === id)
            .map((it) => h("p", { class: "note alert" }, `This rule ${it.text}`)),
        ),
        button("Edit", () => listed === state.text && ruleForm(listed, index, rule ?? {}, edit, mayReplace), {
          class: "quiet",
          "aria-label": `Edit ${id}`,
        }),
        button("Remove", remove, { class: "quiet", "aria-label": `Remove ${id}` }),
      );
    });
    return h("ul", { class: "rules" }, each);
  }

  /** @param {Child} note */
  function say(note) {
    said = note;
    fill(status, note);
  }

  /** @param {string} what */
  const fail = (what) => (/** @type {unknown} */ error) =>
    say(h("pre", { class: "note deny", role: "alert" }, `${what}. `, cause(error)));

  let isSaving = false;
  async function store() {
    if (isSaving || !isEdited()) return;
    isSaving = true;
    const outcome = await save(state).catch(fail("Not saved"));
    isSaving = false;
    if (outcome === null) say(h("p", { class: "note alert" }, "Not saved."));
    if (!outcome) return;
    state.saved = outcome.file;
    if (!outcome.isSaved) return lose("your edits", outcome.file.text);
    edit(state.text);
    say(
      h(
        "p",
        { class: "note allow" },
        "Saved. New runs get it, and a live one with ",
        h("code", {}, "guard reload RUN"),
        ".",
      ),
    );
  }

  async function reload() {
    await /** @type {Promise<PolicyFile>} */ (api("policy")).then((file) => {
      state.saved = file;
      lose("your edits", file.text);
    }, fail("Not discarded"));
  }

  const onkey = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!document.querySelector("dialog")) store();
  };
  addEventListener("keydown", onkey, { signal });
  const add = button("Add a rule", () => ruleForm(state.text, null, { action: "deny" }, edit, mayReplace));
  fill(
    main,
    heading("Policy", [h("span", { class: "mono" }, state.saved.file), !state.saved.version && " (new)"]),
    h("div", { class: "toolbar" }, status, h("div", { class: "row" }, back, discard, keep)),
    h(
      "div",
      { class: "pair top" },
      h(
        "div",
        { class: "stack" },
        card("Text", "comments are kept", h("div", { class: "code" }, gutter, area, mark), mistake),
        others.element,
      ),
      h("div", { class: "stack" }, card("Your rules", add, rules), trials),
    ),
  );
  edit(state.text);
}
