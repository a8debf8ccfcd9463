"""A security rail for openJiuwen's agents."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any

try:
    from openjiuwen.core.foundation.llm import AssistantMessage, ToolMessage
    from openjiuwen.core.session.stream import OutputSchema
    from openjiuwen.core.single_agent.interrupt.exception import ToolInterruptException
    from openjiuwen.core.single_agent.interrupt.response import InterruptRequest
    from openjiuwen.core.single_agent.rail.base import AgentCallbackContext, AgentCallbackEvent
    from openjiuwen.harness.rails.interrupt.confirm_rail import ConfirmPayload
    from openjiuwen.harness.rails.security.base_security_rail import (
        BaseSecurityRail,
        SecurityAlertLevel,
        SecurityCheckContext,
        SecurityDecision,
    )
except ModuleNotFoundError as error:
    error.add_note("Install agent-guard with its extra `openjiuwen`.")
    raise

from ._adapter import Adapter, Fields, judge_fields, newest
from ._checker import Checker
from ._consent import Consent, Postponed, Question
from ._context import Context
from ._guard import Guard
from ._requests import Effects
from ._steps import Steps, arun
from ._verdicts import Point, Record, Verdict, conclude, log, rail_record

__all__ = ["GuardRail"]

_LEVELS = {
    "low": SecurityAlertLevel.INFO,
    "medium": SecurityAlertLevel.WARNING,
    "high": SecurityAlertLevel.ERROR,
    "critical": SecurityAlertLevel.CRITICAL,
}
# The fields of a reply that are streamed, with their types in the stream.
_STREAMED = {"reasoning_content": "llm_reasoning", "content": "llm_output"}
# These spell a reply's text again.
_ECHOES = ("logprobs", "completion_token_ids", "parser_content", "provider_content")
# Keys of a callback context's `extra`.
_INSPECTORS, _HELD, _REFUSED = "_stream_chunk_inspectors", "agent_guard_held", "agent_guard_refused"


class GuardRail(BaseSecurityRail):
    """Runs a guard's rails around each call of the model and of a tool. Use one for an agent.

    `effects` says, by a tool's name, which of its arguments are put to the rules.
    `context` is a `Context`, or a function that makes one from openJiuwen's callback context.
    """

    supported_events = {
        AgentCallbackEvent.BEFORE_MODEL_CALL,
        AgentCallbackEvent.AFTER_MODEL_CALL,
        AgentCallbackEvent.BEFORE_TOOL_CALL,
        AgentCallbackEvent.AFTER_TOOL_CALL,
    }

    def __init__(
        self,
        guard: Guard,
        *,
        effects: Mapping[str, Effects] | None = None,
        context: Context | Callable[[Any], Context] | None = None,
    ) -> None:
        super().__init__()
        self._adapter = Adapter(guard, effects, context)

    async def run_security_check(self, security_ctx: SecurityCheckContext) -> SecurityDecision:
        ctx = security_ctx.callback_ctx
        check = {
            AgentCallbackEvent.BEFORE_MODEL_CALL: self._prompt,
            AgentCallbackEvent.AFTER_MODEL_CALL: self._reply,
            AgentCallbackEvent.BEFORE_TOOL_CALL: self._call,
            AgentCallbackEvent.AFTER_TOOL_CALL: self._result,
        }[security_ctx.event]
        try:
            tools = await ctx.agent.ability_manager.list_tool_info()
            return await check(self._adapter.checker(ctx, (it.name for it in tools)), security_ctx)
        except Exception as error:
            # openJiuwen would log it, and go on unguarded.
            log.exception("guard: the check failed")
            return self.reject(f"guard: denied, since the check raised {type(error).__name__}.")

    def _decide(self, verdict: Verdict[Any], new_args: str | None = None) -> SecurityDecision:
        if not verdict:
            return self.reject(str(verdict))
        alerts = [it for it in verdict.records if it.decision == "alert"]
        if not alerts:
            return self.allow(new_args)
        level = max((it.level or "medium" for it in alerts), key=list(_LEVELS).index)
        return self.alert("\n".join(dict.fromkeys(map(str, alerts))), _LEVELS[level])

    async def _prompt(self, checker: Checker, check: SecurityCheckContext) -> SecurityDecision:
        ctx = check.callback_ctx
        # `inputs.messages` is only a preview: the prompt is built from the context afterwards.
        history = ctx.context.get_messages()
        system = ctx.inputs.messages[: max(0, len(ctx.inputs.messages) - len(history))]
        verdict = await arun(_sanitise(checker, system, history))
        if not verdict:
            # So that what was refused is no longer new at the next turn.
            await ctx.context.add_messages(AssistantMessage(content=str(verdict)))
        elif checker.has_rails_at("after_model"):
            ctx.extra[_HELD] = {name: [] for name in _STREAMED}
            present = ctx.extra.get(_INSPECTORS) or []
            present = present.values() if isinstance(present, dict) else present
            ctx.extra[_INSPECTORS] = [*(it for it in present if it is not _hold), _hold]
        return self._decide(verdict)

    async def _reply(self, checker: Checker, check: SecurityCheckContext) -> SecurityDecision:
        ctx = check.callback_ctx
        held = {name: it for name, it in ctx.extra.pop(_HELD, {}).items() if it}
        reply = ctx.inputs.response
        if reply is None:
            return self.allow()
        for name, pieces in held.items():
            setattr(reply, name, "".join(pieces))
        verdict = await arun(_judge(checker, "after_model", reply))
        for index, name in enumerate(held if verdict else ()):
            payload = {"content": getattr(reply, name), "result_type": "answer"}
            await ctx.session.write_stream(
                OutputSchema(type=_STREAMED[name], index=index, payload=payload)
            )
        return self._decide(verdict)

    async def _call(self, checker: Checker, check: SecurityCheckContext) -> SecurityDecision:
        ctx, inputs = check.callback_ctx, check.callback_ctx.inputs
        ctx.extra[_REFUSED] = True
        try:
            arguments = inputs.tool_args
            arguments = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError):
            # openJiuwen would mend them, into something that has not been judged.
            return self.reject(str(_builtin("before_tool", "The arguments are not valid JSON.")))
        answers = _Answers(check)
        if checker.consent.ask is None:
            checker = dataclasses.replace(checker, consent=answers)
        effects = self._adapter.effects.get(inputs.tool_name)
        try:
            verdict = await arun(checker.call(inputs.tool_name, arguments, effects))
        except Postponed as postponed:
            return self.interrupt(answers.postpone(postponed.question), subject_id=check.subject_id)
        answers.close()
        ctx.extra[_REFUSED] = not verdict
        if not verdict or verdict.content is arguments:
            return self._decide(verdict)
        # The base class does nothing with an allow's `new_args`.
        inputs.tool_args = json.dumps(verdict.content, ensure_ascii=False)
        return self._decide(verdict, inputs.tool_args)

    async def _result(self, checker: Checker, check: SecurityCheckContext) -> SecurityDecision:
        ctx, inputs = check.callback_ctx, check.callback_ctx.inputs
        # The event also follows a call that was never made.
        if ctx.extra.pop(_REFUSED, False) or isinstance(ctx.exception, ToolInterruptException):
            return self.allow()
        if inputs.tool_msg is None and ctx.exception is not None:
            inputs.tool_msg = getattr(ctx.exception, "tool_message", None) or ToolMessage(
                content=f"Ability execution error: {ctx.exception}", tool_call_id=check.subject_id
            )
        if inputs.tool_msg is None:
            return self.allow()
        verdict = await arun(_judge(checker, "after_tool", inputs.tool_msg, inputs.tool_name))
        if verdict.decision == "redact":
            inputs.tool_result = inputs.tool_msg.content
        return self._decide(verdict)


def _hold(ctx: AgentCallbackContext, chunk: Any) -> None:
    """Takes the text out of a chunk before it is streamed, until the whole reply is judged."""
    for name, pieces in ctx.extra.get(_HELD, {}).items():
        if text := getattr(chunk, name):
            pieces.append(text)
            setattr(chunk, name, "")


def _builtin(point: Point, reason: str) -> Record:
    return rail_record(point, "builtin", "deny", reason)


def _judge(
    checker: Checker, point: Point, message: Any, tool: str | None = None
) -> Steps[Verdict[Fields]]:
    """Masks a message in place, as the agent goes on with that very object."""
    calls = getattr(message, "tool_calls", None) or []
    fields: Fields = {it: getattr(message, it) for it in _STREAMED if hasattr(message, it)}
    fields["calls"] = [{"arguments": call.arguments} for call in calls]
    verdict = yield from judge_fields(checker, point, fields, tool)
    if verdict.content is not None and verdict.content is not fields:
        _overwrite(message, verdict.content)
    return verdict


def _overwrite(message: Any, fields: Fields) -> None:
    for name, value in (dict.fromkeys([*_ECHOES, *_STREAMED]) | fields).items():
        if hasattr(message, name):
            setattr(message, name, value)
    for index, call in enumerate(getattr(message, "tool_calls", None) or []):
        call.arguments = fields["calls"][index]["arguments"] if "calls" in fields else "{}"


def _sanitise(checker: Checker, system: list[Any], history: list[Any]) -> Steps[Verdict[None]]:
    """Masks the history, and puts a note in place of what is refused. New input is rejected too."""
    records: list[Record] = []
    for message in system:
        verdict = yield from _judge(checker, "before_model", message)
        records += verdict.records
        if verdict.decision == "redact":
            reason = f"The system prompt cannot be masked, so edit it. {verdict.reason}"
            records.append(rail_record("before_model", str(verdict.rule), "deny", reason))
    first_new = newest([it.role == "assistant" for it in history])
    for index, message in enumerate(history):
        verdict = yield from _judge(checker, "before_model", message)
        if not verdict:
            _overwrite(message, {"content": str(verdict)})
        if index >= first_new and (verdict or message.role != "tool"):
            records += verdict.records
    return conclude(records, None)


class _Answers(Consent):
    """Consent by interrupt. A call is judged anew at each resume, with the answers so far."""

    def __init__(self, check: SecurityCheckContext) -> None:
        super().__init__(None)
        self._check, self._session = check, check.callback_ctx.session
        # A dot in a key of the session's state would make it a path.
        self._state = f"agent_guard_{check.subject_id.encode().hex()}"
        pending, self._answers = json.loads(self._load() or "[null, {}]")
        if pending is None or check.user_input is None:
            return
        given = check.user_input
        given = given if isinstance(given, dict) else getattr(given, "__dict__", {})
        self._answers[pending] = given.get("approved") is True
        if self._answers[pending] and given.get("auto_confirm") is True:
            # Not the request's own key, which openJiuwen stores even for a no.
            BaseSecurityRail._store_auto_confirm(
                check.callback_ctx, f"agent_guard_always_{pending}"
            )

    def objection(self, question: Question) -> Steps[str | None]:
        if self._session is None:
            return (yield from super().objection(question))
        if (self._check.auto_confirm_config or {}).get(f"agent_guard_always_{question.key}"):
            return None
        if question.key not in self._answers:
            raise Postponed(question)
        return None if self._answers[question.key] else "No person has consented."

    def postpone(self, question: Question) -> InterruptRequest:
        self._session.update_state({self._state: json.dumps([question.key, self._answers])})
        # The base class interrupts only if there is no input, and this was for an earlier question.
        self._check.user_input = None
        return InterruptRequest(
            message=str(question),
            payload_schema=ConfirmPayload.model_json_schema(),
            auto_confirm_key=f"agent_guard_{question.key}",
            metadata={"kind": question.kind, "rule": question.rule, "reason": question.reason},
        )

    def close(self) -> None:
        if self._load():
            self._session.update_state({self._state: None})

    def _load(self) -> Any:
        return None if self._session is None else self._session.get_state(self._state)
