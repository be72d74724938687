"""What a reader reports about text that it cannot take as it stands."""

from __future__ import annotations

from .visible import visible_line

_EXCERPT_CHARS = 100


class _Located(Exception):
    def __init__(self, reason: str, path: str | None = None, line: int | None = None) -> None:
        super().__init__(reason, path, line)
        self.reason = reason
        self.path = path
        self.line = line

    def __str__(self) -> str:
        place = self.path or "<input>"
        if self.line is not None:
            place = f"{place}:{self.line}"
        return visible_line(f"{place}: {self.reason}")


class RecordError(_Located, ValueError):
    """A problem in a record file, with its `path`, `line` and `reason`."""


class UnreadRecordsError(RecordError):
    """A problem that may have kept whole records from being read."""


class RecordWarning(_Located, UserWarning):
    """A problem that reading went past, with its `path`, `line` and `reason`."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def excerpt(text: str) -> str:
    """The start of *text*'s first line, quoted so that no control character is left."""
    line = text[: _EXCERPT_CHARS + 1].partition("\n")[0]
    return repr(line[:_EXCERPT_CHARS]) + ("..." if len(line) > _EXCERPT_CHARS else "")
