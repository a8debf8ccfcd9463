"""For mypy alone. An ignore that is not needed is an error, so each one asserts a complaint."""

from typing import assert_type

from agent_guard import Deny, Guard, Message, redact

guard = Guard()


@guard.protect
def bare(path: str, limit: int = 1) -> bytes:
    return path.encode()[:limit]


@guard.protect(addresses="url")
async def fetch(url: str) -> int:
    return len(url)


class Tools:
    @guard.protect
    def method(self, count: int) -> str:
        return str(count)


@guard.rail("before_tool")
async def own(message: Message) -> Deny | None:
    return Deny("No.") if message.tool else None


async def use() -> None:
    assert_type(bare("a", limit=2), bytes)
    assert_type(await fetch("a"), int)
    assert_type(Tools().method(1), str)
    assert_type(redact(b""), bytes)
    assert_type(guard.check("before_model", [1]).enforce(), list[int])
    bare(1)  # type: ignore[arg-type]
    await fetch(address="a")  # type: ignore[call-arg]
    guard.check("before", "")  # type: ignore[arg-type]
