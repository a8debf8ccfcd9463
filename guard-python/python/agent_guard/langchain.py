"""A middleware for LangChain's `create_agent`."""

import contextlib
import dataclasses
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, cast

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import (
        AIMessage,
        BaseMessage,
        SystemMessage,
        ToolMessage,
        convert_to_messages,
    )
    from langchain_core.runnables.config import var_child_runnable_config
    from langgraph.constants import TAG_NOSTREAM
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command
except ModuleNotFoundError as error:
    error.add_note("Install agent-guard with its extra `langchain`.")
    raise

from ._adapter import Adapter, Fields, judge_fields, newest
from ._checker import Checker
from ._context import Context
from ._guard import Guard
from ._requests import Effects
from ._steps import Steps, arun, run
from ._verdicts import Point, Refused, Verdict, conclude

__all__ = ["GuardMiddleware"]

_Result = ToolMessage | Command[Any]
_TEXT_FIELDS = ("content", "tool_calls", "invalid_tool_calls", "additional_kwargs")


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Runs a guard's rails around each call of the model and of a tool.

    Put it last among the middleware, so that it sees what the others have made of a call.
    `effects` says, by a tool's name, which of its arguments are put to the rules.
    `context` is a `Context`, or a function that makes one from LangChain's runtime.
    """

    def __init__(
        self,
        guard: Guard,
        *,
        effects: Mapping[str, Effects] | None = None,
        context: Context | Callable[[Any], Context] | None = None,
    ) -> None:
        super().__init__()
        self._adapter = Adapter(guard, effects, context)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        checker = self._checker(request.runtime, request.tools)
        try:
            judged = run(_prompt(checker, request))
            with _holding_tokens(checker):
                response = handler(judged)
            return run(_reply(checker, response))
        except Refused as refusal:
            return _refused_turn(request, refusal)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        checker = self._checker(request.runtime, request.tools)
        try:
            judged = await arun(_prompt(checker, request))
            with _holding_tokens(checker):
                response = await handler(judged)
            return await arun(_reply(checker, response))
        except Refused as refusal:
            return _refused_turn(request, refusal)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        checker = self._checker(request.runtime, request.runtime.tools)
        try:
            with checker.context.use():
                result = handler(run(self._call(checker, request)))
            return cast(_Result, run(_result(checker, request.tool_call["name"], result)))
        except Refused as refusal:
            return _refused_call(request, refusal)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        checker = self._checker(request.runtime, request.runtime.tools)
        try:
            with checker.context.use():
                result = await handler(await arun(self._call(checker, request)))
            return cast(_Result, await arun(_result(checker, request.tool_call["name"], result)))
        except Refused as refusal:
            return _refused_call(request, refusal)

    def _checker(self, runtime: object, tools: list[Any]) -> Checker:
        return self._adapter.checker(runtime, map(_name_of, tools))

    def _call(self, checker: Checker, request: ToolCallRequest) -> Steps[ToolCallRequest]:
        call = request.tool_call.copy()
        effects = self._adapter.effects.get(call["name"])
        call["args"] = (yield from checker.call(call["name"], call["args"], effects)).enforce()
        return request.override(tool_call=call)


def _name_of(tool: Any) -> str:
    if isinstance(tool, dict):
        return str(tool.get("function", tool).get("name") or tool.get("type"))
    return str(tool.name)


@contextlib.contextmanager
def _holding_tokens(checker: Checker) -> Iterator[None]:
    """Keeps an unjudged reply out of the graph's stream, which then gets the judged one whole."""
    config = (var_child_runnable_config.get() or {}).copy()
    if checker.has_rails_at("after_model"):
        config["tags"] = [*config.get("tags", []), TAG_NOSTREAM]
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _judge(
    checker: Checker, point: Point, message: BaseMessage, tool: str | None = None
) -> Steps[Verdict[Any]]:
    fields: Fields = {it: getattr(message, it) for it in _TEXT_FIELDS if hasattr(message, it)}
    verdict = yield from judge_fields(checker, point, fields, tool)
    if verdict.content is not None and verdict.content is not fields:
        # These spell the text again.
        metadata = {key: it for key, it in message.response_metadata.items() if key != "logprobs"}
        message = message.model_copy(update={**verdict.content, "response_metadata": metadata})
    return conclude(verdict.records, message)


def _prompt(checker: Checker, request: ModelRequest[Any]) -> Steps[ModelRequest[Any]]:
    """An old message that is refused is withheld, or else one refusal would end a conversation."""
    system = request.system_message
    if system is not None:
        system = (yield from _judge(checker, "before_model", system)).enforce()
    first_new = newest([isinstance(it, AIMessage) for it in request.messages])
    messages = []
    for index, message in enumerate(request.messages):
        verdict = yield from _judge(checker, "before_model", message)
        is_new_input = index >= first_new and not isinstance(message, ToolMessage)
        if verdict or is_new_input or isinstance(message, SystemMessage):
            messages.append(verdict.enforce())
        else:
            messages.append(_withheld(message, str(verdict)))
    return request.override(system_message=system, messages=messages)


def _withheld(message: BaseMessage, note: str) -> BaseMessage:
    update: Fields = {"content": note, "additional_kwargs": {}}
    if isinstance(message, AIMessage):
        # Their results follow, and need them.
        update["tool_calls"] = [{**call, "args": {}} for call in message.tool_calls]
        update["invalid_tool_calls"] = [
            {**call, "args": "", "error": None} for call in message.invalid_tool_calls
        ]
    return message.model_copy(update=update)


def _reply(checker: Checker, response: ModelResponse[Any]) -> Steps[ModelResponse[Any]]:
    messages = []
    for message in response.result:
        messages.append((yield from _judge(checker, "after_model", message)).enforce())
    structured = response.structured_response
    if structured is not None:
        structured = (yield from checker.content("after_model", structured)).enforce()
    return ModelResponse(result=messages, structured_response=structured)


def _result(checker: Checker, tool: str, result: Any) -> Steps[Any]:
    if isinstance(result, BaseMessage):
        return (yield from _judge(checker, "after_tool", result, tool)).enforce()
    if isinstance(result, list):
        judged = []
        for item in result:
            judged.append((yield from _result(checker, tool, item)))
        return judged
    if not isinstance(result, Command):
        return (yield from checker.content("after_tool", result, tool)).enforce()
    update = result.update
    if isinstance(update, dict):
        # The rest of the state is the program's own, and is not sent to the model.
        if given := update.get("messages"):
            messages = convert_to_messages(given if isinstance(given, list) else [given])
            update = {**update, "messages": (yield from _result(checker, tool, messages))}
    elif update is not None:
        update = yield from _result(checker, tool, update)
    return dataclasses.replace(result, update=update)


def _refused_turn(request: ModelRequest[Any], refusal: Refused) -> ModelResponse[Any]:
    # A message cannot stand in for the structure that the program expects.
    if request.response_format is not None:
        raise refusal
    about = {"guard": {"rule": refusal.rule, "reason": refusal.reason}}
    return ModelResponse(result=[AIMessage(str(refusal), response_metadata=about)])


def _refused_call(request: ToolCallRequest, refusal: Refused) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(str(refusal), tool_call_id=call["id"], name=call["name"], status="error")
