"""The class that users hold."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, Literal, ParamSpec, TypeVar, overload

from . import _native
from ._checker import Checker
from ._consent import Asker, Consent
from ._context import Context, current, names
from ._masks import Masks
from ._protect import protect
from ._rails import OwnRail, PolicyRail, RailFunction, point_of
from ._requests import Command, Effects, Path, text_of
from ._steps import Steps, arun, run
from ._verdicts import Point, Verdict

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound=RailFunction)
Access = Literal["read", "write"]
Names = str | Iterable[str]


class Guard:
    """A policy, with the labels and answers gathered so far. Threads and tasks may share one.

    `policy` is a file, a built-in policy's name, or None for the one that `guard run` would use.
    `workspace` is what `${workspace}` means: the current folder unless given.
    `ask` is a sync or async function that gets a `Question`, and returns True, False or "always".
    `context` holds where no other is given or in use.
    """

    def __init__(
        self,
        policy: Path | None = None,
        *,
        workspace: Path | None = None,
        ask: Asker | None = None,
        context: Context | None = None,
    ) -> None:
        self._consent, self._masks = Consent(ask), Masks()
        self._context = _context_of(context) or Context()
        self._policy = _native.Policy(
            None if policy is None else text_of("policy", policy),
            None if workspace is None else text_of("workspace", workspace),
        )
        self._rails: tuple[PolicyRail | OwnRail, ...] = ()
        self._adding = threading.Lock()
        for rail in self._policy.rails():
            self._add(PolicyRail(rail))

    @property
    def labels(self) -> frozenset[str]:
        """Those that allowed requests have set. They stay for the life of this guard."""
        return frozenset(self._policy.labels())

    def check(
        self, point: Point, content: T, *, tool: str | None = None, context: Context | None = None
    ) -> Verdict[T]:
        """Runs the rails of a point. A tool's two points need its name."""
        return run(self._content(point, content, tool, context))

    async def acheck(
        self, point: Point, content: T, *, tool: str | None = None, context: Context | None = None
    ) -> Verdict[T]:
        """`check`, without blocking the event loop."""
        return await arun(self._content(point, content, tool, context))

    def check_file(self, access: Access, path: Path, *, cwd: Path | None = None) -> Verdict[None]:
        """Judges reading or changing a path, which need not exist, with its links resolved."""
        return run(self._checker().request(_access_of(access), path, cwd))

    async def acheck_file(
        self, access: Access, path: Path, *, cwd: Path | None = None
    ) -> Verdict[None]:
        """`check_file`, without blocking the event loop."""
        return await arun(self._checker().request(_access_of(access), path, cwd))

    def check_command(self, command: Command, *, cwd: Path | None = None) -> Verdict[None]:
        """Judges all that a shell's command line, or a program with its arguments, would do."""
        return run(self._checker().request("exec", command, cwd))

    async def acheck_command(self, command: Command, *, cwd: Path | None = None) -> Verdict[None]:
        """`check_command`, without blocking the event loop."""
        return await arun(self._checker().request("exec", command, cwd))

    def check_address(self, address: str) -> Verdict[None]:
        """Judges reaching a URL, `HOST[:PORT]` or `unix:PATH`. A name is not looked up."""
        return run(self._checker().request("connect", address))

    async def acheck_address(self, address: str) -> Verdict[None]:
        """`check_address`, without blocking the event loop."""
        return await arun(self._checker().request("connect", address))

    def rail(
        self,
        at: Point | Iterable[Point],
        *,
        id: str | None = None,
        tool: Names = (),
        priority: int = 0,
    ) -> Callable[[R], R]:
        """A decorator that adds a sync or async function to the rails.

        It gets a `Message`, and returns None to allow it, or `Deny`, `Ask`, `Alert` or `Redact`.
        The highest priority runs first. Among equals, the policy's rails do.
        """
        if callable(at):
            raise TypeError('say where the rail runs, as in @guard.rail("before_tool")')

        def add(function: R) -> R:
            name = getattr(function, "__name__", type(function).__name__) if id is None else id
            self._add(OwnRail(function, name, at, tool, priority))
            return function

        return add

    @overload
    def protect(
        self,
        function: Callable[P, T],
        /,
        *,
        name: str | None = None,
        reads: Names = (),
        writes: Names = (),
        commands: Names = (),
        addresses: Names = (),
        skip: Names = (),
        takes_masks: bool = False,
        to_model: bool = True,
    ) -> Callable[P, T]: ...
    @overload
    def protect(
        self,
        /,
        *,
        name: str | None = None,
        reads: Names = (),
        writes: Names = (),
        commands: Names = (),
        addresses: Names = (),
        skip: Names = (),
        takes_masks: bool = False,
        to_model: bool = True,
    ) -> Callable[[Callable[P, T]], Callable[P, T]]: ...
    def protect(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        reads: Names = (),
        writes: Names = (),
        commands: Names = (),
        addresses: Names = (),
        skip: Names = (),
        takes_masks: bool = False,
        to_model: bool = True,
    ) -> Any:
        """A decorator that checks a tool's arguments and results, and raises `Refused`.

        `name` is the tool's name in the policy: the function's unless given.
        `reads`, `writes`, `commands` and `addresses` name the parameters that are put to the rules.
        `skip` names those that do not come from the model, and that rails are not to see.
        `takes_masks` lets a call have a mask in a value's place, which is otherwise refused.
        `to_model` says that results are on their way to a model, so `before_model` rails see them.
        """
        effects = Effects(
            reads=reads,
            writes=writes,
            commands=commands,
            addresses=addresses,
            takes_masks=takes_masks,
        )
        skipped = set(names("skip", skip))

        def decorate(function: Callable[..., Any]) -> Any:
            return protect(function, self._checker, name, effects, skipped, to_model)

        return decorate if function is None else decorate(function)

    def _add(self, rail: PolicyRail | OwnRail) -> None:
        with self._adding:
            if any(it.id == rail.id for it in self._rails):
                raise ValueError(f"two rails have the id {rail.id!r}: give this one another `id`")
            self._rails = tuple(sorted([*self._rails, rail], key=lambda it: -it.priority))

    def _checker(self, context: Context | None = None) -> Checker:
        context = _context_of(context) or current.get() or self._context
        return Checker(self._policy, self._rails, context, self._consent, self._masks)

    def _content(
        self, point: Point, content: T, tool: str | None, context: Context | None
    ) -> Steps[Verdict[T]]:
        if point_of(point).endswith("_tool"):
            if not isinstance(tool, str):
                raise TypeError(f"{point} needs the tool's name, as a str: tool=...")
        elif tool is not None:
            raise ValueError(f"{point} is not about a tool")
        return self._checker(context).content(point, content, tool)


def _context_of(given: object) -> Context | None:
    if not isinstance(given, Context | None):
        raise TypeError(f"context must be a Context, not {type(given).__name__}")
    return given


def _access_of(given: Access) -> Access:
    if given not in ("read", "write"):
        raise ValueError('access must be "read" or "write"')
    return given
