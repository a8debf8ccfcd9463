"""Questions for a person."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from ._context import Context
from ._steps import Steps, call
from ._verdicts import Kind, log

# Beyond this many, an "always" counts for once.
_MAX_REMEMBERED = 100_000


@dataclass(frozen=True, slots=True)
class Question:
    """Something that waits for consent. As text it is one line, which shows no content."""

    kind: Kind
    rule: str
    reason: str
    target: str | None = field(repr=False)
    """The tool's name, a real path, a command or `host:port`."""
    content: Any = field(repr=False)
    """The content as JSON values, or the request as it was given. It is an agent's text."""
    context: Context = field(repr=False)
    key: str = field(repr=False)
    """What an "always" holds for."""
    line: str = field(repr=False)

    def __str__(self) -> str:
        return self.line


Answer = bool | Literal["always"]
Asker = Callable[[Question], Answer | Awaitable[Answer]]


class Postponed(Exception):
    """Ends a check whose question is to be answered elsewhere, and later."""

    def __init__(self, question: Question) -> None:
        super().__init__(str(question))
        self.question = question


class Consent:
    """Puts questions to a callback, and remembers each "always"."""

    def __init__(self, ask: Asker | None) -> None:
        if ask is not None and not callable(ask):
            raise TypeError(f"ask must be a function, not {type(ask).__name__}")
        self.ask = ask
        self._always: set[str] = set()

    def objection(self, question: Question) -> Steps[str | None]:
        """Why there is no consent, if there is none."""
        if self.ask is None:
            return "This needs a person's consent, and nobody is there to ask."
        if question.key in self._always:
            return None
        try:
            answer = yield from call(self.ask, question)
        except Exception as error:
            log.exception("guard: the ask callback failed")
            return f"The ask callback raised {type(error).__name__}."
        if isinstance(answer, str) and answer == "always":
            if len(self._always) < _MAX_REMEMBERED:
                self._always.add(question.key)
            return None
        if answer is True:
            return None
        if answer is False or answer is None:
            return "No person has consented."
        # Such as what `input` returns: "no" is true in Python.
        return 'The ask callback must return True, False or "always".'
