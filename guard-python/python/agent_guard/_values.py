"""Python values as the JSON that rails read, and back again with their types."""

import copy
import dataclasses
import datetime
import decimal
import enum
import ipaddress
import itertools
import math
import re
import sys
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Set, ValuesView
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

# The native parser stops at 128.
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
MAX_CHARACTERS = 256 << 20

_SURROGATE = re.compile("[\ud800-\udfff]")
_BYTES = (bytes, bytearray, memoryview)
_SPELLED = (
    PurePath,
    uuid.UUID,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    ipaddress.IPv4Address,
    ipaddress.IPv6Address,
    complex,
)


class Unjudgeable(Exception):
    """Why rails cannot read a value, or cannot change it. It never quotes the value."""


def view(value: object) -> Any:
    """The value as dicts, lists, valid text, 64-bit numbers, booleans and None."""
    values, characters = 0, 0

    def visit(value: object, depth: int) -> Any:
        nonlocal values, characters
        values += 1
        if depth > MAX_DEPTH:
            raise Unjudgeable(f"It contains itself, or is nested more than {MAX_DEPTH} deep.")
        if values > MAX_VALUES:
            raise Unjudgeable(f"It has more than {MAX_VALUES:,} values.")
        if isinstance(value, enum.Enum):
            return visit(value.value, depth + 1)
        parts, _ = _open(value)
        if isinstance(parts, list):
            return [visit(item, depth + 1) for item in parts]
        if isinstance(parts, dict):
            keys = _keys(parts, lambda key: visit(key, depth + 1))
            return {name: visit(parts[key], depth + 1) for name, key in keys.items()}
        leaf = _leaf(value)
        characters += len(leaf) if isinstance(leaf, str) else 0
        if characters > MAX_CHARACTERS:
            raise Unjudgeable(f"It has more than {MAX_CHARACTERS:,} characters.")
        return leaf

    try:
        return visit(value, 0)
    except Unjudgeable:
        raise
    except Exception as error:
        raise Unjudgeable(f"Reading it raised {type(error).__name__}.") from None


def restore(value: Any, old: Any, new: Any) -> Any:
    """A copy of `value`, whose view was `old`, that has the changes in `new`.

    What has not changed is the same object. What cannot keep its type is left as JSON values.
    """
    try:
        return _restore(value, old, new)
    except Unjudgeable:
        raise
    except Exception as error:
        raise Unjudgeable(f"Making a masked copy raised {type(error).__name__}.") from None


def _restore(value: Any, old: Any, new: Any) -> Any:
    if _is_same(old, new):
        return value
    parts, rebuild = (None, _as_is) if isinstance(value, enum.Enum) else _open(value)
    if isinstance(parts, list) and isinstance(new, list):
        if len(new) != len(old):
            return rebuild(new)
        return rebuild([_restore(*it) for it in zip(parts, old, new, strict=True)])
    if isinstance(parts, dict) and isinstance(new, dict):
        keys = _keys(parts, view)
        # A masked key keeps its place, and so tells which value is its.
        was = dict(zip(new, old, strict=True)) if len(new) == len(old) else {}
        entries = {}
        for name, item in new.items():
            source = name if name in old else was.get(name)
            if source is not None and (source == name or source not in new):
                item = _restore(parts[keys[source]], old[source], item)
            entries[keys.get(name, name)] = item
        is_whole = isinstance(value, Mapping) or entries.keys() == parts.keys()
        return rebuild(entries) if is_whole else entries
    if isinstance(new, str) and isinstance(value, _BYTES):
        if old.encode() != bytes(value):
            raise Unjudgeable("Binary data cannot be masked.")
        return type(value)(new.encode())
    if isinstance(new, str) and isinstance(value, PurePath | _pydantic("SecretStr")):
        return type(value)(new)
    return new


def _is_same(one: Any, other: Any) -> bool:
    """Unlike `==`, it tells 1 from True."""
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_is_same(one[it], other[it]) for it in one)
    if isinstance(one, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return bool(one == other)


def _as_is(parts: Any) -> Any:
    return parts


def _open(value: Any) -> tuple[list[Any] | dict[Any, Any] | None, Callable[[Any], Any]]:
    """What a container holds, and how to make one like it. None for any other value."""
    kind = type(value)
    if value is None or kind in (str, int, float, bool):
        return None, _as_is
    if kind in (dict, list):
        return value, _as_is
    if isinstance(value, dict):
        return dict(value), lambda entries: _refilled(value, entries)
    if isinstance(value, Mapping):
        return dict(value), _as_is
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True)), lambda entries: kind(**entries)
    if isinstance(value, deque):
        return list(value), lambda items: kind(items, value.maxlen)
    if isinstance(value, list | tuple | set | frozenset):
        return list(value), kind
    if isinstance(value, Set | ValuesView | range):
        # A range can be longer than memory.
        return list(itertools.islice(value, MAX_VALUES + 1)), _as_is
    if isinstance(value, _pydantic("BaseModel")):
        computed = {name: getattr(value, name) for name in _computed(value)}
        return dict(iter(value)) | computed, lambda entries: _updated_model(value, entries)
    if isinstance(value, SimpleNamespace):
        return vars(value), lambda entries: _with_attributes(value, entries)
    if dataclasses.is_dataclass(kind):
        fields = [it.name for it in dataclasses.fields(value) if hasattr(value, it.name)]
        attributes = {name: getattr(value, name) for name in fields}
        attributes |= getattr(value, "__dict__", {})
        # A generic class notes its parameters there.
        attributes.pop("__orig_class__", None)
        return attributes, lambda entries: _with_attributes(value, entries)
    return None, _as_is


def _refilled(original: dict[Any, Any], entries: dict[Any, Any]) -> dict[Any, Any]:
    new = copy.copy(original)
    new.clear()
    for key, value in entries.items():
        new[key] = value
    return new


def _with_attributes(original: object, entries: dict[str, Any]) -> object:
    new = copy.copy(original)
    for name, value in entries.items():
        object.__setattr__(new, name, value)
    return new


def _updated_model(original: Any, entries: dict[str, Any]) -> object:
    # Only these, so that the others still count as unset.
    changed = {name: entries[name] for name, value in original if entries[name] is not value}
    new = original.model_copy(update=changed)
    if any(view(getattr(new, name)) != view(entries[name]) for name in _computed(original)):
        raise Unjudgeable("A model's computed field cannot be masked.")
    return new


def _computed(model: Any) -> list[str]:
    return list(type(model).model_computed_fields)


def _keys(parts: dict[Any, Any], view: Callable[[object], Any]) -> dict[str, Any]:
    """The keys, by their names in JSON. Those that read alike, as 1 and "1" do, are numbered."""
    named: dict[str, Any] = {}
    for key in parts:
        name = str(view(key))
        while name in named or (name != key and name in parts):
            name += f" ({len(named)})"
        named[name] = key
    return named


def _leaf(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        text = str.__str__(value)
        return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
    # What JSON has no number for is text, so it is searched, and is within no `min` or `max`.
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**64 else _digits(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, decimal.Decimal):
        if not value.is_finite() or decimal.Decimal(str(float(value))) != value:
            return str(value)
        return _leaf(int(value)) if value == value.to_integral_value() else float(value)
    if isinstance(value, _BYTES):
        return bytes(value).decode(errors="replace")
    if isinstance(value, _pydantic("SecretStr") | _pydantic("SecretBytes")):
        return _leaf(value.get_secret_value())
    if isinstance(value, (*_SPELLED, _pydantic("AnyUrl"))):
        return _leaf(str(value))
    # The usual marks of an argument that was left out.
    if type(value) is object or value is Ellipsis:
        return None
    raise Unjudgeable(
        f"Rails cannot read a {type(value).__qualname__}. Use plain data, a dataclass or a "
        "pydantic model. `protect` has `skip` and `to_model` for what no model gives or gets."
    )


def _digits(number: int) -> str:
    try:
        return int.__repr__(number)
    except ValueError:
        raise Unjudgeable("It has an integer that is too long to write out.") from None


class _Absent:
    """Stands for a class of a package that is not in use."""


def _pydantic(name: str) -> Any:
    return getattr(sys.modules.get("pydantic"), name, _Absent)
