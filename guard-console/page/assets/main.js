// Shows the page that the address names, and keeps the theme.

import { fill, h, one } from "./dom.js";
import { overview } from "./overview.js";
import { empty } from "./parts.js";
import { policy } from "./policy.js";
import { attend, questions } from "./questions.js";
import { run } from "./run.js";
import { stream } from "./stream.js";

/** @type {Record<string, Page>} */
const PAGES = { "/": overview, "/stream": stream, "/questions": questions, "/policy": policy, "/run": run };
const main = one("main");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
let leaving = new AbortController();

function navigate() {
  leaving.abort();
  leaving = new AbortController();
  const route = URL.parse(location.hash.slice(1) || "/", location.origin) ?? new URL(location.origin);
  const links = [...document.querySelectorAll("header nav a")];
  const leadsTo = (/** @type {string} */ address) => links.find((it) => it.getAttribute("href") === address);
  const current = leadsTo(location.hash) ?? leadsTo(`#${route.pathname}`);
  for (const link of links) {
    link.setAttribute("aria-current", link === current ? "page" : "false");
  }
  document.querySelector("dialog")?.close();
  fill(main);
  (PAGES[route.pathname] ?? overview)(main, route, leaving.signal);
}

/** @param {string | null} chosen Null leaves it to the system. */
function setTheme(chosen) {
  if (chosen) document.documentElement.dataset.theme = chosen;
  const isDark = chosen ? chosen === "dark" : systemIsDark.matches;
  fill(one("#theme"), isDark ? "Light theme" : "Dark theme");
  one("#theme").onclick = () => {
    localStorage.setItem("theme", isDark ? "light" : "dark");
    setTheme(localStorage.getItem("theme"));
  };
}

systemIsDark.onchange = () => setTheme(localStorage.getItem("theme"));
setTheme(localStorage.getItem("theme"));
one("#skip").onclick = () => main.focus();

if (sessionStorage.getItem("token")) {
  addEventListener("hashchange", () => {
    navigate();
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (
      event.key !== "/" ||
      !(search instanceof HTMLElement) ||
      document.activeElement?.matches("input, textarea")
    )
      return;
    event.preventDefault();
    search.focus();
  });
  navigate();
  attend();
} else {
  fill(
    main,
    h(
      "div",
      { class: "card" },
      empty(
        "This page needs its link",
        "Open the whole link that ",
        h("code", {}, "guard console"),
        " printed.",
      ),
    ),
  );
}
