// The policy editor as a person uses it.

import assert from "node:assert/strict";
import fs from "node:fs";
import { after, before, test } from "node:test";
import {
  guarded,
  HOME,
  inView,
  look,
  lookNarrow,
  OWN_POLICY,
  onPage,
  POLICY,
  PROJECT,
  press,
  read,
  seen,
  setUp,
  write,
} from "./fixture.js";

let fixture;
before(async () => {
  fixture = await setUp();
});
after(() => fixture.tearDown());

test("the editor checks, tries, replays and saves a policy with its comments", async () => {
  write(POLICY, OWN_POLICY.replaceAll("\n", "\r\n"));
  write(`${PROJECT}/db/001.sql`, "");
  await guarded("fix-tests", "python3 -B -c 1; echo '-- totals' >>db/001.sql; python3 -B -c 2; true");
  await onPage(fixture, "#/policy", async (page) => {
    const text = page.getByLabel("The policy's text");
    await seen(page, "Valid:");
    const runs = page.getByRole("combobox", { name: "Run", exact: true });
    await runs.selectOption(await runs.locator("option", { hasText: "fix-tests" }).getAttribute("value"));
    await press(page, "Replay");
    await seen(page, /change none of [\d,]+ verdicts/);
    assert.equal(await page.locator(".replayed").count(), 0);

    await text.fill(OWN_POLICY.replace("action: alert", "action: alrt"));
    await seen(page, "did you mean `alert`?");
    assert.equal(await page.locator(".mark").evaluate((it) => it.style.getPropertyValue("--line")), "7");
    assert.ok(await page.getByRole("button", { name: "Save" }).isDisabled());
    await look(page, "mistake");

    await press(page, "Edit migrations");
    await page.getByLabel("Action").selectOption("deny");
    await press(page, "Apply");
    await seen(page, "Valid:");
    await press(page, "Add a rule");
    await page.getByLabel("Id", { exact: true }).fill("no-python");
    await page.getByLabel("Read", { exact: true }).fill("relative");
    await press(page, "Apply");
    await page.getByRole("dialog").locator(".note").waitFor();
    await look(page, "form");
    await page.getByLabel("Read", { exact: true }).fill("");
    await page.getByLabel("Commands").fill("python3*");
    await press(page, "Apply");

    await page.getByRole("dialog").waitFor({ state: "detached" });
    await page.getByLabel("An agent tried to").selectOption("write");
    await page.getByLabel("Which").fill("db/002.sql");
    await seen(page, "deny by migrations");
    await seen(page, "As saved: alert by migrations");
    await press(page, "Replay");
    await seen(page, /change 3 of [\d,]+ verdicts/);
    await seen(page, "python3 -B -c 1");
    await look(page, "policy");
    await lookNarrow(page, "policy");

    await page.keyboard.press("Control+s");
    await seen(page, /^Saved\./);
    const saved = `${OWN_POLICY.replace("alert", "deny")}  - id: no-python\n    action: deny\n    exec: "python3*"\n`;
    assert.equal(read(POLICY), saved.replaceAll("\n", "\r\n"));
    assert.equal((await guarded("after", "python3 -V")).status, 126);
  });
});

function editing(work) {
  write(POLICY, OWN_POLICY);
  return onPage(fixture, "#/policy", async (page) => {
    await seen(page, "Valid:");
    await work(page, page.getByLabel("The policy's text"));
  });
}

test("an inherited rule is replaced only after a confirmation, from the form or the text", () =>
  editing(async (page, text) => {
    write(`${HOME}/.ssh/id_ed25519`, "private\n");
    await page.getByLabel("Search the inherited rules").fill(".ssh");
    await page
      .locator(".inherited summary", { hasText: /\bkeys\b/ })
      .first()
      .waitFor();

    await press(page, "Add a rule");
    await page.getByLabel("Id", { exact: true }).fill("keys");
    await page.getByLabel("Read", { exact: true }).fill("~/other");
    await press(page, "Apply");
    await page
      .getByRole("dialog", { name: "Replace an inherited rule?" })
      .getByText(".ssh")
      .first()
      .waitFor();
    await look(page, "replacing");
    await press(page, "Go back");
    await press(page, "Cancel");
    assert.equal(await text.inputValue(), OWN_POLICY);

    const replacing = `${OWN_POLICY}  - {id: tokens, action: deny, read: ~/other}\n`;
    await text.fill(replacing);
    await seen(page, "See the 1 warning");
    await press(page, "Save");
    await press(page, "Go back");
    assert.equal(read(POLICY), OWN_POLICY);
    await press(page, "Save");
    await press(page, "Replace the inherited rule");
    await seen(page, /^Saved\./);
    assert.equal(read(POLICY), replacing);
  }));

test("a consent ends with its rule, and a replaced rail is named", () =>
  editing(async (page, text) => {
    await press(page, "Edit migrations");
    await page.getByLabel("Id", { exact: true }).fill("keys");
    await press(page, "Apply");
    await press(page, "Replace the inherited rule");
    await seen(page, "See the 1 warning");
    await press(page, "Discard edits");
    await page.getByRole("button", { name: "Edit migrations" }).waitFor();
    const rail = "rails: [{id: secrets, at: [before_model], detect: secrets, action: alert}]";
    await text.fill(`${OWN_POLICY.replace("migrations", "keys")}${rail}\n`);
    await seen(page, "The rail secrets replaces");
    await press(page, "Save");
    for (const it of ["keys belongs to an inherited rule", "secrets belongs to an inherited rail"])
      await page.getByRole("dialog").getByText(it).waitFor();
  }));

test("a trial reads a path as a run would, and no answer outlasts its question", () =>
  editing(async (page, text) => {
    const answer = page.locator("section", { hasText: "What would happen if" }).getByRole("status");
    await page.getByLabel("An agent tried to").selectOption("write");
    for (const [path, verdict] of [
      ["$HOME/.bashrc", "deny"],
      [`\${workspace}/db/1.sql`, "alert by migrations"],
      ["~/x/build/", "deny"],
      ["src/a.py", "allow"],
    ]) {
      await page.getByLabel("Which").fill(path);
      assert.equal(await answer.textContent(), "");
      await answer.getByText(verdict).first().waitFor();
    }
    await page.getByLabel("Which").fill("~/.claude/todos/a.json");
    await answer.getByText("deny").first().waitFor();
    await page.getByRole("combobox", { name: "Agent", exact: true }).selectOption("claude");
    await answer.getByText("allow").first().waitFor();
    await press(page, "Replay");
    await seen(page, /Your edits change/);
    await text.fill("rules: [");
    assert.equal(await answer.textContent(), "");
    assert.equal(await page.getByText(/Your edits change/).count(), 0);
  }));

test("Remove and Discard can be taken back", () =>
  editing(async (page, text) => {
    await press(page, "Remove migrations");
    await seen(page, "No rules of your own yet");
    await press(page, "Bring back the rule migrations");
    assert.equal(await text.inputValue(), OWN_POLICY);
    await text.fill(`${OWN_POLICY}# An hour's work.\n`);
    await press(page, "Discard edits");
    await press(page, "Bring back your edits");
    assert.match(await text.inputValue(), /An hour's work/);
  }));

test("a conflict shows the difference, and a failed save is in view", () =>
  editing(async (page, text) => {
    const mine = OWN_POLICY + "# Mine.\n".repeat(80);
    await text.fill(mine);
    write(POLICY, `# Theirs.\n${OWN_POLICY}`);
    await press(page, "Save");
    await page.getByRole("dialog").getByText("-# Theirs.").waitFor();
    await look(page, "conflict");
    await press(page, "Keep editing");
    assert.match(read(POLICY), /Theirs/);
    await press(page, "Save");
    await press(page, "Save mine over it");
    await seen(page, /^Saved\./);
    assert.equal(read(POLICY), mine);

    fs.chmodSync(POLICY, 0o400);
    await text.fill(`${mine}# More.\n`);
    await seen(page, "Not saved yet");
    await page.evaluate(() => scrollTo(0, 1200));
    await page.keyboard.press("Control+s");
    await inView(page, /Not saved\. .*read-only/);
    assert.equal(await page.getByText("Valid:").count(), 0);
  }));
