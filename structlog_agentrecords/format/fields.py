"""The JSON of a fields line. orjson is used when present, for the same values sooner."""

from __future__ import annotations

import json
import re
from itertools import accumulate
from math import isfinite
from typing import Any

from .grammar import RECORD_KEYS
from .values import MAX_DEPTH, spell_surrogates, to_json, to_json_object

try:
    import orjson
except ImportError:
    orjson = None  # type: ignore[assignment]

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_scan = json.JSONDecoder().raw_decode

_ALWAYS_JSON = frozenset({str, int, bool, type(None)})  # a float may be NaN
# orjson reads an integer beyond 64 bits as a float.
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19
_ESCAPE = re.compile(r"\\.")
_BRACKET = re.compile(r"[\[\]{}]")
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}


def dump_fields(fields: dict[Any, Any]) -> str:
    """One line of compact JSON, whatever *fields* holds."""
    for key, value in fields.items():
        kind = type(value)
        if type(key) is not str or not (
            kind is str or kind is int or kind is bool or (kind is float and isfinite(value))
        ):
            fields = to_json_object(fields, reserved=RECORD_KEYS)
            break
    try:
        if orjson is not None:
            return orjson.dumps(fields).decode()
        text = _encode(fields)
    except (TypeError, ValueError):  # a huge integer, or a surrogate
        text = _encode(to_json(fields))
    if text.isascii():
        return text
    # JSON reads two surrogates that make a pair as one character, so write them as one.
    paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return spell_surrogates(paired)


def fields_line(fields: dict[Any, Any]) -> bytes:
    """`dump_fields` in UTF-8 and with its LF, which is what orjson makes of the usual values."""
    if orjson is not None:
        for value in fields.values():
            if type(value) not in _ALWAYS_JSON:
                break
        else:
            try:
                return orjson.dumps(fields, None, orjson.OPT_APPEND_NEWLINE)
            except TypeError:
                pass  # a huge integer, a surrogate, or a key that is no string
    return f"{dump_fields(fields)}\n".encode()


def load_fields(text: str) -> Any:
    """The value of one JSON text. A `ValueError` says what is wrong with it."""
    if len(text) > MAX_DEPTH and _is_too_deep(text):
        raise ValueError(f"nested more than {MAX_DEPTH} deep")
    if orjson is not None:
        data = text.encode()
        if data.translate(_DIGITS_TO_ZERO).find(_LONG_NUMBER) < 0:  # `in` is slower
            try:
                return orjson.loads(data)
            except ValueError:
                pass  # json takes more (NaN, surrogates), and has the last word
    text = text.strip(" \t\r")
    try:
        value, end = _scan(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{error.msg.removesuffix(' at')} at character {error.pos + 1}") from None
    if end < len(text):
        raise ValueError(f"Extra data at character {end + 1}")
    return value


def _is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return False
    outside_strings = "".join(_ESCAPE.sub("", text).split('"')[::2])
    changes = (_DEPTH_CHANGE[bracket[0]] for bracket in _BRACKET.finditer(outside_strings))
    return any(depth > MAX_DEPTH for depth in accumulate(changes))
