"""The order of levels."""

from __future__ import annotations

from .grammar import LEVEL_NUMBERS, LEVEL_OF_NAME


def level_number(level: str | None) -> int:
    """A level's rank. History, turns and levels of other names count as `info`."""
    name = (level or "").lower()
    if name in LEVEL_OF_NAME:
        return LEVEL_NUMBERS[LEVEL_OF_NAME[name]]
    digits = name.removeprefix("level ")  # what `logging` calls a level without a name
    return int(digits) if digits.isdecimal() and len(digits) < 10 else LEVEL_NUMBERS["info"]


def is_error(level: str | None) -> bool:
    return level_number(level) >= LEVEL_NUMBERS["error"]


def min_level_of(level: str | int) -> int:
    """The rank for a `level=` option."""
    if isinstance(level, int):
        return level
    if not isinstance(level, str) or level.lower() not in LEVEL_OF_NAME:
        raise ValueError(f"unknown level {level!r}: use one of {', '.join(LEVEL_NUMBERS)}")
    return level_number(level)
