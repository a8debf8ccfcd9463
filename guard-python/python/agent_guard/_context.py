"""For whom a check is made."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ._values import Unjudgeable, view


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the program knows of a request, for `when`, `unless` and `equals_context`.

    None of it should come from the model.
    """

    user: str | None = None
    roles: Sequence[str] = ()
    path: str | None = None
    tools: Sequence[str] = ()
    values: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("user", "path"):
            if not isinstance(getattr(self, name), str | None):
                raise TypeError(f"{name} must be str or None")
        for name in ("roles", "tools"):
            object.__setattr__(self, name, names(name, getattr(self, name)))
        if not isinstance(self.values, Mapping):
            raise TypeError("values must be a mapping")
        try:
            view(self.values)
        except Unjudgeable as error:
            raise TypeError(f"values cannot be given to rails. {error}") from None

    @contextlib.contextmanager
    def use(self) -> Iterator["Context"]:
        """Makes it the context of the checks within, in this thread or task."""
        token = current.set(self)
        try:
            yield self
        finally:
            current.reset(token)


current: ContextVar[Context | None] = ContextVar("agent_guard.context", default=None)


def names(parameter: str, given: str | Iterable[str]) -> tuple[str, ...]:
    """One string stands for a list of one, as in a policy."""
    found = (given,) if isinstance(given, str) or not isinstance(given, Iterable) else tuple(given)
    if not all(isinstance(name, str) for name in found):
        raise TypeError(f"{parameter} must be str, or a list of str")
    return found


def for_native(context: Context) -> tuple[str | None, list[str], str | None, list[str], str]:
    user, roles, path, tools = view([context.user, context.roles, context.path, context.tools])
    return user, roles, path, tools, json.dumps(view(context.values))
