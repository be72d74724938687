"""Times, between what an event holds, what a line shows and an aware `datetime`.

A zone of `None` is the local one.
"""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from time import time

# `fromisoformat` would also take a bare date, and call it midnight.
_ISO_START = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTE_CHARS = len("2026-10-21 18:00")
_MAX_RECENT = 4096
_SECONDS = {f":{second:02}": timedelta(seconds=second) for second in range(60)}

MICROSECOND = timedelta(microseconds=1)
BEFORE_ALL = datetime.min.replace(tzinfo=UTC)


def zone_of(tz: tzinfo | str | None) -> tzinfo | None:
    """The zone for a `tz=` option."""
    if tz is None or isinstance(tz, tzinfo):
        return tz
    if not isinstance(tz, str):
        raise TypeError(f"tz must be a tzinfo or a name such as 'Europe/Paris', not {tz!r}")
    try:
        # These two need no zone database, which Windows lacks.
        if tz.upper() == "UTC" or tz.startswith(("+", "-")):
            return datetime.strptime("Z" if tz.isalpha() else tz, "%z").tzinfo
        from zoneinfo import ZoneInfo

        return ZoneInfo(tz)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone {tz!r}: try a name such as 'Europe/Paris'") from None


@lru_cache(maxsize=256)
def _fixed_zone(offset: timedelta) -> timezone:
    """One object for an offset: times that share their zone object compare much sooner."""
    return timezone(offset)


def make_aware(moment: datetime, zone: tzinfo | None) -> datetime:
    """*moment* as it is if it has an offset, else as a wall-clock time in *zone*."""
    if moment.utcoffset() is not None:
        return moment
    if zone is None:
        zone = _fixed_zone(moment.astimezone().utcoffset() or timedelta())
    elif hasattr(zone, "localize"):  # pytz, whose zones are wrong when simply attached
        zone = zone.localize(moment).tzinfo
    elif zone.utcoffset(moment.replace(fold=0)) != zone.utcoffset(moment.replace(fold=1)):
        # In a skipped or repeated hour, only a time with a fixed offset compares as an instant.
        zone = _fixed_zone(zone.utcoffset(moment) or timedelta())
    return datetime.combine(moment, moment.time(), zone)


def moment_of(timestamp: object, zone: tzinfo | None) -> datetime | None:
    """An event's `timestamp` as a time in *zone*; `None` if it is no time."""
    try:
        if isinstance(timestamp, str) and _ISO_START.match(timestamp):
            timestamp = datetime.fromisoformat(timestamp)
        elif isinstance(timestamp, int | float) and not isinstance(timestamp, bool):
            timestamp = datetime.fromtimestamp(timestamp, _fixed_zone(timedelta()))
        if isinstance(timestamp, datetime):
            return make_aware(timestamp, zone).astimezone(zone)
    except Exception:
        return None
    return None


def shown_in(moment: datetime | None, zone: tzinfo | None) -> datetime | None:
    """*moment* in *zone*, unless that is beyond the calendar. Turns are read in UTC."""
    return moment_of(moment, zone) or moment


def microseconds(moment: datetime) -> int:
    """Since 1970. Unlike datetimes of one zone, these subtract rightly across a clock change."""
    return (moment - _EPOCH) // MICROSECOND


def line_time(moment: datetime) -> str:
    return datetime.isoformat(moment, " ")[: len("2026-10-21 18:00:00")]


class Clock:
    """The present time as a line shows it, formatted once a second."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        # One value, so that no thread sees one second's text with another's bounds.
        self._second = (0.0, 0.0, "")

    def now(self) -> str:
        start, end, text = self._second
        now = time()
        if start <= now < end:
            return text
        start = now // 1
        utc = datetime.fromtimestamp(start, _fixed_zone(timedelta()))
        text = line_time(utc.astimezone(self._zone))
        self._second = (start, start + 1, text)
        return text


class TimeReader:
    """Reads times that were written in one zone. Looks the offset up once a minute."""

    def __init__(self, zone: tzinfo | None) -> None:
        self.zone = zone
        self.recent: dict[str, datetime] = {}
        """Minutes and seconds by their text. Files that share these objects merge sooner."""

    def read(self, text: str) -> datetime:
        """The aware time for ISO *text*. Raises `ValueError` if it is impossible."""
        recent, seconds = self.recent, _SECONDS.get(text[_MINUTE_CHARS:])
        if len(recent) >= _MAX_RECENT:
            recent.clear()
        if seconds is not None and (minute := recent.get(text[:_MINUTE_CHARS])):
            moment = recent[text] = minute + seconds
            return moment
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is not None:
            return moment
        try:
            moment = make_aware(moment, self.zone)
        except (OverflowError, OSError) as error:
            raise ValueError(str(error)) from None
        if seconds is not None:
            recent[text[:_MINUTE_CHARS]] = moment - seconds
        return moment
