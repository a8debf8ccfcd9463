"""What came of a check."""

import errno
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar, cast, get_args

Point = Literal["before_model", "after_model", "before_tool", "after_tool"]
Kind = Point | Literal["read", "write", "exec", "connect"]
Level = Literal["low", "medium", "high", "critical"]
# From the mildest.
Decision = Literal["allow", "alert", "redact", "deny", "kill"]

T = TypeVar("T")

log = logging.getLogger("agent_guard")

_SUBJECTS = {
    "before_model": "prompt",
    "after_model": "reply",
    "before_tool": "call",
    "after_tool": "result",
}


@dataclass(frozen=True, slots=True)
class Record:
    """What one rail or rule did. As text it is one line, fit for a log or for the model."""

    kind: Kind
    decision: Decision
    rule: str
    reason: str
    line: str = field(repr=False)
    level: Level | None = None
    asked: bool = False

    def __str__(self) -> str:
        return self.line


def rail_record(
    point: Point,
    rail: str,
    decision: Decision,
    reason: str,
    level: Level | None = None,
    asked: bool = False,
) -> Record:
    refused = "denied" if point.startswith("before") else "withheld"
    verb = {"allow": "allowed", "alert": "flagged", "redact": "masked"}.get(decision, refused)
    line = f"guard: {verb} the {_SUBJECTS[point]} (rail {rail}): {reason}"
    return Record(point, decision, rail, reason, line, level, asked)


@dataclass(frozen=True, slots=True)
class Verdict(Generic[T]):
    """The answer to a check. It is true if the content or the request may go on.

    `decision`, `rule` and `reason` are those of the first of its strictest records.
    """

    decision: Decision
    rule: str | None
    reason: str
    records: tuple[Record, ...] = field(repr=False)
    _content: T | None = field(repr=False)

    @property
    def allowed(self) -> bool:
        return self.decision not in ("deny", "kill")

    @property
    def content(self) -> T | None:
        """What is to go on, with any masks. None if it was refused."""
        return self._content

    def enforce(self) -> T:
        """Returns what is to go on, or raises `Refused`."""
        if not self.allowed:
            raise Refused(self)
        return cast(T, self._content)

    def __bool__(self) -> bool:
        return self.allowed

    def __str__(self) -> str:
        return next(
            (it.line for it in self.records if it.decision == self.decision), "guard: allowed"
        )


def conclude(records: Iterable[Record], content: T) -> Verdict[T]:
    records = tuple(records)
    if not records:
        return Verdict("allow", None, "", (), content)
    top = max(records, key=lambda it: get_args(Decision).index(it.decision))
    kept = None if top.decision in ("deny", "kill") else content
    return Verdict(top.decision, top.rule, top.reason, records, kept)


def report(records: Iterable[Record]) -> None:
    """Logs them. Nothing else tells of an alert, so that is a warning."""
    for record in records:
        usual = logging.DEBUG if record.decision == "allow" and not record.asked else logging.INFO
        level = logging.WARNING if record.decision == "alert" else usual
        log.log(level, "%s", record, extra={"guard": record})


class Refused(PermissionError):
    """A rule or a rail has refused. The message names it, and gives its reason."""

    def __init__(self, verdict: Verdict[Any]) -> None:
        super().__init__(str(verdict))
        self.errno = errno.EACCES
        self.verdict = verdict
        self.rule = verdict.rule
        self.reason = verdict.reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.verdict,)
