"""Files, commands and addresses, put to a policy's rules."""

import hashlib
import json
import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

from . import _native
from ._consent import Consent, Question
from ._context import Context, names
from ._steps import Steps
from ._text import redact
from ._values import view
from ._verdicts import Decision, Record, Verdict, conclude, report

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Command = str | Sequence[Path]
RequestKind = Literal["read", "write", "exec", "connect"]

_PATH_MAX = 4096
# Reads come first, so that a label that one sets holds for the rest of the same call.
_KINDS: dict[str, RequestKind] = {
    "reads": "read",
    "commands": "exec",
    "writes": "write",
    "addresses": "connect",
}


def text_of(what: str, given: object) -> str:
    if not isinstance(given, str | bytes | os.PathLike):
        raise TypeError(f"{what} must be str, bytes or os.PathLike, not {type(given).__name__}")
    text = os.fsdecode(given)
    if "\0" in text:
        raise ValueError(f"{what} contains a null byte")
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise ValueError(f"{what} contains a lone surrogate") from None
    return text


def _path_of(what: str, given: object) -> str:
    path = text_of(what, given)
    if not 0 < len(os.fsencode(path)) < _PATH_MAX:
        raise ValueError(f"{what} must have from 1 to {_PATH_MAX - 1} bytes")
    return path


def rule_on(
    policy: _native.Policy, kind: RequestKind, target: object, cwd: Path | None
) -> _native.Ruling:
    """Raises TypeError or ValueError if the target is no such thing."""
    folder = os.getcwd() if cwd is None else os.path.join(os.getcwd(), _path_of("cwd", cwd))
    if kind == "connect":
        if not isinstance(target, str):
            raise TypeError(f"an address must be str, not {type(target).__name__}")
        is_path = target.lstrip()[:5].lower() in ("unix:", "file:")
        return policy.connect((_path_of if is_path else text_of)("an address", target), folder)
    if kind != "exec":
        return policy.file(kind == "write", _path_of("a path", target), folder)
    if isinstance(target, str):
        return policy.shell(text_of("a command", target), folder)
    if not isinstance(target, list | tuple):
        raise TypeError(f"a command must be str or a list of words, not {type(target).__name__}")
    return policy.exec([text_of("a command's word", word) for word in target], folder)


def settle(
    policy: _native.Policy,
    ruling: _native.Ruling,
    given: object,
    context: Context,
    consent: Consent,
) -> Steps[Verdict[None]]:
    """Asks, if the rule says so. If the request may go on, its labels are set."""
    decision, objection, asked = ruling.action, None, ruling.action == "ask"
    if asked:
        objection = yield from consent.objection(_question(policy, ruling, given, context))
        decision = "allow" if objection is None else "deny"
    line, reason = policy.line(ruling, decision), ruling.reason
    if objection is not None:
        line += f"{'' if reason else ':'} {objection}"
        reason = f"{reason} {objection}".lstrip()
    record = Record(ruling.kind, cast(Decision, decision), ruling.rule, reason, line, asked=asked)
    verdict = conclude([record], None)
    if verdict:
        policy.proceed(ruling)
    report([record])
    return verdict


def _question(
    policy: _native.Policy, ruling: _native.Ruling, given: object, context: Context
) -> Question:
    # A ruling names one part of a command line, but a yes lets all of the line run.
    about = json.dumps([context.user, ruling.rule, ruling.kind, ruling.target, repr(given)])
    key, line = hashlib.sha256(about.encode()).hexdigest(), policy.line(ruling, "ask")
    whole = shlex.join(map(os.fsdecode, given)) if isinstance(given, list | tuple) else given
    if isinstance(whole, str) and whole not in ruling.target:
        line += f" The whole request is {policy.redact(view(whole))!r}."
    return Question(
        ruling.kind, ruling.rule, ruling.reason, ruling.target, given, context, key, line
    )


@dataclass(frozen=True, kw_only=True)
class Effects:
    """Which of a tool's parameters are files read, commands, files written and addresses.

    With `takes_masks`, a call may have a mask in a value's place.
    """

    reads: str | Iterable[str] = ()
    commands: str | Iterable[str] = ()
    writes: str | Iterable[str] = ()
    addresses: str | Iterable[str] = ()
    takes_masks: bool = False

    def __post_init__(self) -> None:
        for it in _KINDS:
            object.__setattr__(self, it, names(it, getattr(self, it)))

    def parameters(self) -> Iterator[tuple[RequestKind, str]]:
        for it, kind in _KINDS.items():
            yield from ((kind, name) for name in getattr(self, it))


def judge_effects(
    effects: Effects,
    arguments: Mapping[str, Any],
    judge: Callable[[RequestKind, object], Steps[Verdict[None]]],
) -> Steps[list[Record]]:
    """Up to the first refusal. These values are the model's, so a malformed one is refused."""
    records: list[Record] = []
    for kind, name in effects.parameters():
        try:
            if name not in arguments:
                raise ValueError("it is missing")
            for target in _targets(kind, arguments[name]):
                verdict = yield from judge(kind, target)
                records += verdict.records
                if not verdict:
                    return records
        except (TypeError, ValueError) as error:
            reason = f"`{name}` cannot be judged: {redact(str(error))}."
            line = f"guard: denied the call (rule builtin): {reason}"
            records.append(Record(kind, "deny", "builtin", reason, line))
            report(records[-1:])
            break
    return records


def _targets(kind: RequestKind, value: object) -> list[object]:
    if value is None:
        return []
    if not isinstance(value, list | tuple | set | frozenset):
        return [value]
    # A list of words is one command.
    is_command = kind == "exec" and not all(isinstance(it, list | tuple) for it in value)
    return [value] if is_command else list(value)
