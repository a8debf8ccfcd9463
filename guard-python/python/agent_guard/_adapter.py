"""What the adapters share: their settings, and the text within a chat message."""

import copy
import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ._checker import Checker
from ._context import Context
from ._guard import Guard
from ._requests import Effects
from ._steps import Steps
from ._values import MAX_DEPTH
from ._verdicts import Point, Verdict, conclude, rail_record

Fields = dict[str, Any]

# A conversation cannot do without these, or a provider has sealed them.
_STRUCTURE = re.compile(
    r"((mime|media)_)?type|role|((tool_)?call_|tool_use_|file_)?id|(.*_)?signature|encrypted_.*"
)
_TOKEN = re.compile(r"[\w./+=:-]*")
# These are data, in which keys matter and nothing is structure.
_ARGUMENTS = ("args", "input", "arguments", "partial_json", "json")
_MEDIA = ("image/", "audio/", "video/", "application/pdf")
_MEDIA_URL = re.compile(rf"data:({'|'.join(_MEDIA)})[\w.+-]*;base64,[\w+/=-]*")


class Adapter:
    """A guard, with what is known of an agent's tools and its user."""

    def __init__(
        self,
        guard: Guard,
        effects: Mapping[str, Effects] | None,
        context: Context | Callable[[Any], Context] | None,
    ) -> None:
        self.guard, self.effects, self._context = guard, dict(effects or {}), context
        if not isinstance(guard, Guard):
            raise TypeError(f"guard must be a Guard, not {type(guard).__name__}")
        if not all(isinstance(it, Effects) for it in self.effects.values()):
            raise TypeError("effects must map the names of tools to Effects")

    def checker(self, source: object, tools: Iterable[str]) -> Checker:
        given = self._context(source) if callable(self._context) else self._context
        checker = self.guard._checker(given)
        context = dataclasses.replace(checker.context, tools=checker.context.tools or tuple(tools))
        return dataclasses.replace(checker, context=context)


def judge_fields(
    checker: Checker, point: Point, fields: Fields, tool: str | None = None
) -> Steps[Verdict[Fields]]:
    """Judges the text in a message's fields, and leaves its structure and its media alone.

    Rails get a message's one text by itself, or else a list. If nothing changes, the verdict's
    content is `fields` itself.
    """
    slots: list[_Slot] = []
    new = dict(fields)
    for key in fields:
        _gather(new, key, slots, is_data=point == "after_tool", depth=0)
    if not slots and point != "after_tool":
        return conclude((), fields)
    content = slots[0].value if len(slots) == 1 else [it.value for it in slots]
    verdict = yield from checker.content(point, content, tool)
    if not verdict or verdict.content is content:
        return conclude(verdict.records, fields)
    values = [verdict.content] if len(slots) == 1 else verdict.content
    if not isinstance(values, list) or len(values) != len(slots):
        refusal = rail_record(point, "builtin", "deny", "A rail has changed the message's shape.")
        return conclude([*verdict.records, refusal], fields)
    for slot, value in zip(slots, values, strict=True):
        slot.put(value)
    return conclude(verdict.records, new)


def newest(is_the_models: list[bool]) -> int:
    """Where the messages begin that the model has not answered yet."""
    return max((at + 1 for at, it in enumerate(is_the_models[:-1]) if it), default=0)


class _Slot:
    """A place that holds text. JSON in a string is parsed, as its escapes would hide that."""

    def __init__(self, holder: Any, key: Any, may_be_json: bool) -> None:
        self._holder, self._key, self.value = holder, key, holder[key]
        if may_be_json and isinstance(self.value, str) and self.value.lstrip()[:1] in ("{", "["):
            try:
                self.value = json.loads(self.value, object_pairs_hook=_without_repeats)
            except (ValueError, RecursionError):
                pass

    def put(self, value: Any) -> None:
        if value is not self.value:
            is_json = isinstance(self._holder[self._key], str) and not isinstance(value, str)
            self._holder[self._key] = json.dumps(value, ensure_ascii=False) if is_json else value


def _without_repeats(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(entries)) < len(entries):
        raise ValueError("a repeated key would hide a value")
    return unique


def _gather(holder: Any, key: Any, slots: list[_Slot], is_data: bool, depth: int) -> None:
    """Puts copies in place of containers, so that the slots change nothing of the caller's."""
    value = holder[key]
    if value is None or isinstance(value, bool) or (isinstance(value, str) and not value):
        return
    if isinstance(value, str) and _is_opaque(holder, key, value):
        return
    if key in _ARGUMENTS or depth > MAX_DEPTH or not isinstance(value, dict | list):
        if key != "index":
            slots.append(_Slot(holder, key, is_data or key in _ARGUMENTS))
        return
    holder[key] = inner = copy.copy(value)
    for name in inner if isinstance(inner, dict) else range(len(inner)):
        _gather(inner, name, slots, is_data, depth + 1)


def _is_opaque(holder: Any, key: Any, text: str) -> bool:
    if _MEDIA_URL.fullmatch(text):
        return True
    if not isinstance(key, str) or not _TOKEN.fullmatch(text):
        return False
    if key == "name":
        return any(it in holder for it in _ARGUMENTS)
    if key in ("base64", "data"):
        media = str(holder.get("mime_type") or holder.get("media_type"))
        return media.startswith(_MEDIA) or holder.get("type") == "redacted_thinking"
    return _STRUCTURE.fullmatch(key) is not None
