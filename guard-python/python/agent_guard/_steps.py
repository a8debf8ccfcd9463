"""Runs one piece of logic for both sync and async callers.

A check is a generator that does its blocking work itself, and yields only what a user's async
callback has returned. `run` and `arun` await that, and send the result back.
"""

import asyncio
import contextvars
import functools
import inspect
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

T = TypeVar("T")
Steps = Generator[Awaitable[Any], Any, T]


def call(callback: Callable[[T], object], argument: T) -> Steps[object]:
    """What a sync or an async callback returns."""
    result = callback(argument)
    return (yield result) if inspect.isawaitable(result) else result


def run(steps: Steps[T]) -> T:
    """In this thread. An async callback gets an event loop of its own."""
    resume: Callable[[], Any] = steps.__next__
    while True:
        is_done, value = _advance(resume)
        if is_done:
            return cast(T, value)
        try:
            resume = functools.partial(steps.send, _wait(value))
        except Exception as error:
            resume = functools.partial(steps.throw, error)


async def arun(steps: Steps[T]) -> T:
    """In a worker thread. An async callback runs in the caller's task."""
    resume: Callable[[], Any] = steps.__next__
    while True:
        is_done, value = await asyncio.to_thread(_advance, resume)
        if is_done:
            return cast(T, value)
        try:
            resume = functools.partial(steps.send, await value)
        except Exception as error:
            resume = functools.partial(steps.throw, error)


def _advance(resume: Callable[[], Any]) -> tuple[bool, Any]:
    # A future cannot carry StopIteration.
    try:
        return False, resume()
    except StopIteration as end:
        return True, end.value


def _wait(awaitable: Awaitable[T]) -> T:
    async def main() -> T:
        return await awaitable

    def in_new_loop() -> T:
        # With a factory, the thread's own loop stays set.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(main())

    if not _is_in_loop():
        return in_new_loop()
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(contextvars.copy_context().run, in_new_loop).result()
    finally:
        pool.shutdown(wait=False)


def _is_in_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
