// The questions that wait for a person, which are watched on every page, and the answers that hold for always.

import { api, cause, pause, report, watch } from "./api.js";
import { fill, h, one, refresh } from "./dom.js";
import { badge, button, card, command, counted, empty, facts, heading, table, when } from "./parts.js";

const ANSWERS = { no: "Refuse", once: "Allow once", run: "Allow for this run", always: "Always allow" };
/** @type {Record<string, string>} */
const OUTCOMES = {
  no: "Refused",
  once: "Allowed once",
  run: "Allowed for the run",
  always: "Allowed for always",
};
/** How long answers are off after the list has moved, so that a click meant for one question cannot land on another. */
const STEADY = 700;
const MOST_PAST = 20;

/** @type {Question[]} */
let waiting = [];
/** @type {unknown} Why no question can come. */
let trouble = null;
/** @type {{ question: Question, time: number, outcome: string }[]} The latest that no longer wait, the newest first. */
let past = JSON.parse(sessionStorage.getItem("questions") ?? "[]");
/** @type {Map<string, string>} By id, how this page's answer went. */
const answered = new Map();
const news = new EventTarget();

/** @param {Question} it */
const subjectOf = (it) => (it.kind === "exec" ? command(it.argv) : it.target);

/** @param {Question} question */
function ended(question) {
  const time = Date.now();
  const isLate = time > (question.deadline ?? Infinity) - 500;
  const unknown = trouble ? "The console lost sight of it" : "Answered elsewhere, or withdrawn";
  return { question, time, outcome: isLate ? "Refused: no answer came in time" : unknown };
}

/** The server holds each request until the list changes, so no timer of a hidden tab delays this. */
export async function attend() {
  for (let known = "unknown"; ; ) {
    /** @type {{ state: string, trouble: unknown, questions: Question[] }} */
    let now;
    try {
      now = await api(`questions?${new URLSearchParams({ known })}`);
    } catch (error) {
      now = { state: "failed", trouble: error, questions: [] };
    }
    if (now.state === known) {
      if (known === "failed") await pause(2000);
      continue;
    }
    const gone = waiting.filter(
      (old) => !now.questions.some((it) => it.key === old.key && it.run_id === old.run_id),
    );
    [known, trouble, waiting] = [now.state, now.trouble, now.questions];
    past = [...gone.map(ended), ...past].slice(0, MOST_PAST);
    report(attend, trouble);
    one("#waiting").hidden = waiting.length === 0;
    fill(one("#waiting"), waiting.length);
    fill(one("#news"), waiting.length > 0 && `${counted(waiting.length, "question")} waiting`);
    document.title = waiting.length ? `(${waiting.length}) guard` : "guard";
    announce();
  }
}

function announce() {
  for (const it of past) it.outcome = answered.get(it.question.id) ?? it.outcome;
  sessionStorage.setItem("questions", JSON.stringify(past));
  news.dispatchEvent(new Event("change"));
}

/**
 * The waiting questions of one run, or of all, kept up to date.
 * @param {string | null} run
 * @param {AbortSignal} signal
 */
export function waitingFor(run, signal) {
  const list = h("fieldset", { class: "stack", "aria-label": "Questions" });
  /** @type {string[]} */
  let shown = [];
  let timer = 0;
  function show() {
    const own = waiting.filter((it) => run === null || it.run_id === run);
    const hasMoved = own.some((it, index) => shown[index] !== it.id && (index === 0 || index < shown.length));
    shown = own.map((it) => it.id);
    const nothing = trouble
      ? empty("No question can reach you", cause(trouble))
      : empty(
          "No question is waiting",
          "A force push, or a host that the policy does not know, would appear here.",
        );
    list.hidden = run !== null && own.length === 0;
    refresh(list, own.length ? own.map(question) : h("div", { class: "card" }, nothing));
    if (!hasMoved) return;
    list.disabled = true;
    clearTimeout(timer);
    timer = setTimeout(() => list.removeAttribute("disabled"), STEADY);
  }
  const ticking = setInterval(show, 500);
  signal.addEventListener("abort", () => clearInterval(ticking));
  news.addEventListener("change", show, { signal });
  show();
  return list;
}

/** @type {Page} */
export function questions(main, _, signal) {
  const [earlier, always] = [h("div", { role: "status" }), h("div")];
  fill(
    main,
    heading("Questions", "While the console is open in a browser, a rule that asks waits for you here."),
    h("div", { class: "stack" }, waitingFor(null, signal), earlier, always),
  );
  function showPast() {
    const rows = past.map(({ question, time, outcome }) =>
      h(
        "tr",
        { "data-key": question.id },
        h("td", { class: "mono" }, subjectOf(question)),
        h("td", {}, question.run),
        h("td", { class: outcome.startsWith("Refused") && "deny" }, outcome),
        h("td", { class: "soft" }, when(time, true)),
      ),
    );
    earlier.hidden = rows.length === 0;
    refresh(earlier, card("Earlier", "seen in this tab", table(["Request*", "Run", "Outcome", "At"], rows)));
  }
  news.addEventListener("change", showPast, { signal });
  showPast();

  /**
   * @param {Question[]} all
   * @param {Child} [said]
   */
  function showRemembered(all, said) {
    const forget = (/** @type {Question} */ it) =>
      /** @type {Promise<Question[]>} */ (api("remembered/forget", { body: { id: it.id } })).then(
        (rest) => showRemembered(rest),
        (error) => showRemembered(all, h("p", { class: "note deny", role: "alert" }, cause(error))),
      );
    const rows = all.map((it) =>
      h(
        "tr",
        { "data-key": it.id },
        h("td", {}, `${it.kind} `, h("span", { class: "mono" }, subjectOf(it))),
        h("td", {}, it.rule),
        h("td", { class: "mono soft" }, it.workspace),
        h(
          "td",
          {},
          button("Forget", () => forget(it), { "aria-label": `Forget ${subjectOf(it)}` }),
        ),
      ),
    );
    const none = h(
      "p",
      { class: "soft" },
      "None. What you always allow is listed here, and can be taken back.",
    );
    const list = rows.length ? table(["Request*", "Rule", "Workspace", "Take back"], rows) : none;
    refresh(always, card("Always allowed", "live runs too ask again about what you forget", said, list));
  }
  watch("remembered", signal, showRemembered, () => 1000);
}

/** @param {Question} it */
function question(it) {
  const [isExec, subject] = [it.kind === "exec", subjectOf(it)];
  const send = async (/** @type {string} */ answer) => {
    const outcome = await api(`questions/${encodeURIComponent(it.id)}`, { body: { answer } }).then(
      () => OUTCOMES[answer],
      (error) => `Your answer was not taken: ${error.message}`,
    );
    answered.set(it.id, outcome);
    announce();
  };
  const answers = Object.entries(ANSWERS).map(([answer, text]) =>
    button(text, () => send(answer), { class: answer === "once" && "primary" }),
  );
  const left = it.deadline && Math.max(0, Math.ceil((it.deadline - Date.now()) / 1000));
  const time = left !== undefined && `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
  return h(
    "section",
    { class: "card question", "aria-label": `Question from ${it.run}`, "data-key": it.id },
    h(
      "div",
      { class: "title" },
      h("h2", {}, badge("ask"), ` ${it.run}`),
      h("span", { class: "soft" }, [it.kind, it.operation].filter(Boolean).join(", ")),
    ),
    h("p", { class: "subject mono" }, subject),
    /…|\[redacted:/.test(subject) &&
      h(
        "p",
        { class: "note alert" },
        "This is too long to show whole. A yes also covers what is left out or masked.",
      ),
    facts([
      ["Rule", [h("strong", {}, it.rule), it.reason && `: ${it.reason}`]],
      [isExec ? "Program" : "By", isExec ? it.target : command(it.argv)],
      ["In", it.folder],
      ["Under", it.parents.join(" < ")],
    ]),
    h(
      "div",
      { class: "row" },
      answers,
      time &&
        h(
          "span",
          { role: "timer", class: Number(left) < 20 ? "deny" : "soft" },
          `Refused in ${time} with no answer`,
        ),
    ),
    answered.get(it.id)?.startsWith("Your") &&
      h("pre", { class: "note deny", role: "alert" }, answered.get(it.id)),
  );
}
