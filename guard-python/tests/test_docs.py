"""Runs the examples of docs/reference/python.md, in order and as one program."""

import asyncio
import re
from pathlib import Path

import scripted_langchain
import scripted_openjiuwen
from openjiuwen.core.runner import Runner
from samples import MASK

PAGE = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)


def test_the_examples():
    [policy] = blocks("yaml")
    Path("policy.yaml").write_text(policy)
    models = scripted_langchain.Scripted(replies=["Done."]), scripted_openjiuwen.Scripted("Done.")
    names = {"model": models[0], "react_agent": scripted_openjiuwen.agent_with(models[1])}
    for block in blocks("python"):
        exec(compile(block, "docs/reference/python.md", "exec"), names)

    inputs = {"query": "Write to dev@example.com.", "conversation_id": "docs"}

    async def main():
        await names["set_up"](names["react_agent"])
        await Runner.run_agent(names["react_agent"], inputs)

    asyncio.run(main())
    for model in models:
        assert f"{MASK}email" in repr(model.prompts)
