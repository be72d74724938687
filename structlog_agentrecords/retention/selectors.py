"""What to erase. A selector that is missing by mistake must never widen the choice."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from ..format.times import time_bound, zone_of
from ..reading.options import FILTERS, ReadOptions, one_or_several

NOT_GIVEN = object()


def erase_options(selectors: Mapping[str, object], **read_options: Any) -> ReadOptions:
    """The options under which the reader gives exactly the records to erase."""
    if refused := sorted(read_options.keys() & {*FILTERS, "locate"}):
        raise TypeError(
            f"erase takes no {refused[0]}=; it selects by conversation, agent and before"
        )
    given = {name: value for name, value in selectors.items() if value is not NOT_GIVEN}
    if not given:
        raise ValueError("erase needs a selector: conversation, agent or before")
    for name, value in given.items():
        if value is None:
            raise ValueError(f"{name} is None; give it a value, or leave it out to match any")
        if name != "before":
            read_options[name] = _names(name, value)
        elif isinstance(value, timedelta) and value < timedelta(0):
            raise ValueError(f"before is negative ({value}), and would match every record")
        else:
            read_options["until"] = time_bound(name, value, zone_of(read_options.get("tz")))
    return ReadOptions(locate=True, **read_options)


def _names(selector: str, value: object) -> list[object]:
    names = one_or_several(value)
    if not names or None in names or "" in names:
        raise ValueError(f"{selector} is empty, or holds None or an empty name: {value!r}")
    # As text these would match nothing, and the call would seem to have worked.
    if any(isinstance(name, bytes | Mapping | bool) for name in names):
        raise TypeError(f"{selector} must be a name or a list of names, not {value!r}")
    return names
