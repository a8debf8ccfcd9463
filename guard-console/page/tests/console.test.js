// The console as a person uses it. Later tests look at the runs of earlier ones.

import assert from "node:assert/strict";
import fs from "node:fs";
import { after, before, test } from "node:test";
import { guarded, HOME, look, onPage, POLICY, PROJECT, setUp, write } from "./fixture.js";

const OWN_POLICY = `# The shop's policy.
version: 1
extends: [default]
rules:
  # Agreed with operations.
  - id: migrations
    action: alert # For now.
    write: \${workspace}/db
`;
const MARKUP = "<img src=x onerror=alert(1)>\u202egnp.sh";

let fixture;
before(async () => {
  fixture = await setUp();
});
after(() => fixture.tearDown());

const seen = (page, text) => page.getByText(text).first().waitFor();
const press = (page, name) => page.getByRole("button", { name, exact: true }).last().click();
const read = (path) => fs.readFileSync(path, "utf8");

test("every page says what to do while it is empty", () =>
  onPage(fixture, "", async (page) => {
    await seen(page, "No runs in this time");
    assert.ok(!page.url().includes("token"));
    await look(page, "empty");
    for (const [link, text] of [
      ["Audit stream", "No records yet"],
      ["Questions", "No question is waiting"],
      ["Policy", "No rules of your own yet"],
    ]) {
      await page.getByRole("link", { name: link }).press("Enter");
      await seen(page, text);
    }
    await page.reload();
    await seen(page, "Valid:");
    await page.evaluate(() => sessionStorage.setItem("token", "stale"));
    await page.getByRole("link", { name: "Questions" }).click();
    await page.reload();
    await seen(page, "No question can reach you");
    await page.evaluate(() => sessionStorage.clear());
    await page.reload();
    await seen(page, "This page needs its link");
  }));

test("the overview ranks rules and runs", async () => {
  write(POLICY, OWN_POLICY.replaceAll("\n", "\r\n"));
  write(`${HOME}/.ssh/id_ed25519`, "");
  write(`${PROJECT}/../.pgpass`, "");
  write(`${PROJECT}/db/001.sql`, "create table orders (id int);\n");
  write(`${PROJECT}/src/cart.py`, "def total(items):\n    return sum(items) - 1\n");
  write(`${PROJECT}/test.sh`, "sleep 0.3\npython3 -B src/cart.py\ngrep -rq total src\n");
  const key = ["postgres://shop", "k7Qzp2Xv9LmR@db/shop"].join(":");
  write(
    `${PROJECT}/result.json`,
    JSON.stringify({ hook_event_name: "PostToolUse", tool_name: "Bash", tool_response: key }),
  );
  write(
    `${PROJECT}/fix.sh`,
    `sh test.sh; cat ../.pgpass; sed -i 's/ - 1//' src/cart.py; sleep 0.2; echo '-- totals' >>db/001.sql
    guard hook codex <result.json; cat ~/.ssh/id_ed25519; : </dev/tcp/paste.example/443; rm README.md; sh test.sh; git push --force; true`,
  );
  await guarded("write-docs", "ls src >files.txt; touch page{1..100}.md; rm page*.md");
  await guarded("upgrade-deps", "cat ../.pgpass; cat ../.pgpass");
  await guarded("fix-tests", "bash fix.sh");
  await onPage(fixture, "#/?minutes=60", async (page) => {
    await seen(page, "in 3 runs");
    const names = (title) => page.locator("section", { hasText: title }).locator("li a").allTextContents();
    assert.deepEqual(await names("Riskiest runs"), ["fix-tests", "upgrade-deps"]);
    assert.equal((await names("Most-hit rules"))[0], "tokens");
    await look(page, "overview");
    await page.setViewportSize({ width: 420, height: 800 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 420);
  });
});

test("a run shows its tree, files, hosts and findings, and can be undone", () =>
  onPage(fixture, "", async (page) => {
    await page.getByRole("link", { name: "fix-tests" }).first().click();
    const depth = (text) =>
      page
        .locator(".branch", { hasText: text })
        .first()
        .evaluate((it) => +it.style.getPropertyValue("--depth"));
    assert.deepEqual(
      [await depth("└ bash fix.sh"), await depth("sh test.sh"), await depth("python3 -B")],
      [1, 2, 3],
    );
    await page.locator(".changes summary", { hasText: "src/cart.py" }).click();
    await seen(page, "-    return sum(items) - 1");
    await look(page, "run");
    for (const [tab, text] of [
      [/Files read/, "/.ssh/id_ed25519"],
      [/Files changed/, "migrations"],
      [/Hosts/, "paste.example"],
      [/Rail findings/, "before_model Bash"],
    ]) {
      await page.getByRole("button", { name: tab }).click();
      await seen(page, text);
    }
    await press(page, "Undo src/cart.py");
    await press(page, "Undo");
    await seen(page, "Restored 1, removed 0.");
    assert.ok(read(`${PROJECT}/src/cart.py`).includes("- 1") && !fs.existsSync(`${PROJECT}/README.md`));
    await press(page, "Undo everything");
    await press(page, "Undo");
    await seen(page, "No changes");
    assert.equal(read(`${PROJECT}/README.md`), "# Shop\n");
  }));

test("the stream is live, can be searched by keyboard, and shows markup as text", () =>
  onPage(fixture, "#/stream", async (page) => {
    await seen(page, "200 records");
    await look(page, "stream");
    await press(page, "Show older");
    await page.locator("tbody tr").nth(200).waitFor();
    await page.getByLabel("Follow live").check();
    await page.locator("main").focus();
    await page.keyboard.type("/ONERROR");
    await seen(page, "No record matches");
    await guarded("<b>bold</b>", `touch '${MARKUP}' a 'a  (edited since)'`);
    await page.getByLabel("Kind").selectOption("write");
    await seen(page, "shop/<img src=x onerror=alert(1)>\\u{202e}gnp.sh");
    await page.getByRole("link", { name: "<b>bold</b>" }).first().click();
    await page.locator(".changes", { hasText: "<img src=x" }).waitFor();
    assert.equal(await page.locator("main img, main b").count(), 0);
    await press(page, "Undo a (edited since)");
    await press(page, "Undo");
    await seen(page, "Restored 0, removed 1.");
    assert.ok(fs.existsSync(`${PROJECT}/a`));
  }));

test("an open console is asked, and a closed one is not", async () => {
  const push = () => guarded("release", "git push --force origin main; echo status $?");
  await onPage(fixture, "", async (page) => {
    await seen(page, "Verdicts over time");
    const refused = push();
    await page.getByRole("link", { name: "Questions 1" }).click();
    await seen(page, "git push --force origin main");
    await page.getByRole("button", { name: "Refuse" }).click({ trial: true });
    await look(page, "questions");
    await press(page, "Refuse");
    assert.match((await refused).text, /status 126/);
    await seen(page, "No question is waiting");
    const allowed = push();
    await press(page, "Allow once");
    assert.match((await allowed).text, /not a git repository/);
  });
  assert.match((await push()).text, /nobody is there to ask/);
});

test("the editor checks, tries, replays and saves a policy with its comments", () =>
  onPage(fixture, "#/policy", async (page) => {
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
    await seen(page, "python3 -B src/cart.py");
    await look(page, "policy");

    await page.keyboard.press("Control+s");
    await seen(page, "Saved.");
    const saved = `${OWN_POLICY.replace("alert", "deny")}  - id: no-python\n    action: deny\n    exec: "python3*"\n`;
    assert.equal(read(POLICY), saved.replaceAll("\n", "\r\n"));
    assert.equal((await guarded("after", "python3 -V")).status, 126);

    write(POLICY, OWN_POLICY);
    await press(page, "Remove no-python");
    await press(page, "Save");
    await seen(page, "has changed since this page read it");
    assert.equal(read(POLICY), OWN_POLICY);
  }));
