"""A unique prefix stands for a conversation's id, as it does for a commit's in git."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..format.grammar import NO_CONVERSATION
from ..reading.options import ReadOptions
from ..reading.scanning import Scan
from ..reading.sources import Source

_MAX_LISTED = 5


def whole_ids(source: Source, flags: dict[str, Any], *, is_live: bool) -> list[str]:
    """The ids that `--conversation` names. With *is_live*, one may also be yet to come."""
    typed: list[str] = flags["conversation"]
    # The other filters must not make a prefix unique, and the problems are reported later.
    options = ReadOptions(**flags).without_filters().without_reports()
    if Scan(source, options).total_bytes is None:  # A pipe can be read only once.
        return typed
    prefixes = tuple(
        text
        for text in typed
        if text not in ("", NO_CONVERSATION)
        and not any(Scan(source, replace(options, conversation=text)).events())
    )
    if not prefixes:
        return typed
    seen = (event["conversation"] or "" for event in Scan(source, options).events())
    candidates = {name for name in seen if name.startswith(prefixes)}
    ids: list[str] = []
    for text in typed:
        found = sorted(name for name in candidates if text in prefixes and name.startswith(text))
        if len(found) > 1 and not is_live:
            listed = ", ".join(found[:_MAX_LISTED]) + (", ..." if found[_MAX_LISTED:] else "")
            raise ValueError(f"{len(found)} conversations start with {text!r}: {listed}")
        ids += found if len(found) == 1 else [text]
    return ids + typed if is_live else ids
