"""An openJiuwen agent whose model says what it is told to."""

import copy
import json
import uuid

from openjiuwen.core.foundation.llm import AssistantMessage, AssistantMessageChunk, ToolCall
from openjiuwen.core.single_agent import AgentCard, ReActAgent, ReActAgentConfig


class Scripted:
    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    async def invoke(self, messages, **_):
        self.prompts.append(copy.deepcopy(messages))
        reply = self.replies.pop(0)
        return AssistantMessage(content=reply) if isinstance(reply, str) else reply

    async def stream(self, messages, **_):
        reply = await self.invoke(messages)
        for letter in reply.reasoning_content or "":
            yield AssistantMessageChunk(content="", reasoning_content=letter)
        for letter in reply.content:
            yield AssistantMessageChunk(content=letter)
        yield AssistantMessageChunk(content="", tool_calls=reply.tool_calls)


def calling(name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call = ToolCall(id="call.1", type="function", name=name, arguments=text)
    return AssistantMessage(content="", tool_calls=[call])


def agent_with(model, system="Help."):
    agent = ReActAgent(AgentCard(id=uuid.uuid4().hex, name="agent"))
    agent.configure(ReActAgentConfig(prompt_template=[{"role": "system", "content": system}]))
    agent.set_llm(model)
    return agent
