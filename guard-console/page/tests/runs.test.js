// What the console says of runs that are live, large, killed or cut off.

import assert from "node:assert/strict";
import fs from "node:fs";
import { after, before, test } from "node:test";
import {
  guarded,
  HOME,
  inView,
  look,
  onPage,
  openOverview,
  openRun,
  POLICY,
  PROJECT,
  press,
  seen,
  setUp,
  start,
  write,
} from "./fixture.js";

let fixture;
before(async () => {
  fixture = await setUp();
});
after(() => fixture.tearDown());

const stop = (name) => start(["guard", "stop", name]).done;
const count = async (locator) => Number((await locator.textContent()).replace(/\D/g, ""));

test("the overview, a run's page and the stream count the same refusals", async () => {
  write(
    POLICY,
    "version: 1\nextends: [default]\nrules:\n- {id: tripwire, action: kill, read: ~/bait, reason: It is bait.}\n",
  );
  write(`${HOME}/bait`, "");
  await guarded("killed", "cat ~/bait");
  await guarded("subshell", "(: >~/.bashrc); true");
  const stopped = guarded("stopped", "sleep 60");
  await onPage(fixture, "", async (page) => {
    await page.getByRole("row", { name: /stopped/ }).waitFor();
    await stop("stopped");
    await stopped;
    await page.getByRole("link", { name: /^Refused 3/ }).click();
    await seen(page, "3 records");
    for (const name of ["stopped", "killed", "subshell"]) {
      await openOverview(page);
      assert.equal(await count(page.getByRole("row", { name }).locator("td").nth(4)), 1, name);
      await openRun(page, name);
      await press(page, "1 refused");
      const refusals = page.getByRole("region", { name: "Refusals" }).locator("tbody tr");
      await refusals.first().waitFor();
      assert.equal(await refusals.count(), 1, name);
    }
    await page.getByRole("button", { name: /Processes/ }).click();
    await page.getByRole("row", { name: /a subshell.*1 refused/ }).waitFor();
    await openRun(page, "killed");
    await seen(page, /by the rule tripwire, for read .*bait: It is bait/);
    await look(page, "killed");
  });
});

test("only files that were written count as such, and a missing journal is not `No changes`", async () => {
  await guarded("writer", ": >/dev/null; echo >~/.bashrc; echo a >one");
  await guarded("unkept", "echo a >two", "--no-undo");
  await onPage(fixture, "", async (page) => {
    await openRun(page, "writer");
    await seen(page, "1 path changed");
    await press(page, "Files written 1");
    await openRun(page, "unkept");
    await seen(page, "its changes are not known");
    fs.rmSync(`${HOME}/.local/state/guard`, { recursive: true });
    await openRun(page, "writer");
    await seen(page, "The run's journal is not kept");
  });
});

test("an undo in a terminal shows on the page, for files that came and went too", async () => {
  await guarded("mover", "touch first; mv first second; true");
  await onPage(fixture, "", async (page) => {
    await openRun(page, "mover");
    await page.getByRole("button", { name: "Undo step 2" }).waitFor();
    await start(["guard", "undo", "mover"]).done;
    await seen(page, "0 paths changed");
    assert.equal(await page.getByRole("button", { name: /Undo/ }).count(), 0);
  });
});

test("many files are counted whole, and their undo shows its progress", async () => {
  await guarded("many", "mkdir many; cd many; for it in {1..12000}; do : >$it; done");
  await onPage(fixture, "", async (page) => {
    await openRun(page, "many");
    await seen(page, "Files written 12,001");
    await seen(page, "12,001 paths changed");
    await press(page, "Undo everything");
    await press(page, "Undo");
    await page.getByRole("progressbar", { name: "Undoing" }).waitFor();
    await seen(page, /Restored 0, removed/);
    assert.ok(!fs.existsSync(`${PROJECT}/many`));
  });
});

test("a live page keeps the focus, a selection and its scrolling", async () => {
  const busy = guarded(
    "busy",
    "for it in {1..600}; do /bin/echo $it >>ticks; ((it < 60)) || sleep 0.2; done",
  );
  await onPage(fixture, "", async (page) => {
    const state = () =>
      page.evaluate(() => [document.activeElement.textContent, `${getSelection()}`, scrollY]);
    async function outlastsRefreshes(focused, selected, changing) {
      await selected.evaluate((it) => getSelection().selectAllChildren(it));
      await focused.evaluate((it) => it.focus({ preventScroll: true }));
      await page.evaluate(() => scrollTo(0, 200));
      const before = await state();
      assert.ok(before.every(Boolean), `${before}`);
      for (const _ of [1, 2]) await changing.filter({ hasNotText: await changing.textContent() }).waitFor();
      assert.deepEqual(await state(), before);
    }
    const row = page.getByRole("row", { name: /busy/ });
    await outlastsRefreshes(row.getByRole("link"), row.locator(".mono"), page.locator(".tile").first());
    await openRun(page, "busy");
    const step = page.locator(".steps > li").nth(20).locator(".mono").first();
    await outlastsRefreshes(
      page.getByRole("button", { name: "Steps" }),
      step,
      page
        .getByText(/paths? changed/)
        .or(page.locator("#took"))
        .first(),
    );
  });
  await stop("busy");
  await busy;
});

test("a quiet run's duration goes on, and a dead daemon is in view with nothing live", async () => {
  const quiet = guarded(
    "quiet",
    "for it in {1..40}; do /bin/true $it; done; until [ -e over ]; do sleep 8; done",
  );
  await onPage(fixture, "", async (page) => {
    await openRun(page, "quiet");
    await page.locator("#took", { hasText: /^([5-9]|\d\d)\.\d s/ }).waitFor();
    await page.locator(".live").getByText("live").waitFor();
    await page.evaluate(() => scrollTo(0, 600));
    fixture.daemon.kill();
    await inView(page, "What you see may be out of date");
    await page.locator(".live").getByText("live").waitFor({ state: "hidden" });
    await look(page, "cut-off");
  });
  write(`${PROJECT}/over`, "");
  await quiet;
});
