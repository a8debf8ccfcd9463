import asyncio
import contextvars
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from agent_guard import Alert, Ask, Context, Deny, Guard, PolicyError, Redact
from samples import MASK, POINTS, TOKEN, rail


@pytest.fixture(params=["sync", "async"])
def check(request):
    if request.param == "sync":
        return Guard.check
    return lambda *args, **kwargs: asyncio.run(Guard.acheck(*args, **kwargs))


@pytest.mark.parametrize("at", POINTS)
def test_a_rail_runs_at_its_point_alone(at, guarding, check):
    guard = guarding(rail("deny", at, reason="Not here."))
    for point in POINTS:
        verdict = check(guard, point, TOKEN, tool="t" if "tool" in point else None)
        assert verdict.allowed == (point != at)
        if not verdict:
            assert "(rail deny-it): Not here. Found: " in str(verdict)
            assert verdict.content is None


def test_the_policy_of_a_run_is_the_default(home):
    assert MASK in Guard().check("before_model", TOKEN).content
    (home / ".config/guard").mkdir(parents=True)
    (home / ".config/guard/policy.yaml").write_text("version: 1\n")
    assert Guard().check("before_model", TOKEN).content == TOKEN
    assert MASK in Guard("default").check("before_model", TOKEN).content


def test_the_environments_secrets_are_known(monkeypatch):
    value = "".join(["plain", "looking", "value"])
    assert Guard("default").check("before_model", value).content == value
    monkeypatch.setenv("SHOP_PASSWORD", value)
    assert Guard("default").check("before_model", value).content.startswith(MASK)


def test_a_bad_policy_shows_its_place(home, guarding):
    (home / "bad.yaml").write_text("version: 1\nrules:\n  - {id: a, action: denny, read: /a}\n")
    with pytest.raises(PolicyError, match=r"(?s)bad.yaml:3.*did you mean `deny`"):
        Guard(home / "bad.yaml")
    with pytest.raises(PolicyError, match=r"(?s)policy.yaml:1.*did you mean `secrets`"):
        guarding(rail("deny", detect="secret"))
    with pytest.raises(PolicyError, match="absent"):
        Guard("absent.yaml")
    with pytest.raises(PolicyError, match="workspace"):
        Guard("default", workspace="absent")


def test_rego_and_classifiers_are_built_in(home, guarding):
    (home / "a.rego").write_text('package rails\ndeny contains "No." if input.content == "b"\n')
    guard = guarding(rail("deny", detect={"rego": "a.rego"}))
    assert guard.check("before_model", "a") and not guard.check("before_model", "b")
    (home / "empty").mkdir()
    with pytest.raises(PolicyError, match=r"config\.json|tokenizer\.json|model\.onnx"):
        guarding(rail("deny", detect={"model": "empty"}))


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda _: Guard(1), TypeError),
        (lambda _: Guard("a\0"), ValueError),
        (lambda _: Guard("\ud800"), ValueError),
        (lambda _: Guard(ask=True), TypeError),
        (lambda _: Guard(context={}), TypeError),
        (lambda _: Context(user=1), TypeError),
        (lambda _: Context(roles=[1]), TypeError),
        (lambda _: Context(values={"a": print}), TypeError),
        (lambda _: Alert("a", level="loud"), ValueError),
        (lambda it: it.check("before", ""), ValueError),
        (lambda it: it.check("before_tool", {}), TypeError),
        (lambda it: it.check("before_model", "", tool="t"), ValueError),
        (lambda it: it.rail(print), TypeError),
        (lambda it: it.rail([])(print), ValueError),
        (lambda it: it.rail("before_model", tool="t")(print), ValueError),
        (lambda it: it.rail("before_model", id="deny-it")(print), ValueError),
    ],
)
def test_bad_arguments(misuse, error, guarding):
    guard = guarding(rail("deny"))
    with pytest.raises(error):
        misuse(guard)


def test_the_nearest_context_holds(guarding, check):
    guard = guarding(rail("deny", unless={"role": "admin"}), context=Context(roles="admin"))
    assert check(guard, "before_model", TOKEN)
    with Context(user="ann").use():
        assert not check(guard, "before_model", TOKEN)
        assert check(guard, "before_model", TOKEN, context=Context(roles=["admin"]))


def test_own_rails_take_their_place_by_priority(guarding, check):
    guard, seen = guarding(rail("redact", replacement="gone")), []
    guard.rail("before_model", id="last", priority=-1)(lambda it: seen.append(it.content))
    guard.rail("before_model", id="equal")(lambda it: Redact("Loud.", content=it.content.upper()))
    guard.rail("before_model", id="first", priority=1)(lambda it: seen.append(it.content))
    verdict = check(guard, "before_model", TOKEN)
    assert seen == [TOKEN, "GONE"] and verdict.content == "GONE"
    assert [it.rule for it in verdict.records] == ["redact-it", "equal"]


def test_an_own_rail_for_some_tools(guarding, check):
    guard = guarding()

    @guard.rail("before_tool", tool="db.*")
    async def closed(message):
        return Deny(f"{message.tool} is closed.")

    assert check(guard, "before_tool", {}, tool="dbx")
    refusal = "guard: denied the call (rail closed): db.drop is closed."
    assert str(check(guard, "before_tool", {}, tool="db.drop")) == refusal


def test_an_alert_goes_on_and_is_logged(guarding, caplog):
    verdict = guarding(rail("alert", level="high")).check("after_model", TOKEN)
    assert (verdict.decision, verdict.content, verdict.records[0].level) == ("alert", TOKEN, "high")
    assert [it.levelno for it in caplog.records] == [logging.WARNING]
    assert TOKEN not in caplog.text + repr(verdict)


def raising(error):
    def function(_):
        raise error

    return function


async def raising_later(_):
    raise ValueError(TOKEN)


BAD = [raising(ValueError(TOKEN)), raising(StopIteration()), raising_later, lambda _: "no"]


@pytest.mark.parametrize("function", [*BAD, lambda _: True, lambda _: Redact("", content=print)])
def test_a_failing_rail_denies(function, guarding, check):
    guard = guarding()
    assert check(guard, "before_model", "")
    guard.rail("before_model", id="own")(function)
    verdict = check(guard, "before_model", "")
    assert (verdict.decision, verdict.rule) == ("deny", "own") and TOKEN not in str(verdict)


@pytest.mark.parametrize("ask", [*BAD, None, lambda _: False, lambda _: 1])
def test_only_a_yes_consents(ask, guarding, check):
    assert not check(guarding(rail("ask"), ask=ask), "before_model", TOKEN)
    verdict = check(guarding(rail("ask"), ask=lambda _: True), "before_model", TOKEN)
    assert verdict.content == TOKEN and verdict.records[0].asked


@pytest.mark.parametrize(("answer", "count"), [(True, 6), ("always", 4)])
def test_always_holds_for_one_user(answer, count, guarding, check):
    questions = []

    async def ask(question):
        questions.append(question)
        return answer

    guard = guarding(rail("ask"), ask=ask)
    guard.rail("before_model", id="own")(lambda _: Ask("Sure?"))
    for user in ("ann", "ann", "bob"):
        assert check(guard, "before_model", TOKEN, context=Context(user=user))
    assert len(questions) == count
    assert questions[0].content == TOKEN and TOKEN not in f"{questions[0]} {questions[0]!r}"


def test_an_interrupt_is_not_swallowed(guarding, check):
    guard = guarding(rail("ask", "after_model"), ask=raising(KeyboardInterrupt()))
    guard.rail("before_model")(raising(KeyboardInterrupt()))
    for point in ("before_model", "after_model"):
        with pytest.raises(KeyboardInterrupt):
            check(guard, point, TOKEN)


def test_callbacks_see_context_variables_and_may_check(guarding, check):
    variable, seen, guard = contextvars.ContextVar("variable"), [], guarding(rail("redact"))
    guard.rail("before_model", id="sync")(lambda _: seen.append(variable.get()))

    @guard.rail("before_model")
    async def later(_):
        seen.append((await guard.acheck("after_model", variable.get())).content)

    async def within_a_loop():
        return guard.check("before_model", "")

    variable.set("mine")
    assert check(guard, "before_model", "") and asyncio.run(within_a_loop())
    assert seen == ["mine"] * 4


def test_the_loop_runs_while_a_callback_blocks(guarding):
    asked, answered = threading.Event(), threading.Event()
    guard = guarding(rail("ask"), ask=lambda _: asked.set() or answered.wait(60))

    async def main():
        task = asyncio.create_task(guard.acheck("before_model", TOKEN))
        await asyncio.to_thread(asked.wait)
        answered.set()
        return await task

    assert asyncio.run(main())


def test_cancelling_reaches_an_async_callback(guarding):
    async def main():
        asked, never = asyncio.Event(), asyncio.Future()
        guard = guarding(rail("ask"), ask=lambda _: waiting(asked, never))
        task = asyncio.create_task(guard.acheck("before_model", TOKEN))
        await asked.wait()
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled() and never.cancelled()

    async def waiting(asked, never):
        asked.set()
        await never

    assert asyncio.run(main())


def test_threads_ask_at_once(guarding):
    barrier = threading.Barrier(4, timeout=60)
    guard = guarding(rail("ask"), ask=lambda _: barrier.wait() >= 0)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: guard.check("before_model", TOKEN), range(4)))
