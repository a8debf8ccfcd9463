import asyncio
import os
from pathlib import Path

import pytest
from agent_guard import Guard
from samples import TOKEN


def test_files_are_judged_where_they_are(home):
    guard = Guard("default")
    Path(".env").write_text("A_TOKEN=hunter2")
    Path("link").symlink_to(".env")
    for path in (".env", b".env", home / "app/.env", "link", "../app/.env"):
        assert guard.check_file("read", path).rule == "env-files"
        assert not guard.check_file("read", path)
    assert guard.check_file("write", "main.py") and guard.check_file("read", os.fsdecode(b"\xff"))
    assert not guard.check_file("write", "main.py", cwd="/usr")
    assert not asyncio.run(guard.acheck_file("write", "/usr/main.py"))


def test_the_workspace_is_chosen(home, guarding):
    rules = [{"id": "mine", "action": "deny", "write": "${workspace}/a"}]
    assert not guarding(rules=rules).check_file("write", "a")
    assert guarding(rules=rules, workspace=home).check_file("write", "a")


def test_commands(guarding):
    guard = guarding(rules=[{"id": "force", "action": "kill", "exec": "git push --force"}])
    assert guard.check_command(["git", "push"]) and guard.check_command("echo 'git push --force'")
    for command in (["git", "push", "--force"], "true && git 'push' --force | cat"):
        verdict = asyncio.run(guard.acheck_command(command))
        assert (verdict.allowed, verdict.decision, verdict.rule) == (False, "kill", "force")
    assert TOKEN not in str(guard.check_command(["git", "push", "--force", TOKEN]))


def test_addresses(guarding):
    guard = guarding(rules=[{"id": "shut", "action": "deny", "connect": "a.test:443"}])
    assert guard.check_address("http://a.test/") and guard.check_address("https://a.test@b.test/")
    for address in ("a.test", "a.test:443", "https://A.test/x"):
        assert not asyncio.run(guard.acheck_address(address))


@pytest.mark.parametrize("answer", [True, False])
def test_a_label_is_set_by_what_goes_ahead(answer, guarding):
    rules = [
        {"id": "customers", "action": "ask", "read": "~/customers", "label": "private"},
        {"id": "keep", "action": "deny", "connect": "*", "when": {"label": "private"}},
    ]
    questions = []
    guard = guarding(rules=rules, ask=lambda it: questions.append(it) or answer)
    assert guard.check_address("a.test")
    assert guard.check_file("read", "~/customers/a").allowed == answer
    assert guard.labels == ({"private"} if answer else set())
    assert guard.check_address("a.test").allowed != answer
    assert [(it.kind, it.rule) for it in questions] == [("read", "customers")]


def test_with_nobody_to_ask_it_is_refused(guarding):
    verdict = guarding(rules=[{"id": "a", "action": "ask", "exec": "ls"}]).check_command(["ls"])
    assert not verdict and str(verdict).startswith("guard: denied exec ")
    assert "nobody is there to ask" in str(verdict)


def test_nobody_is_asked_about_a_line_that_is_refused(guarding):
    rules = [
        {"id": "a", "action": "ask", "exec": "ls"},
        {"id": "b", "action": "deny", "exec": "id"},
    ]
    questions = []
    guard = guarding(rules=rules, ask=lambda it: questions.append(it) or True)
    assert guard.check_command("ls; id").rule == "b" and not questions
    assert guard.check_command("ls") and questions


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda it: it.check_file("delete", "a"), ValueError),
        (lambda it: it.check_file("read", 3), TypeError),
        (lambda it: it.check_file("read", ""), ValueError),
        (lambda it: it.check_file("read", "a\0b"), ValueError),
        (lambda it: it.check_file("read", "\ud800"), ValueError),
        (lambda it: it.check_file("read", "a/" * 100_000), ValueError),
        (lambda it: it.check_address("unix:" + "/a" * 100_000), ValueError),
        (lambda it: it.check_command([]), ValueError),
        (lambda it: it.check_command(["ls", 1]), TypeError),
        (lambda it: it.check_command(None), TypeError),
        (lambda it: it.check_address(("a.test", 1)), TypeError),
        (lambda it: it.check_address("a.test:port"), ValueError),
    ],
)
def test_bad_arguments(misuse, error, guarding):
    guard = guarding()
    with pytest.raises(error):
        misuse(guard)


def test_always_holds_for_the_whole_line_alone(guarding):
    questions = []
    rules = [{"id": "a", "action": "ask", "exec": ["ls", "id"]}]
    guard = guarding(rules=rules, ask=lambda it: questions.append(it) or "always")
    assert all(guard.check_command(line) for line in ("ls", "ls", "ls; id"))
    assert [it.content for it in questions] == ["ls", "ls; id"]
    assert "'ls; id'" in str(questions[1])


def test_a_list_is_followed_as_a_line_is():
    guard = Guard("default")
    Path(".env").write_text("A_TOKEN=hunter2")
    for rule, command in [
        ("force-push", ["bash", "-c", "git 'push' --force"]),
        ("force-push", ["env", "git", "push", "--force"]),
        ("env-files", ["cat", Path(".env")]),
    ]:
        verdict = guard.check_command(command)
        assert (verdict.allowed, verdict.rule) == (False, rule)
    for word in ("'; cat .env; '", "$(cat .env)", "", b"\xff"):
        assert guard.check_command(["echo", word])


def test_no_line_shows_a_secret_of_the_environment(guarding, monkeypatch):
    value, questions = "".join(["plain", "looking", "value"]), []
    monkeypatch.setenv("SHOP_PASSWORD", value)
    guard = guarding(rules=[{"id": "a", "action": "ask", "exec": "ls"}], ask=questions.append)
    for command in (f"ls {value}; id", ["sh", "-c", f"ls {value}; id"]):
        lines = f"{guard.check_command(command)} {questions[-1]}"
        assert value not in lines and lines.count("SHOP_PASSWORD") == 3 and "; id" in lines
