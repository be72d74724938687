"""The JSON of a fields line. orjson is used when present, for the same values sooner."""

from __future__ import annotations

import json
from math import isfinite
from typing import Any

from .grammar import RECORD_KEYS
from .values import escape_surrogates, to_json, to_json_object

try:
    import orjson
except ImportError:
    orjson = None  # type: ignore[assignment]

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode

_ALWAYS_JSON = frozenset({str, int, bool, type(None)})  # a float may be NaN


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
    return escape_surrogates(paired)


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
