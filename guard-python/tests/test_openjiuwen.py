import asyncio
import uuid

import pytest
from agent_guard import Effects, Guard, redact
from agent_guard.openjiuwen import GuardRail
from openjiuwen.core.foundation.llm import AssistantMessage
from openjiuwen.core.foundation.tool import LocalFunction, ToolCard
from openjiuwen.core.runner import Runner
from openjiuwen.core.session import InteractiveInput
from samples import MASK, TOKEN, rail
from scripted_openjiuwen import Scripted, agent_with, calling


@pytest.fixture(scope="module")
def wait():
    with asyncio.Runner() as runner:
        runner.run(Runner.start())
        yield runner.run
        runner.run(Runner.stop())


class Loop:
    """A real agent in one conversation, with what its model and its tool were given."""

    def __init__(self, wait, guard, *replies, result="fine", system="Help.", **options):
        self.wait, self.id, self.calls, self.model = wait, uuid.uuid4().hex, [], Scripted(*replies)

        def work(text=""):
            self.calls.append(text)
            if isinstance(result, Exception):
                raise result
            return result

        schema = {"type": "object", "properties": {"text": {"type": "string"}}}
        card = ToolCard(id=self.id, name="work", description="Works.", input_params=schema)
        Runner.resource_mgr.add_tool(LocalFunction(card=card, func=work))
        self.agent = agent_with(self.model, system)
        self.agent.ability_manager.add(card)
        if guard:
            wait(self.agent.register_rail(GuardRail(guard, **options)))

    def run(self, query="Go."):
        return self.wait(Runner.run_agent(self.agent, {"query": query, "conversation_id": self.id}))

    def resume(self, **answer):
        given = InteractiveInput()
        given.update("call.1", answer)
        return self.run(given)

    def streamed(self):
        async def collect():
            inputs = {"query": "Go.", "conversation_id": self.id}
            return [it async for it in Runner.run_agent_streaming(self.agent, inputs)]

        return self.wait(collect())


@pytest.fixture
def loop(wait):
    return lambda *args, **kwargs: Loop(wait, *args, **kwargs)


def work(text=TOKEN):
    return calling("work", {"text": text})


def test_a_prompt_is_masked(loop, guarding):
    for guard in (None, guarding(rail("redact", "before_model"))):
        agent = loop(guard, work(), TOKEN, "Done.", result=TOKEN)
        agent.run(TOKEN)
        assert agent.run()["output"] == "Done."
        assert repr(agent.model.prompts[-1]).count(MASK if guard else TOKEN) == 4
        assert (TOKEN in repr(agent.model.prompts)) == (guard is None)


def test_a_refused_prompt_does_not_end_the_conversation(loop, guarding):
    agent = loop(guarding(rail("deny", "before_model")), "Done.")
    assert agent.run(TOKEN)["output"].startswith("guard: denied the prompt (rail deny-it)")
    assert not agent.model.prompts
    assert agent.run()["output"] == "Done."
    assert TOKEN not in repr(agent.model.prompts)


def test_a_system_prompt_that_needs_a_mask_is_rejected(loop, guarding):
    assert loop(None, "Done.", system=TOKEN).run()["output"] == "Done."
    agent = loop(guarding(rail("redact", "before_model")), "Done.", system=TOKEN)
    assert "system prompt cannot be masked" in agent.run()["output"] and not agent.model.prompts


def test_a_reply(loop, guarding):
    agent = loop(guarding(rail("redact", "after_model", replacement="gone")), work(), TOKEN)
    assert (agent.run()["output"], agent.calls) == ("gone", ["gone"])
    agent = loop(guarding(rail("deny", "after_model")), work())
    assert agent.run()["output"].startswith("guard: withheld the reply") and not agent.calls


def test_the_stream_has_only_judged_text(loop, guarding):
    def streamed(guard):
        reply = AssistantMessage(content=f"It is {TOKEN}.", reasoning_content=f"So {TOKEN}")
        chunks = loop(guard, work("a"), reply).streamed()
        texts = (
            it.payload["content"] for it in chunks if it.type in ("llm_output", "llm_reasoning")
        )
        return "".join(texts), chunks[-1].payload["output"]

    assert streamed(None)[0] == f"So {TOKEN}It is {TOKEN}."
    masking = guarding(rail("redact", "after_model", replacement="gone"))
    assert streamed(masking) == ("So goneIt is gone.", "It is gone.")
    text, answer = streamed(guarding(rail("deny", "after_model")))
    assert not text and answer.startswith("guard: withheld the reply")


@pytest.mark.parametrize(
    ("action", "calls"), [("alert", [TOKEN]), ("redact", ["gone"]), ("deny", [])]
)
def test_a_call(action, calls, loop, guarding):
    more = {"replacement": "gone"} if action == "redact" else {}
    agent = loop(guarding(rail(action, "before_tool", **more)), work(), "Done.")
    assert (agent.run()["output"], agent.calls) == ("Done.", calls)
    result = agent.model.prompts[1][-1].content
    assert result.startswith("fine" if calls else "guard: denied the call")


def test_a_tool_does_not_get_a_mask_for_a_value(loop):
    for text in (TOKEN, redact(TOKEN)):
        agent = loop(Guard("default"), work(text), "Done.")
        assert (agent.run()["output"], agent.calls) == ("Done.", [])
        assert "is a mask and not the value" in agent.model.prompts[1][-1].content


def test_arguments_that_need_mending_are_rejected(loop, guarding):
    for guard, calls in ((None, ["a"]), (guarding(), [])):
        agent = loop(guard, calling("work", '{"text": "a"'), "Done.")
        assert (agent.run()["output"], agent.calls) == ("Done.", calls)


def test_an_alert_is_streamed_with_its_level(loop, guarding):
    chunks = loop(guarding(rail("alert", "before_tool", level="high")), work(), "Done.").streamed()
    [alert] = [it.payload for it in chunks if it.type == "message"]
    assert alert["metadata"]["level"] == "error" and "(rail alert-it)" in alert["content"]


@pytest.mark.parametrize("result", [TOKEN, {"log": f"line {TOKEN}"}, ValueError(TOKEN)])
def test_a_result(result, loop, guarding):
    for guard in (None, guarding(rail("redact", "after_tool"))):
        agent = loop(guard, work("a"), "Done.", result=result)
        assert agent.run()["output"] == "Done."
        assert (TOKEN in repr(agent.model.prompts)) == (guard is None)
    for action in ("deny", "ask"):
        agent = loop(guarding(rail(action, "after_tool")), work("a"), "Done.", result=result)
        assert agent.run()["output"].startswith("guard: withheld the result")


@pytest.mark.parametrize("approved", [True, False, "no"])
@pytest.mark.parametrize("remember", [True, False])
def test_ask_interrupts(approved, remember, loop, guarding):
    agent = loop(guarding(rail("ask", "before_tool")), work(), "Done.", work(), "Again.")
    paused = agent.run()
    assert (paused["result_type"], paused["interrupt_ids"]) == ("interrupt", ["call.1"])
    assert "rail ask-it" in repr(paused) and not agent.calls
    assert agent.resume(approved=approved, auto_confirm=remember)["output"] == "Done."
    assert agent.calls == ([TOKEN] if approved is True else [])
    assert agent.run()["result_type"] == (
        "answer" if approved is True and remember else "interrupt"
    )


def test_each_question_needs_its_own_answer(loop, guarding):
    rules = [{"id": "file", "action": "ask", "read": "${workspace}"}]
    guard = guarding(rail("ask", "before_tool"), rules=rules)
    agent = loop(guard, work(), "Done.", effects={"work": Effects(reads="text")})
    assert "rail ask-it" in repr(agent.run())
    assert "rule file" in repr(agent.resume(approved=True)) and not agent.calls
    assert (agent.resume(approved=True)["output"], agent.calls) == ("Done.", [TOKEN])


def test_a_callback_is_asked_instead(loop, guarding):
    agent = loop(guarding(rail("ask"), ask=lambda _: True), work(), "Done.", result=TOKEN)
    assert (agent.run(TOKEN)["output"], agent.calls) == ("Done.", [TOKEN])


def test_a_check_that_fails_rejects(loop, guarding):
    agent = loop(guarding(), "Done.", context=lambda ctx: ctx.extra["absent"])
    assert "raised KeyError" in agent.run()["output"] and not agent.model.prompts
