"""Any Python object as text, as a JSON value or as a trace. Nothing here raises."""

from __future__ import annotations

import dataclasses
import sys
import traceback
from collections import deque
from collections.abc import Container, Mapping, Set
from datetime import date, time
from math import isfinite
from typing import Any

MAX_DEPTH = 200
"""Levels of JSON nesting, written or read. orjson writes no more than 255."""

# Python refuses to turn more than 4,300 digits into a number, or back.
_MAX_INTEGER_BITS = 14_000


def to_text(value: object) -> str:
    """`str(value)` as a plain `str`, whose methods no subclass has replaced."""
    try:
        return str.__str__(str(value))
    except Exception:
        return _repr_of(value)


def _repr_of(value: object) -> str:
    try:
        return str.__str__(repr(value))
    except Exception as error:
        return f"<{type(value).__name__}: repr raised {type(error).__name__}>"


def escape_surrogates(text: str) -> str:
    r"""*text* with each lone surrogate, which UTF-8 cannot hold, as `\udXXX`."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def unique_key(key: str, *taken: Container[str]) -> str:
    """*key*, with as many underscores after it as keep it from replacing another."""
    while any(key in keys for keys in taken):
        key += "_"
    return key


def interpolate(message: Any, arguments: Any) -> str | None:
    """*message* with a log call's arguments filled in; `None` if they do not fit it."""
    try:
        if isinstance(arguments, tuple) and len(arguments) == 1:
            # As in `logging`, one mapping fills named places.
            is_named = isinstance(arguments[0], Mapping) and arguments[0]
            arguments = arguments[0] if is_named else arguments
        return to_text(message) % arguments  # type: ignore[no-any-return]
    except Exception:
        return None


def to_json(value: object) -> Any:
    """A copy of *value* made of JSON's own types alone."""
    return _convert(value, set())


def to_json_object(members: dict[Any, Any], *, reserved: Set[str]) -> dict[str, Any]:
    """`to_json` for a dict, in which no key that is not a string becomes a *reserved* one."""
    return _convert_object(members, {id(members)}, reserved)


def _convert(value: Any, parents: set[int]) -> Any:
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    try:
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, int):
            number = int.__int__(value)
            return number if number.bit_length() <= _MAX_INTEGER_BITS else hex(number)
        if isinstance(value, float):
            return float.__float__(value) if isfinite(value) else _non_finite_text(value)
        if isinstance(value, date | time):
            return to_text(value.isoformat())
        if id(value) in parents:
            return "<cycle>"
        members = _members_of(value)
        if members is None:
            return _repr_of(value)
        if len(parents) >= MAX_DEPTH:
            return "<nested too deeply>"
        parents.add(id(value))
        try:
            if isinstance(members, list):
                return [_convert(member, parents) for member in members]
            return _convert_object(members, parents)
        finally:
            parents.remove(id(value))
    except Exception:
        return _repr_of(value)


def _non_finite_text(number: float) -> str:
    return "Infinity" if number > 0 else "-Infinity" if number < 0 else "NaN"


def _members_of(value: Any) -> dict[Any, Any] | list[Any] | None:
    """A snapshot of what a container holds, since another thread may be changing it."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, set | frozenset):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=_repr_of)
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    if hasattr(kind, "model_dump"):
        dumped = value.model_dump()
        return dumped if isinstance(dumped, dict | list) else {"root": dumped}
    return None


def _convert_object(
    members: dict[Any, Any], parents: set[int], reserved: Set[str] = frozenset()
) -> dict[str, Any]:
    converted: dict[str, Any] = {}
    for key, member in members.items():
        if type(key) is str:
            name = key
        elif isinstance(key, str):
            name = str.__str__(key)
        else:
            name = unique_key(to_text(key), members, converted, reserved)
        converted[name] = _convert(member, parents)
    return converted


def exception_of(exc_info: Any) -> BaseException | None:
    """The exception that an event's `exc_info` stands for, if any."""
    if isinstance(exc_info, BaseException):
        return exc_info
    if isinstance(exc_info, tuple) and len(exc_info) == 3:
        return exc_info[1] if isinstance(exc_info[1], BaseException) else None
    try:
        return sys.exception() if exc_info else None
    except Exception:
        return None


def format_trace(exc_info: Any) -> str | None:
    """The trace for `exc_info`: every leaf of a group, no locals and no final LF."""
    error = exception_of(exc_info)
    if error is None:
        return None
    try:
        # A triple remembers where the exception stood when it was logged.
        is_triple = isinstance(exc_info, tuple) and len(exc_info) == 3
        summary = traceback.TracebackException(
            type(error),
            error,
            exc_info[2] if is_triple else error.__traceback__,
            compact=True,
            max_group_width=sys.maxsize,
            max_group_depth=MAX_DEPTH,
        )
        return "".join(summary.format()).removesuffix("\n")
    except Exception:
        return _repr_of(error)
