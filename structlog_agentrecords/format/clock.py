"""A record's time as it is written: whole seconds on the line, and exactly in the fields."""

from __future__ import annotations

from datetime import UTC, datetime, tzinfo
from time import time

_SECOND_CHARS = len("2026-10-21 18:00:00")


def written_times(moment: datetime) -> tuple[str, str]:
    """The line's time and the exact one."""
    exact = datetime.isoformat(moment, timespec="microseconds")
    return exact[:_SECOND_CHARS].replace("T", " "), exact


class Clock:
    """`written_times` for the present. Only its fraction is formatted more than once a second.

    `lru_cache` would not do: some libraries' zones cannot be hashed.
    """

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        # One value, so that no thread sees one second's text with another's start.
        self._second = (0.0, "", "", "")

    def now(self) -> tuple[str, str]:
        now = time()
        start, line, before, after = self._second
        if not start <= now < start + 1:
            start = now // 1
            line, exact = written_times(datetime.fromtimestamp(start, UTC).astimezone(self._zone))
            before, _, after = exact.partition(".000000")
            self._second = (start, line, before, after)
        return line, f"{before}.{int((now - start) * 1e6):06}{after}"
