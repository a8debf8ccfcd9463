import asyncio
import errno
import functools
import inspect
import pickle
import threading
from pathlib import Path

import pytest
from agent_guard import Guard, Redact, Refused
from samples import MASK, TOKEN, rail


def plain(text):
    return text


async def coroutine(text):
    return text


def generator(text):
    yield text


async def async_generator(text):
    yield text


class Callable:
    async def __call__(self, text):
        return text


def outcome(called):
    async def collect():
        return [item async for item in called]

    if inspect.isasyncgen(called):
        return asyncio.run(collect())[0]
    if inspect.isgenerator(called):
        return next(called)
    return asyncio.run(called) if inspect.iscoroutine(called) else called


KINDS = [
    plain,
    coroutine,
    generator,
    async_generator,
    Callable(),
    functools.partial(coroutine),
    lambda text: coroutine(text),
]


@pytest.mark.parametrize("function", KINDS)
@pytest.mark.parametrize("at", ["before_tool", "after_tool", "before_model"])
def test_each_kind_of_function(function, at, guarding):
    assert outcome(function(TOKEN)) == TOKEN
    masking = guarding(rail("redact", at, replacement="gone")).protect(name="t")(function)
    assert outcome(masking(TOKEN)) == "gone"
    denying = guarding(rail("deny", at, reason="Keep it.")).protect(function, name="t")
    assert outcome(denying(text="fine")) == "fine"
    with pytest.raises(PermissionError, match=r"\(rail deny-it\): Keep it\."):
        outcome(denying(TOKEN))


@pytest.mark.parametrize("function", KINDS[:4])
def test_it_looks_the_same(function, guarding):
    protected = guarding().protect(function)
    for look in (
        inspect.signature,
        inspect.iscoroutinefunction,
        inspect.isgeneratorfunction,
        inspect.isasyncgenfunction,
        lambda it: it.__name__,
    ):
        assert look(protected) == look(function)


def test_methods(guarding):
    guard = guarding(rail("redact", "before_tool", replacement="gone"))

    class Tools:
        @guard.protect
        def method(self, text):
            return text

        @guard.protect
        @classmethod
        def of_class(cls, text):
            return text

        @guard.protect
        @staticmethod
        def static(text):
            return text

        def bound(self, text):
            return text

    free = guard.protect(lambda self: self)
    for tool in (
        Tools().method,
        Tools.of_class,
        Tools().static,
        guard.protect(Tools().bound),
        free,
    ):
        assert tool(TOKEN) == "gone"


def test_every_kind_of_parameter(guarding):
    @guarding(rail("redact", "before_tool", replacement="gone")).protect
    def tool(a, /, b=TOKEN, *rest, c=TOKEN, **more):
        return a, b, rest, c, more

    assert tool(1) == (1, "gone", (), "gone", {})
    assert tool(TOKEN, 2, TOKEN, d=TOKEN) == ("gone", 2, ("gone",), "gone", {"d": "gone"})
    assert tool(TOKEN, a=1, more=TOKEN) == ("gone", "gone", (), "gone", {"a": 1, "more": "gone"})
    with pytest.raises(TypeError, match="'a'"):
        tool()


def test_requirements_see_keywords_and_the_name(guarding):
    require = {"path": "$.table", "in": ["staff"]}
    guard = guarding(
        {"id": "t", "at": "before_tool", "tool": "query", "require": require, "action": "deny"}
    )
    query = guard.protect(lambda **it: it["table"], name="query")
    assert query(table="staff") == "staff"
    with pytest.raises(Refused):
        query(table="pay")
    assert guard.protect(lambda **it: it["table"], name="other")(table="pay") == "pay"


def test_a_rail_cannot_rename_arguments(guarding):
    guard = guarding()
    guard.rail("before_tool")(lambda _: Redact("Renamed.", content={"other": 1}))
    with pytest.raises(Refused, match="names of the arguments"):
        guard.protect(plain)("a")


def test_an_unreadable_argument_is_refused_unless_skipped(guarding):
    guard, lock = guarding(rail("deny", "before_tool")), threading.Lock()
    with pytest.raises(Refused, match="`skip`"):
        guard.protect(plain)(lock)
    assert guard.protect(plain, skip="text")(lock) is lock


def test_a_refused_write_has_no_effect():
    def write(path, text="new"):
        Path(path).write_text(text)

    protected = Guard("default").protect(write, writes="path")
    protected("notes")
    with pytest.raises(Refused) as caught:
        protected("../.bashrc")
    assert Path("notes").exists() and not Path("../.bashrc").exists()
    write("../.bashrc")
    assert Path("../.bashrc").exists()

    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.errno, error.rule, str(error)) == (
        errno.EACCES,
        "start-up-files",
        str(caught.value),
    )
    assert str(error).endswith(f"/.bashrc (rule start-up-files): {error.reason}")


def test_each_kind_of_request(guarding):
    rules = [
        {"id": "r", "action": "deny", "read": "**/no"},
        {"id": "c", "action": "deny", "exec": "id"},
        {"id": "a", "action": "deny", "connect": "no.test"},
    ]

    @guarding(rules=rules).protect(reads="paths", commands="command", addresses="url")
    def tool(*paths, command=None, url=None):
        return True

    assert tool() and tool("a", "b", command=["echo", "id"], url="https://a.test/")
    for rule, args, kwargs in [
        ("r", ["a", Path("no")], {}),
        ("c", [], {"command": "ls; id"}),
        ("c", [], {"command": [["ls"], ["id"]]}),
        ("a", [], {"url": ["a.test", "https://no.test/"]}),
        ("builtin", [3], {}),
        ("builtin", [], {"url": f"a.test:{TOKEN}"}),
    ]:
        with pytest.raises(Refused) as caught:
            tool(*args, **kwargs)
        assert caught.value.rule == rule and TOKEN not in str(caught.value)


def test_a_label_holds_within_the_call_that_sets_it(guarding):
    rules = [
        {"id": "customers", "action": "allow", "read": "**/customers", "label": "private"},
        {"id": "keep", "action": "deny", "connect": "*", "when": {"label": "private"}},
    ]
    upload = guarding(rules=rules).protect(lambda url, path: True, addresses="url", reads="path")
    assert upload("a.test", "notes")
    with pytest.raises(Refused, match="rule keep"):
        upload("a.test", "customers")


def test_a_generator_is_sent_thrown_into_and_closed(guarding):
    guard, closed = guarding(rail("redact", "after_tool", replacement="gone")), []

    @guard.protect
    def talk():
        try:
            yield (yield "first")
        except KeyError:
            return TOKEN
        finally:
            closed.append("sync")

    @guard.protect
    async def async_talk():
        try:
            yield (yield "first")
        except KeyError:
            yield TOKEN
        finally:
            closed.append("async")

    talking = talk()
    assert (next(talking), talking.send(TOKEN)) == ("first", "gone")
    with pytest.raises(StopIteration, match="gone"):
        talking.throw(KeyError())

    async def main():
        talking = async_talk()
        said = [await anext(talking), await talking.asend(1), await talking.athrow(KeyError())]
        await talking.aclose()
        assert closed == ["sync", "async"]
        return said

    assert asyncio.run(main()) == ["first", 1, "gone"]


def test_mistakes_show_when_decorating(guarding):
    guard = guarding()
    with pytest.raises(ValueError, match="plain has no parameter 'path'"):
        guard.protect(plain, reads="path")
    with pytest.raises(ValueError, match="is skipped"):
        guard.protect(plain, reads="text", skip="text")
    with pytest.raises(TypeError, match="takes a function, not str"):
        guard.protect("name")
    with pytest.raises(TypeError, match="name"):
        guard.protect(Callable())


def test_the_default_policy_masks_a_result_and_keeps_the_mask_out_of_the_file():
    guard, path, text = Guard("default"), Path("settings"), f"debug=0\ntoken={TOKEN}\n"
    path.write_text(text)
    shown = guard.protect(path.read_text)()
    assert MASK in shown and TOKEN not in shown
    # Another guard stands for a later process, with the same conversation.
    for writer in (guard, Guard("default")):
        with pytest.raises(Refused, match="is a mask and not the value"):
            writer.protect(path.write_text)(shown.replace("=0", "=1"))
    assert path.read_text() == text
    with pytest.raises(Refused, match="is a mask"):
        guard.protect(lambda lock, edits: None)(threading.Lock(), [{"new": shown}])
    assert guard.protect(plain, takes_masks=True)(shown) == shown


def test_a_result_that_is_not_for_a_model():
    guard, lock = Guard("default"), threading.Lock()
    assert guard.protect(lambda lock: 1)(lock) == 1
    with pytest.raises(Refused, match="withheld the result.*`to_model`"):
        guard.protect(plain)(lock)
    for value in (lock, TOKEN):
        assert guard.protect(plain, to_model=False)(value) is value


def test_a_mask_that_is_meant_for_a_tool_reaches_that_tool(guarding):
    guard = guarding(rail("redact", "before_tool", tool="plain"))
    mask = guard.protect(guard.protect(plain))(TOKEN)
    assert mask.startswith(MASK)
    with pytest.raises(Refused, match="is a mask"):
        guard.protect(plain, name="other")(mask)
