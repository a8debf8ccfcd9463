"""The chain: a policy's rails and the user's own, in order of priority."""

import hashlib
import json
import re
import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, TypeVar, get_args

from . import _native
from ._consent import Consent, Question
from ._context import Context, for_native, names
from ._steps import Steps, call
from ._values import Unjudgeable, restore, view
from ._verdicts import Decision, Level, Point, Record, Verdict, conclude, log, rail_record, report

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Message:
    """What a rail of your own judges."""

    point: Point
    tool: str | None
    content: Any = field(repr=False)
    """A copy as JSON values, as earlier rails have left it."""
    context: Context


@dataclass(frozen=True)
class _Objection:
    reason: str

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str):
            raise TypeError("reason must be str")


@dataclass(frozen=True)
class Deny(_Objection):
    """It stops here. A reason may reach the model and logs, so it should not quote the content."""


@dataclass(frozen=True)
class Ask(_Objection):
    """It goes on if the `ask` callback says so. An "always" holds for the exact content."""


@dataclass(frozen=True)
class Alert(_Objection):
    """It goes on, flagged."""

    level: Level = "medium"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.level not in get_args(Level):
            raise ValueError(f"level must be one of {get_args(Level)}")


@dataclass(frozen=True)
class Redact(_Objection):
    """This content goes on in its place."""

    _: KW_ONLY
    content: Any = field(repr=False)


Objection = Deny | Ask | Alert | Redact
RailFunction = Callable[[Message], Objection | None | Awaitable[Objection | None]]


def point_of(given: object) -> Point:
    points: tuple[Point, ...] = get_args(Point)
    if given not in points:
        raise ValueError(f"a point is one of {', '.join(points)}")
    return points[points.index(given)]


@dataclass
class _Passage:
    """One message on its way along the chain. Its content is JSON text."""

    point: Point
    tool: str | None
    content: str
    context: Context
    consent: Consent
    worded_as: Point
    records: list[Record] = field(default_factory=list)

    def note(
        self,
        rail: str,
        decision: Decision,
        reason: str,
        level: Level | None = None,
        asked: bool = False,
    ) -> None:
        record = rail_record(self.worded_as, rail, decision, reason, level, asked)
        self.records.append(replace(record, kind=self.point))

    def is_denied(self) -> bool:
        return bool(self.records) and self.records[-1].decision == "deny"

    def ask(self, rail: str, key: str, reason: str) -> Steps[bool]:
        """Notes the denial, if there is no consent."""
        where = self.point if self.tool is None else f"{self.point} of {self.tool!r}"
        line = f"guard: consent is needed at {where} (rail {rail}): {reason}"
        content = json.loads(self.content)
        question = Question(self.point, rail, reason, self.tool, content, self.context, key, line)
        objection = yield from self.consent.objection(question)
        if objection is not None:
            self.note(rail, "deny", f"{reason} {objection}", asked=True)
        return objection is None


class PolicyRail:
    def __init__(self, native: _native.Rail) -> None:
        self.id, self.priority, self._points = native.id, native.priority, native.points
        self._native = native

    def applies(self, point: Point, tool: str | None) -> bool:
        return point in self._points

    def judge(self, passage: _Passage) -> Steps[None]:
        message, who = (passage.point, passage.tool, passage.content), for_native(passage.context)
        consents: list[str] = []
        while True:
            records, changed, question = self._native.check(message, who, consents)
            if question is None:
                break
            if not (yield from passage.ask(self.id, *question)):
                return
            consents.append(question[0])
        for decision, level, reason, asked in records:
            passage.note(self.id, decision, reason, level, asked)
        passage.content = changed or passage.content


class OwnRail:
    def __init__(
        self,
        function: RailFunction,
        id: str,
        at: Point | Iterable[Point],
        tool: str | Iterable[str],
        priority: int,
    ) -> None:
        if not callable(function) or not isinstance(id, str) or not isinstance(priority, int):
            raise TypeError("a rail is a function, with a str as its id and an int as its priority")
        self._points, tools = [point_of(it) for it in names("at", at)], names("tool", tool)
        if not self._points:
            raise ValueError("`at` is empty, so the rail would never run")
        if tools and not all(it.endswith("_tool") for it in self._points):
            raise ValueError("`tool` needs `at` to be before_tool or after_tool")
        patterns = (".*".join(map(re.escape, it.split("*"))) for it in tools or ["*"])
        self._tools = re.compile("|".join(patterns), re.DOTALL)
        self.id, self.priority, self._function = id, priority, function
        self._key = secrets.token_bytes(32)

    def applies(self, point: Point, tool: str | None) -> bool:
        return point in self._points and self._tools.fullmatch(tool or "") is not None

    def judge(self, passage: _Passage) -> Steps[None]:
        message = Message(passage.point, passage.tool, json.loads(passage.content), passage.context)
        try:
            answer = yield from call(self._function, message)
            if isinstance(answer, Redact):
                passage.content = json.dumps(view(answer.content))
        except Exception as error:
            log.exception("guard: the rail %s failed", self.id)
            # Its message could quote the content.
            answer = Deny(f"The rail raised {type(error).__name__}.")
        match answer:
            case None:
                pass
            case Deny():
                passage.note(self.id, "deny", answer.reason)
            case Alert():
                passage.note(self.id, "alert", answer.reason, answer.level)
            case Redact():
                passage.note(self.id, "redact", answer.reason)
            case Ask():
                about = json.dumps(
                    [passage.context.user, passage.point, passage.tool, passage.content]
                )
                key = hashlib.blake2b(about.encode(), key=self._key, digest_size=32).hexdigest()
                if (yield from passage.ask(self.id, key, answer.reason)):
                    passage.note(self.id, "allow", answer.reason, asked=True)
            case _:
                passage.note(
                    self.id, "deny", "A rail must return None, Deny, Ask, Alert or Redact."
                )


def judge_content(
    rails: Iterable[PolicyRail | OwnRail],
    point: Point,
    tool: str | None,
    content: T,
    context: Context,
    consent: Consent,
    worded_as: Point | None = None,
) -> Steps[Verdict[T]]:
    """Each rail sees the last one's output, and the first denial ends it."""
    rails = [rail for rail in rails if rail.applies(point, tool)]
    if not rails:
        return conclude((), content)
    passage = _Passage(point, view(tool), "null", context, consent, worded_as or point)
    try:
        seen = view(content)
        passage.content = first = json.dumps(seen, ensure_ascii=False)
        for rail in rails:
            yield from rail.judge(passage)
            if passage.is_denied():
                break
        if passage.content is not first and not passage.is_denied():
            content = restore(content, seen, json.loads(passage.content))
    except Unjudgeable as error:
        passage.note("builtin", "deny", str(error))
    report(passage.records)
    return conclude(passage.records, content)
