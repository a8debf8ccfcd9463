import asyncio
import dataclasses
import json

import pytest
from agent_guard import Context, Effects, Guard, Refused, redact
from agent_guard.langchain import GuardMiddleware
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.types import Command
from samples import MASK, TOKEN, rail
from scripted_langchain import Scripted, calling


class Loop:
    """A real agent, with what its model and its tool were given."""

    def __init__(self, is_async, guard, *replies, result="fine", tools=(), adapter=None, **options):
        self.is_async, self.calls, self.model = is_async, [], Scripted(replies=list(replies))

        @tool
        def work(text: str = ""):
            """Works."""
            self.calls.append(text)
            return result

        middleware = [GuardMiddleware(guard, **adapter or {})] if guard else []
        self.agent = create_agent(self.model, [work, *tools], middleware=middleware, **options)

    def run(self, *messages, **options):
        state = {"messages": list(messages or ["Go."])}
        if self.is_async:
            return asyncio.run(self.agent.ainvoke(state, **options))
        return self.agent.invoke(state, **options)

    def answer(self, *messages, **options):
        return self.run(*messages, **options)["messages"][-1].content

    def streamed(self):
        given = {"input": {"messages": ["Go."]}, "stream_mode": "messages"}

        async def collect():
            return [it async for it in self.agent.astream(**given)]

        pieces = asyncio.run(collect()) if self.is_async else self.agent.stream(**given)
        return [message.text for message, _ in pieces]


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def loop(request):
    return lambda *args, **kwargs: Loop(request.param, *args, **kwargs)


def test_a_prompt_is_masked_with_its_history_and_blocks(loop, guarding):
    image = {"type": "image", "base64": TOKEN, "mime_type": "image/png"}
    blocks = HumanMessage([{"type": "text", "text": TOKEN}, image])
    history = [
        TOKEN,
        calling("work", text=TOKEN),
        ToolMessage(TOKEN, tool_call_id="call-1"),
        blocks,
    ]
    for guard, count in ((None, 6), (guarding(rail("redact", "before_model")), 1)):
        agent = loop(guard, "Done.", system_prompt=TOKEN)
        assert agent.answer(*history) == "Done."
        assert repr(agent.model.prompts).count(TOKEN) == count
        assert agent.model.prompts[0][-1].content[1] == image
    assert blocks.content[0]["text"] == TOKEN


def test_a_refused_prompt_does_not_end_the_conversation(loop, guarding):
    assert loop(None, "Done.").answer(TOKEN) == "Done."
    agent = loop(guarding(rail("deny", "before_model")), "Done.")
    history = agent.run(TOKEN)["messages"]
    assert history[-1].content.startswith("guard: denied the prompt (rail deny-it)")
    assert not agent.model.prompts
    assert agent.answer(*history, "Again.") == "Done."
    assert TOKEN not in repr(agent.model.prompts)


def test_a_reply_is_masked_with_its_calls(loop, guarding):
    reply = calling("work", text=TOKEN)
    reply.content = [{"type": "reasoning", "reasoning": TOKEN}, {"type": "text", "text": TOKEN}]
    raw = {"id": "call-1", "function": {"name": "work", "arguments": json.dumps([f"\n{TOKEN}"])}}
    reply.additional_kwargs = {"tool_calls": [raw]}
    reply.response_metadata = {"logprobs": [TOKEN]}
    adapter = {"effects": {"work": Effects(takes_masks=True)}}
    agent = loop(guarding(rail("redact", "after_model")), reply, TOKEN, adapter=adapter)
    assert TOKEN not in repr(agent.run())
    assert agent.calls[0].startswith(MASK)


def test_a_tool_does_not_get_a_mask_for_a_value(loop):
    for text in (TOKEN, redact(TOKEN)):
        agent = loop(Guard("default"), calling("work", text=text), "Done.")
        assert (agent.answer(), agent.calls) == ("Done.", [])
        assert "is a mask and not the value" in agent.model.prompts[1][-1].content


def test_a_withheld_reply_calls_nothing(loop, guarding):
    for guard, calls in ((None, [TOKEN]), (guarding(rail("deny", "after_model")), [])):
        agent = loop(guard, calling("work", text=TOKEN), "Done.")
        assert agent.answer().startswith("guard: withheld the reply" if guard else "Done.")
        assert agent.calls == calls


def test_the_stream_has_only_judged_text(loop, guarding):
    def pieces(guard):
        return loop(guard, calling("work"), f"It is {TOKEN}.", result=TOKEN).streamed()

    assert "".join(pieces(None)).count(TOKEN) == 2
    masked = guarding(rail("redact", ["after_model", "after_tool"], replacement="gone"))
    assert "".join(pieces(masked)) == "goneIt is gone."
    assert TOKEN not in "".join(pieces(guarding(rail("deny", "after_model"))))[len(TOKEN) :]
    assert len(pieces(guarding(rail("deny", "before_tool")))) > len(TOKEN)


@pytest.mark.parametrize(
    ("action", "ask", "calls"),
    [
        ("alert", None, [TOKEN]),
        ("redact", None, ["gone"]),
        ("deny", None, []),
        ("ask", None, []),
        ("ask", lambda _: asyncio.sleep(0, True), [TOKEN]),
    ],
)
def test_a_call(action, ask, calls, loop, guarding):
    more = {"replacement": "gone"} if action == "redact" else {}
    guard = guarding(rail(action, "before_tool", **more), ask=ask)
    agent = loop(guard, calling("work", text=TOKEN), "Done.")
    assert (agent.answer(), agent.calls) == ("Done.", calls)
    result = agent.model.prompts[1][-1]
    assert result.status == ("success" if calls else "error")
    assert result.content.startswith("fine" if calls else "guard: denied the call")


RESULTS = {
    "text": TOKEN,
    "json": {"log": f"line\n{TOKEN}"},
    "blocks": [{"type": "text", "text": TOKEN}],
    "data": [{"type": "json", "json": {"id": TOKEN}}],
    "command": Command(update={"messages": [ToolMessage(TOKEN, tool_call_id="call-1")]}),
}


@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_a_result(result, loop, guarding):
    def state(guard):
        return repr(loop(guard, calling("work"), "Done.", result=result).run())

    assert TOKEN in state(None)
    for action, sign in (("redact", MASK), ("deny", "guard: withheld the result")):
        guarded = state(guarding(rail(action, "after_tool")))
        assert TOKEN not in guarded and sign in guarded and "Done." in guarded


def test_effects_are_put_to_the_rules(loop, guarding):
    guard = guarding(rules=[{"id": "no", "action": "deny", "read": "**/no"}])
    replies = [calling("work", text="no"), calling("work"), calling("work", text="yes"), "Done."]
    for index, reply in enumerate(replies[:3]):
        reply.tool_calls[0]["id"] = f"call-{index}"
    agent = loop(guard, *replies, adapter={"effects": {"work": Effects(reads="text")}})
    assert (agent.answer(), agent.calls) == ("Done.", ["yes"])
    assert "(rule no)" in agent.model.prompts[1][-1].content
    assert "missing" in agent.model.prompts[2][-1].content


def test_the_context_comes_from_the_runtime(loop, guarding):
    guard = guarding(rail("deny", "before_tool", when={"tools": "work"}, unless={"user": "ann"}))
    adapter = {"context": lambda runtime: Context(user=runtime.context["user"])}
    for user, calls in (("ann", [TOKEN]), ("bob", [])):
        agent = loop(guard, calling("work", text=TOKEN), "Done.", adapter=adapter)
        agent.run(context={"user": user})
        assert agent.calls == calls


def test_a_protected_function_is_a_tool(loop, guarding):
    def look(text: str, runtime: ToolRuntime, limit: int = 3) -> str:
        """Looks."""
        return text

    protected = tool(guarding(rail("deny", "before_tool")).protect(look, skip="runtime"))
    assert (protected.name, protected.description) == ("look", "Looks.")
    assert protected.args == tool(look).args and set(protected.args) == {"text", "limit"}
    for text, start in (("fine", "fine"), (TOKEN, "guard: denied the call")):
        agent = loop(guarding(), calling("look", text=text), "Done.", tools=[protected])
        assert agent.run()["messages"][-2].content.startswith(start)


@dataclasses.dataclass
class Report:
    text: str


def test_a_structured_response(loop, guarding):
    def run(guard):
        return loop(guard, calling("Report", text=TOKEN), response_format=Report).run()

    assert run(None)["structured_response"] == Report(TOKEN)
    state = run(guarding(rail("redact", "after_model", replacement="gone")))
    assert state["structured_response"] == Report("gone") and TOKEN not in repr(state)
    with pytest.raises(Refused):
        run(guarding(rail("deny", "after_model")))


def test_structure_is_not_text(loop, guarding):
    guard = guarding(rail("deny", "after_model", {"keywords": ["text", "work"]}))
    assert loop(guard, AIMessage([{"type": "text", "text": "a"}])).answer()[0]["text"] == "a"
    assert loop(guard, calling("work"), "Done.").answer() == "Done."
    assert loop(guard, "work").answer().startswith("guard: ")
