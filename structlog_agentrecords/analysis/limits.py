"""Shortening long text, and saying how much was left out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..format.errors import counted


class Cut(NamedTuple):
    """A text in three parts, of which the second is not shown."""

    start: str
    hidden: str = ""
    end: str = ""

    @property
    def note(self) -> str:
        lines = self.hidden.removesuffix("\n") if self.end else self.hidden
        if lines.startswith("\n"):
            return more(lines.count("\n"), "line")
        return more(len(self.hidden), "character")

    def __str__(self) -> str:
        return f"{self.start} [{self.note}] {self.end}".rstrip(" ") if self.hidden else self.start


@dataclass(frozen=True)
class Limits:
    max_records: int | None = 500
    max_lines: int | None = 40
    max_chars: int | None = 4000

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and (type(limit) is not int or limit < 1):
                raise ValueError(f"{name} must be 1 or more, or None, not {limit!r}")

    def cut(self, text: str) -> Cut:
        size = _size_of_start(text, self.max_lines, self.max_chars)
        return Cut(text[:size], text[size:])

    def cut_trace(self, text: str) -> Cut:
        """Leave out the middle: Java names the error on the first line, Python on the last."""
        if not self.cut(text).hidden:
            return Cut(text)
        lines, chars = (limit and limit // 2 for limit in (self.max_lines, self.max_chars))
        start = _size_of_start(text, lines, chars)
        end = len(text) - _size_of_start(text[::-1], lines, chars)
        return Cut(text[:start], text[start:end], text[end:])


def more(count: int, noun: str) -> str:
    return "… " + counted(count, f"more {noun}")


def _size_of_start(text: str, lines: int | None, chars: int | None) -> int:
    start = text[:chars]
    return len(start if lines is None else "\n".join(start.split("\n", lines)[:lines]))
