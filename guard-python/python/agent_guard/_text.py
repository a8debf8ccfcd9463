"""Finding and masking, with no policy."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, overload

from . import _native

Detector = Literal["secrets", "pii", "injection"]
Detect = Detector | Iterable[Detector]


@dataclass(frozen=True, slots=True)
class Finding:
    """Where something was found: `text[start:end]`. It does not hold the value."""

    kind: str
    start: int
    end: int
    line: int


def scan(text: str | bytes, *, detect: Detect = "secrets") -> list[Finding]:
    """The findings in a text, in order and with no overlap."""
    return [Finding(*it) for it in _finder(detect).find(_encode(text), isinstance(text, str))]


@overload
def redact(text: str, *, detect: Detect = "secrets") -> str: ...
@overload
def redact(text: bytes, *, detect: Detect = "secrets") -> bytes: ...
def redact(text: str | bytes, *, detect: Detect = "secrets") -> str | bytes:
    """The text with a mask in place of each finding. In one process, a value has one mask."""
    masked = _finder(detect).redact(_encode(text))
    if isinstance(text, bytes):
        return masked
    try:
        return masked.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        # A finding has ended within a character.
        return masked.decode(errors="replace")


def _encode(text: object) -> bytes:
    if isinstance(text, str):
        return str.encode(text, errors="surrogatepass")
    if isinstance(text, bytes):
        return text
    raise TypeError(f"text must be str or bytes, not {type(text).__name__}")


def _finder(detect: Detect) -> _native.Finder:
    names = [detect] if isinstance(detect, str) or not isinstance(detect, Iterable) else [*detect]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("detect must be a detector's name, or a list of names")
    if not names:
        raise ValueError("detect is empty, so nothing would be found")
    return _built(tuple(dict.fromkeys(names)))


@functools.cache
def _built(names: tuple[str, ...]) -> _native.Finder:
    return _native.Finder(list(names))
