"""A record's time as it is written: whole seconds on the line, and exactly in the fields."""

from __future__ import annotations

import re
from datetime import UTC, datetime, tzinfo
from time import time_ns

from .times import moment_of

_SECOND_CHARS = len("2026-10-21 18:00:00")
# A lookup is faster than formatting a number.
_THREE_DIGITS = [f"{number:03}" for number in range(1000)]
_FRACTION_AND_Z = re.compile(r"\.([0-9]{6})Z")


class Clock:
    """Gives the line's time and the exact one. All but the fraction is formatted once a second."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        # Each is one value, so that no thread sees one second's key with another's text.
        self._present = (0, b"", "", "")
        self._given = ("", b"", "", "")

    def now(self) -> tuple[bytes, str]:
        start, line, before, after = self._present
        micros = (time_ns() - start) // 1000
        if not (0 <= micros < 1_000_000 and line):
            second, micros = divmod(start // 1000 + micros, 1_000_000)
            moment = datetime.fromtimestamp(second, UTC).astimezone(self._zone)
            line, before, after = _around_fraction(moment)
            self._present = (second * 10**9, line, before, after)
        return line, f"{before}{_THREE_DIGITS[micros // 1000]}{_THREE_DIGITS[micros % 1000]}{after}"

    def at(self, timestamp: object) -> tuple[bytes, str] | None:
        """The same for an event's `timestamp`; `None` if that is no time."""
        second, fraction = "", None
        if type(timestamp) is str:  # Such as `TimeStamper` writes.
            second = timestamp[:_SECOND_CHARS]
            fraction = _FRACTION_AND_Z.fullmatch(timestamp, _SECOND_CHARS)
        key, line, before, after = self._given
        if fraction and second == key:
            return line, f"{before}{fraction[1]}{after}"
        if (moment := moment_of(timestamp, self._zone)) is None:
            return None
        line, before, after = _around_fraction(moment)
        if fraction:
            self._given = (second, line, before, after)
        return line, f"{before}{moment.microsecond:06}{after}"


def _around_fraction(moment: datetime) -> tuple[bytes, str, str]:
    """The line's time, and the exact one before and after its six digits of microseconds."""
    exact = datetime.isoformat(moment, timespec="microseconds")
    line = exact[:_SECOND_CHARS].replace("T", " ").encode()
    return line, exact[: _SECOND_CHARS + 1], exact[_SECOND_CHARS + 7 :]
