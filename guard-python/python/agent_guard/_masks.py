"""Keeps a mask from reaching a tool, which would write or send it in the value's place."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ._values import Unjudgeable, view

_MASK = re.compile(r"\[redacted:[\w-]{0,48}#[a-z]{12}\]", re.ASCII)
_MAX_REMEMBERED = 100_000


class Masks:
    """Those that `before_tool` rails made are meant for the tool.

    They are remembered, since `protect` judges a call again after an adapter has.
    """

    def __init__(self) -> None:
        self._meant: set[tuple[str, str]] = set()

    def note(self, tool: str, arguments: Mapping[str, Any]) -> None:
        if len(self._meant) > _MAX_REMEMBERED:
            self._meant.clear()
        self._meant.update([(tool, mask) for mask in _masks_in(arguments)])

    def objection(self, tool: str, arguments: Mapping[str, Any]) -> str | None:
        for mask in _masks_in(arguments):
            if (tool, mask) not in self._meant:
                return f"{mask} is a mask and not the value, which would be lost. Do without it."
        return None


def _masks_in(arguments: Mapping[str, Any]) -> Iterator[str]:
    for value in arguments.values():
        try:
            yield from _MASK.findall(json.dumps(view(value), ensure_ascii=False))
        except Unjudgeable:
            # Such as a connection, which no model has written.
            continue
