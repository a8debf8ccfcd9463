"""Wraps a tool's function in checks."""

import contextlib
import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any

from ._checker import Checker
from ._requests import Effects
from ._steps import Steps, arun, run
from ._verdicts import conclude, rail_record

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class _Tool:
    """The checks before and after one function."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None,
        effects: Effects,
        skip: set[str],
        to_model: bool,
    ) -> None:
        self.name = name or getattr(function, "__name__", "")
        if not self.name or not isinstance(self.name, str):
            raise TypeError("give the tool's name as a str: protect(name=...)")
        self.signature, self.effects, self.to_model = inspect.signature(function), effects, to_model
        parameters = self.signature.parameters
        declared = {name for _, name in effects.parameters()}
        if unknown := (declared | skip) - parameters.keys():
            raise ValueError(f"{self.name} has no parameter {min(unknown)!r}")
        if both := declared & skip:
            raise ValueError(f"{min(both)!r} is skipped, so it cannot be judged as a request")
        owner = getattr(function, "__qualname__", "").rpartition(".")[0]
        is_method = owner and not owner.endswith("<locals>")
        self.skip = skip | ({"self", "cls"} & {*list(parameters)[:1]} if is_method else set())
        self.rest = next((it.name for it in parameters.values() if it.kind is it.VAR_KEYWORD), None)

    def before(self, checker: Checker, args: tuple[Any, ...], kwargs: Any) -> Steps[Arguments]:
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named = {name: it for name, it in bound.arguments.items() if name not in self.skip}
        # What `**kwargs` takes is shown beside the others, as the model wrote it.
        rest = self.rest if self.rest in named else None
        if rest is not None and named[rest].keys() & (bound.arguments.keys() - {rest}):
            rest = None
        own = named.keys() - {rest}
        if rest is not None:
            named |= named.pop(rest)

        judged = (yield from checker.call(self.name, named, self.effects)).enforce()
        if judged is named:
            return args, kwargs
        extra = {name: it for name, it in judged.items() if name not in own}
        if own - judged.keys() or (extra and rest is None):
            reason = "A rail has changed the names of the arguments."
            conclude([rail_record("before_tool", "builtin", "deny", reason)], None).enforce()
        bound.arguments.update({name: judged[name] for name in own})
        if rest is not None:
            bound.arguments[rest] = extra
        return bound.args, bound.kwargs

    def after(self, checker: Checker, result: Any) -> Steps[Any]:
        result = (yield from checker.content("after_tool", result, self.name)).enforce()
        if self.to_model:
            result = (yield from checker.result_for_model(result)).enforce()
        return result


def protect(
    function: Any,
    checker: Callable[[], Checker],
    name: str | None,
    effects: Effects,
    skip: set[str],
    to_model: bool,
) -> Any:
    """A function of the same kind and signature. `checker` is called anew for each call."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(protect(function.__func__, checker, name, effects, skip, to_model))
    if not callable(function) or isinstance(function, type):
        raise TypeError(
            f"protect takes a function, not {type(function).__name__}: "
            "put it nearest to `def`, and give its options by name"
        )
    tool = _Tool(function, name, effects, skip, to_model)

    def plain(*args: Any, **kwargs: Any) -> Any:
        checks = checker()
        args, kwargs = run(tool.before(checks, args, kwargs))
        result = function(*args, **kwargs)
        # As from an async function beneath a sync decorator.
        if inspect.iscoroutine(result):
            return awaited(checks, result)
        return run(tool.after(checks, result))

    async def awaited(checks: Checker, result: Awaitable[Any]) -> Any:
        return await arun(tool.after(checks, await result))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        checks = checker()
        args, kwargs = await arun(tool.before(checks, args, kwargs))
        return await awaited(checks, function(*args, **kwargs))

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        checks = checker()
        args, kwargs = run(tool.before(checks, args, kwargs))
        with contextlib.closing(function(*args, **kwargs)) as inner:
            resume, sent = inner.send, None
            while True:
                try:
                    item = resume(sent)
                except StopIteration as end:
                    return None if end.value is None else run(tool.after(checks, end.value))
                item = run(tool.after(checks, item))
                try:
                    resume, sent = inner.send, (yield item)
                except GeneratorExit:
                    raise
                except BaseException as error:
                    resume, sent = inner.throw, error

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        checks = checker()
        args, kwargs = await arun(tool.before(checks, args, kwargs))
        async with contextlib.aclosing(function(*args, **kwargs)) as inner:
            resume, sent = inner.asend, None
            while True:
                try:
                    item = await resume(sent)
                except StopAsyncIteration:
                    return
                item = await arun(tool.after(checks, item))
                try:
                    resume, sent = inner.asend, (yield item)
                except GeneratorExit:
                    raise
                except BaseException as error:
                    resume, sent = inner.athrow, error

    kinds: list[tuple[Callable[[Any], bool], Callable[..., Any]]] = [
        (inspect.isasyncgenfunction, async_generator),
        (inspect.isgeneratorfunction, generator),
        (inspect.iscoroutinefunction, coroutine),
    ]
    matching = (
        it for is_kind, it in kinds if is_kind(function) or is_kind(type(function).__call__)
    )
    return functools.wraps(function)(next(matching, plain))
