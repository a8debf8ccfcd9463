// Talks to the console's server.

import { laidOut, one, refresh } from "./dom.js";

const given = new URLSearchParams(location.search).get("token");
if (given) {
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", `/${location.hash}`);
}

/**
 * @template Reply
 * @param {string} path
 * @param {{ body?: object, method?: string, signal?: AbortSignal }} options
 * @returns {Promise<Reply>}
 */
export async function api(path, { body, method = body ? "POST" : "GET", signal } = {}) {
  const headers = {
    authorization: `Bearer ${sessionStorage.getItem("token")}`,
    "content-type": "application/json",
  };
  const response = await fetch(`/api/${path}`, { method, headers, body: JSON.stringify(body), signal }).catch(
    () => {
      throw new Error("The console has stopped. Run `guard console` again, and open its new link.");
    },
  );
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {unknown} error */
export function cause(error) {
  const text = error instanceof Error ? error.message : String(error);
  return laidOut(text.replace(/^./, (it) => it.toUpperCase()).replace(/(?<=[\w`)])$/, "."));
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @type {Map<unknown, unknown>} By whoever has met it. */
const troubles = new Map();

/**
 * Says at the top of the window what is wrong. Meanwhile nothing on the page counts as live.
 * @param {unknown} source
 * @param {unknown} error Null once it is over.
 */
export function report(source, error) {
  if (error) troubles.set(source, error);
  else troubles.delete(source);
  const [first] = troubles.values();
  refresh(one("#trouble"), troubles.size > 0 && [cause(first), " What you see may be out of date."]);
  one("#trouble").hidden = troubles.size === 0;
  document.body.classList.toggle("stale", troubles.size > 0);
  document.documentElement.style.setProperty("--trouble", `${one("#trouble").offsetHeight}px`);
}

/**
 * Repeats a step until the signal, and shows why while it fails.
 * @param {AbortSignal} signal
 * @param {() => Promise<number>} step Returns how many milliseconds to wait before the next.
 */
export async function repeat(signal, step) {
  signal.addEventListener("abort", () => report(step, null));
  while (!signal.aborted) {
    let wait = 2000;
    try {
      wait = await step();
      if (troubles.has(step)) report(step, null);
    } catch (error) {
      if (signal.aborted) return;
      report(step, error);
    }
    await pause(wait);
  }
}

/**
 * Keeps showing what a route replies, whenever that has changed.
 * @template Reply
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(reply: Reply) => void} show
 * @param {(reply: Reply) => number} wait
 */
export function watch(path, signal, show, wait) {
  let last = "";
  return repeat(signal, async () => {
    const reply = /** @type {Reply} */ (await api(path, { signal }));
    const now = JSON.stringify(reply);
    if (now !== last && !signal.aborted) show(reply);
    last = now;
    return wait(reply);
  });
}
