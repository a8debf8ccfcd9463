// Trying the edited policy out: on one request, and on all those of a past run.

import { api, cause } from "./api.js";
import { fill, h, settled } from "./dom.js";
import { badge, card, counted, field, number, select, table, when } from "./parts.js";

const REQUESTS = {
  read: "read a file",
  write: "write a file",
  exec: "start a program",
  shell: "run a shell line",
  connect: "reach a host",
  http: "send an HTTP request",
};
/** @type {Record<string, string>} */
const EXAMPLES = {
  read: "~/.ssh/id_ed25519",
  write: ".git/hooks/pre-commit",
  exec: "git push --force",
  shell: "make && cat .env",
  connect: "example.com:443",
  http: "POST api.example.com/v1/items",
};

/**
 * It drops its answer when it is sent the event `edited`, and judges again at `checked`.
 * @param {() => string} text
 * @param {string[]} profiles
 */
export function whatIf(text, profiles) {
  const profile = select(
    { none: "Any other command", ...Object.fromEntries(profiles.map((it) => [it, it])) },
    "none",
  );
  const kind = select(REQUESTS, "read");
  const target = h("input", { class: "mono", placeholder: EXAMPLES.read, spellcheck: "false" });
  const workspace = h("input", {
    class: "mono",
    placeholder: "Where the console was started",
    spellcheck: "false",
  });
  const answer = h("div", { role: "status" });
  let asked = 0;

  async function judge() {
    const turn = ++asked;
    target.placeholder = EXAMPLES[kind.value];
    if (!target.value.trim()) return fill(answer);
    const body = {
      text: text(),
      kind: kind.value,
      target: target.value,
      workspace: workspace.value,
      profile: profile.value,
    };
    const shown = await /** @type {Promise<{ edited: Ruling, saved: Ruling | null }>} */ (
      api("policy/explain", { body })
    ).then(
      ({ edited, saved }) =>
        h(
          "div",
          { class: "note" },
          h(
            "div",
            {},
            badge(edited.action),
            " by ",
            h("strong", {}, edited.rule),
            edited.reason && `: ${edited.reason}`,
          ),
          h("div", { class: "mono soft" }, `${edited.kind} ${edited.target}`),
          edited.remark && h("div", {}, edited.remark),
          h(
            "small",
            {},
            `In the workspace ${edited.workspace}`,
            edited.made_up && ", which is made up: no run starts in your home folder",
          ),
          saved &&
            saved.action !== edited.action &&
            h("div", {}, "As saved: ", badge(saved.action), ` by ${saved.rule}`),
        ),
      (error) => h("pre", { class: "note deny" }, cause(error)),
    );
    if (turn === asked) fill(answer, shown);
  }

  function drop() {
    asked++;
    fill(answer);
  }
  const judgeSoon = settled(judge);
  const oninput = () => {
    drop();
    judgeSoon();
  };
  const form = h("form", { class: "trial", oninput, onsubmit: (event) => event.preventDefault() }, [
    field("An agent tried to", kind),
    field("Which", target),
    field("Agent", profile),
    field("In the workspace", workspace),
  ]);
  const element = card("What would happen if", "under the edited text", form, answer);
  element.addEventListener("edited", drop);
  element.addEventListener("checked", judge);
  return element;
}

/**
 * It drops its result when it is sent the event `edited`.
 * @param {() => string} text
 * @param {string | null} chosen A run's id.
 * @param {AbortSignal} signal
 */
export function replay(text, chosen, signal) {
  let asked = 0;
  const drop = () => {
    asked++;
    if (!go.disabled) fill(result);
  };
  const runs = h("select", { oninput: drop });
  const go = h("button", { disabled: true }, "Replay");
  const result = h("div", { role: "status" });

  async function list() {
    /** @type {Overview} */
    let all;
    do all = await api("overview?minutes=43200", { signal });
    while (all.progress < 1);
    const choices = all.runs.map((it) => [it.id, `${it.name} · ${when(it.time)} · ${it.id}`]);
    if (chosen && !all.runs.some((it) => it.id === chosen)) choices.unshift([chosen, chosen]);
    fill(
      runs,
      choices.map(([value, name]) => h("option", { value, selected: value === chosen }, name)),
    );
    go.disabled = choices.length === 0;
    if (go.disabled) fill(result, h("p", { class: "soft" }, "Once there is a run, you can replay it here."));
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const turn = ++asked;
    fill(result, h("progress", { "aria-label": "Replaying" }));
    const replayed = /** @type {Promise<Replayed>} */ (
      api("policy/replay", { body: { text: text(), run: runs.value }, signal })
    );
    const shown = await replayed.then(report, (error) => h("pre", { class: "note deny" }, cause(error)));
    if (turn === asked) fill(result, shown);
  }

  list().catch((error) => fill(result, h("pre", { class: "note" }, cause(error))));
  const element = card(
    "Replay a run",
    "against the edited text",
    h("form", { class: "row bottom", onsubmit }, field("Run", runs), go),
    result,
  );
  element.addEventListener("edited", drop);
  return element;
}

/** @param {Replayed} replayed */
function report({ changes, judged, changed, left_out, cut }) {
  /** @param {boolean} byEdit */
  const listed = (byEdit) => {
    const rows = changes
      .filter(([it]) => it.by_edit === byEdit)
      .map(([it, count]) =>
        h(
          "tr",
          {},
          h(
            "td",
            {},
            `${it.kind} `,
            h("span", { class: "mono" }, it.target),
            count > 1 && h("small", {}, ` ×${number(count)}`),
          ),
          h("td", {}, badge(it.was), h("div", { class: "soft" }, it.was_rule)),
          h("td", {}, badge(it.now), h("div", { class: "soft" }, it.rule)),
        ),
      );
    return rows.length > 0 && table(["Request*", "Was", "Would be"], rows, "replayed");
  };
  const others = listed(false);
  return [
    h(
      "p",
      { class: `note ${changed ? "alert" : left_out ? "" : "allow"}` },
      `Your edits change ${changed ? number(changed) : "none"} of ${counted(judged, "verdict")}${left_out ? " that can be replayed" : ""}.`,
    ),
    listed(true),
    others && [
      h(
        "p",
        { class: "soft" },
        "The run had other rules than the saved text has. These would change under the saved text too.",
      ),
      others,
    ],
    cut && h("p", { class: "soft" }, "Only the first are listed."),
    left_out > 0 &&
      h(
        "p",
        { class: "soft" },
        `${number(left_out)} more cannot be replayed. Those are the verdicts of rails, limits and built-in rules, and the ones that depend on something the records do not hold, such as what a moved folder had in it.`,
      ),
  ];
}
