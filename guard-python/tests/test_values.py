import collections
import dataclasses
import datetime
import decimal
import enum
import types
from pathlib import Path

import pydantic
import pytest
from agent_guard import Redact
from samples import MASK, TOKEN, rail

Pair = collections.namedtuple("Pair", "left right")
WHEN = datetime.datetime(2020, 1, 2)


@dataclasses.dataclass(frozen=True, slots=True)
class Note:
    text: str
    when: datetime.datetime = WHEN


class Model(pydantic.BaseModel, frozen=True, extra="allow"):
    text: str = ""
    when: datetime.datetime = WHEN


class Derived(Model):
    @pydantic.computed_field
    def again(self) -> str:
        return self.text


class Hidden(Model):
    @pydantic.computed_field
    def hidden(self) -> str:
        return TOKEN


SHAPES = {
    "computed field": lambda it: Derived(text=it),
    "tuple": lambda it: (1, (it, WHEN)),
    "named tuple": lambda it: Pair(it, b"\xff"),
    "set": lambda it: {it, 1},
    "deque": lambda it: collections.deque([it], 3),
    "ordered": lambda it: collections.OrderedDict({(1, 2): it}),
    "key": lambda it: {"a": 1, it: (WHEN,)},
    "like keys": lambda it: {1: it, "1": "", "1 (0)": ""},
    "dataclass": lambda it: [Note(it)],
    "model": lambda it: Model(text=it),
    "model's extra": lambda it: Model(more=Note(it)),
    "secret": pydantic.SecretStr,
    "namespace": lambda it: types.SimpleNamespace(a=it),
    "path": lambda it: Path("/srv", it),
    "bytes": lambda it: it.encode(),
    "bytearray": lambda it: bytearray(it.encode()),
    "beside odd numbers": lambda it: [it, float("inf"), 10**30, decimal.Decimal("0.1"), "\ud800"],
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_types_are_kept(shape, guarding):
    guard = guarding(rail("redact", replacement="gone"))
    given, clean = shape(TOKEN), shape("fine")
    masked = guard.check("after_model", given).enforce()
    assert (type(masked), masked) == (type(given), shape("gone"))
    assert given == shape(TOKEN)
    assert guard.check("after_model", clean).content is clean


def test_enums_and_surrogates_are_judged(guarding):
    guard = guarding(rail("redact"))
    for value in (enum.Enum("Kind", {"A": TOKEN}).A, f"\ud800 {TOKEN}"):
        assert MASK in guard.check("after_model", value).content


def nested(depth, width=1):
    value = []
    for _ in range(depth):
        value = [value] * width
    return value


def cyclic():
    value = {}
    value["self"] = value
    return value


class Broken(collections.UserDict):
    def keys(self):
        raise OSError(TOKEN)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (cyclic, "contains itself"),
        (lambda: nested(5000), "nested more than"),
        (lambda: nested(60, width=2), "values"),
        (lambda: range(10**15), "values"),
        (lambda: ["a" * 2**20] * 1000, "characters"),
        (lambda: 10**5000, "too long"),
        (lambda: iter([TOKEN]), "cannot read a list_iterator"),
        (lambda: b"\xff " + TOKEN.encode(), "Binary data"),
        (Hidden, "computed field"),
        (Broken, "raised OSError"),
    ],
)
def test_what_cannot_be_judged_is_refused(make, reason, guarding):
    verdict = guarding(rail("redact")).check("after_model", make())
    assert (verdict.allowed, verdict.rule, verdict.content) == (False, "builtin", None)
    assert reason in verdict.reason and TOKEN not in str(verdict)
    assert guarding().check("after_model", make())


def test_the_deepest_value_is_judged(guarding):
    assert guarding(rail("deny")).check("after_model", nested(100))


def test_odd_numbers_are_within_no_bounds(guarding):
    bounds = {"path": "$.n", "min": 0, "max": 10}
    guard = guarding({"id": "n", "at": "before_tool", "require": bounds, "action": "deny"})
    for number in (5, 5.5, decimal.Decimal("5.10")):
        assert guard.check("before_tool", {"n": number}, tool="t")
    for number in (float("nan"), float("inf"), 10**30, -(10**30), decimal.Decimal("sNaN"), True):
        assert guard.check("before_tool", {"n": number}, tool="t").rule == "n"


def test_a_change_between_equal_values_counts(guarding):
    guard = guarding()
    guard.rail("after_model")(lambda _: Redact("A flag.", content=[True]))
    assert guard.check("after_model", [1]).content[0] is True
