"""A LangChain model that says what it is told to."""

import json

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult


class Scripted(BaseChatModel):
    replies: list
    prompts: list = []

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _next(self, messages):
        self.prompts.append(messages)
        reply = self.replies.pop(0)
        return reply if isinstance(reply, AIMessage) else AIMessage(reply)

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=self._next(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self._next(messages)
        for letter in reply.content:
            yield ChatGenerationChunk(message=AIMessageChunk(letter))
        calls = [{**it, "args": json.dumps(it["args"])} for it in reply.tool_calls]
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=calls))


def calling(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": "call-1"}])
