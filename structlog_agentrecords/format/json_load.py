"""Reading the JSON of a fields line or a turn. With orjson it gives the same values faster."""

from __future__ import annotations

import json
import re
from itertools import accumulate
from typing import Any

from .values import MAX_DEPTH

try:
    import orjson
except ImportError:
    orjson = None  # type: ignore[assignment]

_decode = json.JSONDecoder().raw_decode
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19
_ESCAPE = re.compile(r"\\.")
_BRACKET = re.compile(r"[\[\]{}]")
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}


def load_fields(text: str, may_have_long_number: bool = True) -> Any:
    """The value of one JSON text. A `ValueError` says what is wrong with it.

    A caller with many texts can ask `has_long_number` once for them all.
    """
    if len(text) > 2 * MAX_DEPTH and _is_too_deep(text):
        raise ValueError(f"nested more than {MAX_DEPTH} deep")
    if orjson is not None and not (may_have_long_number and has_long_number(text.encode())):
        try:
            return orjson.loads(text)
        except ValueError:
            pass  # json takes more (NaN, surrogates), and has the last word.
    text = text.strip(" \t\r")
    try:
        value, end = _decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{error.msg.removesuffix(' at')} at character {error.pos + 1}") from None
    if end < len(text):
        raise ValueError(f"Extra data at character {end + 1}")
    return value


def has_long_number(data: bytes) -> bool:
    """Whether *data* may hold an integer beyond 64 bits, which orjson would read as a float."""
    # A bytearray translates faster than bytes, even with the copy.
    return orjson is not None and _LONG_NUMBER in bytearray(data).translate(_DIGITS_TO_ZERO)


def _is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return False
    outside_strings = "".join(_ESCAPE.sub("", text).split('"')[::2])
    changes = (_DEPTH_CHANGE[bracket[0]] for bracket in _BRACKET.finditer(outside_strings))
    return any(depth > MAX_DEPTH for depth in accumulate(changes))
