// A daemon, a made-up user with a project, that user's console, and a browser on it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import { networkInterfaces } from "node:os";
import { dirname } from "node:path";
import { chromium } from "playwright-core";

const TOP = "/srv";
const UID = 1_900_000_000;
export const HOME = `${TOP}/dev`;
export const PROJECT = `${HOME}/shop`;
export const POLICY = `${HOME}/.config/guard/policy.yaml`;
export const OWN_POLICY = `# The shop's policy.
version: 1
extends: [default]
rules:
  # Agreed with operations.
  - id: migrations
    action: alert # For now.
    write: \${workspace}/db
`;
const env = { PATH: `${TOP}/bin:/usr/bin:/bin`, HOME, GUARD_DIR: `${TOP}/guard` };
const axe = fs.readFileSync(createRequire(import.meta.url).resolve("axe-core"), "utf8");

/** Starts a program as the user. `done` has its status and all that it printed. */
export function start(words, uid = UID) {
  const child = spawn(words[0], words.slice(1), { env, cwd: PROJECT, uid, gid: uid, detached: true });
  let text = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (it) => (text += it));
  return Object.assign(child, { done: once(child, "close").then(([status]) => ({ status, text })) });
}

export const guarded = (name, script, ...flags) =>
  start(["guard", "run", "--name", name, ...flags, "--", "bash", "-c", script]).done;

export const seen = (page, text) => page.getByText(text).first().waitFor();
export const press = (page, name) => page.getByRole("button", { name, exact: true }).last().click();
export const read = (path) => fs.readFileSync(path, "utf8");

/** Waits for an element that can be seen without scrolling. */
export async function inView(page, text) {
  await seen(page, text);
  const { y, height } = await page.getByText(text).first().boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height, `${text} is at ${y}`);
}

/** A click returns before the address changes, while the rows of the old page are still there. */
export async function openOverview(page) {
  await page.getByRole("link", { name: "Overview" }).click();
  await page.locator("nav a[aria-current=page]", { hasText: "Overview" }).waitFor();
}

export async function openRun(page, name) {
  await openOverview(page);
  await page.getByRole("table").getByRole("link", { name, exact: true }).first().click();
  await page.getByRole("heading", { name, exact: true }).waitFor();
}

export function write(path, text) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, text);
  execFileSync("chown", ["-R", `${UID}:${UID}`, HOME]);
}

export async function setUp() {
  assert.deepEqual(networkInterfaces(), {}, "these tests need a network namespace of their own: use ./check");
  // SIOCSIFFLAGS brings loopback up.
  const up =
    "import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))";
  execFileSync("/usr/bin/python3", ["-c", up]);
  execFileSync("mount", ["-t", "tmpfs", "-o", "mode=755", "none", TOP]);
  fs.mkdirSync(`${TOP}/bin`);
  fs.copyFileSync(`${process.env.TARGET}/debug/guard`, `${TOP}/bin/guard`);
  write(`${PROJECT}/README.md`, "# Shop\n");

  const daemon = start(["guard", "daemon"], 0);
  await once(daemon.stderr, "data");
  const server = start(["guard", "console", "--no-open"]);
  const stop = async () => {
    for (const child of [server, daemon]) child.kill();
    await Promise.all([server.done, daemon.done]);
  };
  try {
    const link = String(
      (await once(server.stdout, "data", { signal: AbortSignal.timeout(30_000) }))[0],
    ).trim();
    const args = ["--disable-gpu", "--disable-background-networking"];
    const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
    return { link, browser, daemon, tearDown: () => browser.close().then(stop) };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Runs `work` on a new tab, which must raise no error, break no rule of its policy and ask no other host. */
export async function onPage({ browser, link }, route, work) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 }, locale: "en-GB" });
  page.setDefaultTimeout(20_000);
  const faults = [];
  page.on("pageerror", (it) => faults.push(it));
  page.on("console", (it) => /Content Security|Trusted/.test(it.text()) && faults.push(it.text()));
  page.on("request", (it) => new URL(it.url()).host === new URL(link).host || faults.push(it.url()));
  try {
    await page.goto(link + route);
    await work(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    await page.screenshot({ path: `${process.env.TARGET}/console/failed-${Date.now()}.png`, fullPage: true });
    throw error;
  } finally {
    await page.close();
  }
}

/** On a phone's screen nothing sticks out, and a table's main column has room. */
export async function lookNarrow(page, name) {
  const wide = page.viewportSize();
  await page.setViewportSize({ width: 420, height: 800 });
  await look(page, `${name}-narrow`);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 420, name);
  const widths = await page.locator("td.main:visible").evaluateAll((all) => all.map((it) => it.offsetWidth));
  assert.ok(Math.min(...widths) > 250, `${name}: ${widths}`);
  await page.setViewportSize(wide);
}

/** Keeps a screenshot in each theme, and checks each for contrast, names and roles. */
export async function look(page, name) {
  await page.evaluate(`${axe}; scrollTo(0, 0)`);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({
      path: `${process.env.TARGET}/console/${name}-${colorScheme}.png`,
      fullPage: true,
    });
    const { violations } = await page.evaluate("axe.run({ preload: false, runOnly: ['wcag2a', 'wcag2aa'] })");
    assert.deepEqual(
      violations.flatMap((it) => it.nodes.map((node) => `${name} ${colorScheme} ${it.id}: ${node.html}`)),
      [],
    );
  }
}
