"""Choosing events by their parsed values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from ..format.blocks import Block
from ..format.decoding import to_utf8
from ..format.grammar import NO_CONVERSATION
from ..format.levels import level_number, min_level_of
from ..format.records import Event
from ..format.times import make_aware

Values = object
"""One value, or a collection of them. Each is compared as `str(value)`."""
Moment = datetime | date | timedelta | str

_MAX_SEARCHED_CONVERSATIONS = 8


class Filters:
    def __init__(
        self,
        *,
        agent: Values,
        conversation: Values,
        episode_state: Values,
        level: str | int | None,
        since: Moment | None,
        until: Moment | None,
        zone: tzinfo | None,
    ) -> None:
        given = {"agent": agent, "conversation": conversation, "episode_state": episode_state}
        self.wanted = {key: _texts(value) for key, value in given.items() if value is not None}
        if NO_CONVERSATION in self.wanted.get("conversation", ()):
            self.wanted["conversation"].add(None)
        self.min_level = None if level is None else min_level_of(level)
        self.since = None if since is None else _moment("since", since, zone)
        self.until = None if until is None else _moment("until", until, zone)
        self._needles = _needles(self.wanted.get("conversation"))

    def candidates(self, block: Block) -> Iterable[Block]:
        """The records that must be parsed. The others' bytes show that they cannot match."""
        if self._needles is None or block.is_turns:
            return [block]
        return block.records_with(self._needles)

    def select(self, events: list[Event]) -> list[Event]:
        for key, wanted in self.wanted.items():
            events = [event for event in events if event[key] in wanted]
        if (least := self.min_level) is not None:
            events = [event for event in events if level_number(event.get("level")) >= least]
        if (since := self.since) is not None:
            events = [event for event in events if (at := event["timestamp"]) and at >= since]
        if (until := self.until) is not None:
            events = [event for event in events if (at := event["timestamp"]) and at < until]
        return events


def _texts(value: Values) -> set[str | None]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    values = value if is_several and isinstance(value, Iterable) else [value]
    return {None if one is None else str(one) for one in values}


def _moment(option: str, value: Moment, zone: tzinfo | None) -> datetime:
    if isinstance(value, timedelta):
        return datetime.now(UTC) - value
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise ValueError(
                f"{option} must be an ISO 8601 time such as '2026-10-21 18:00', not {value!r}"
            ) from None
    if not isinstance(value, date):
        raise TypeError(f"{option} must be a datetime, date, timedelta or ISO text, not {value!r}")
    if not isinstance(value, datetime):
        value = datetime.combine(value, time())
    # The first and last days overflow in some zones, and bound nothing anyway.
    return make_aware(value, UTC if value.year in (date.min.year, date.max.year) else zone)


def _needles(conversations: set[str | None] | None) -> list[bytes] | None:
    if conversations is None or len(conversations) > _MAX_SEARCHED_CONVERSATIONS:
        return None
    # No conversation has several spellings, and so has a replaced byte.
    if any(one is None or "\ufffd" in one for one in conversations):
        return None
    # The fields line can override the first line, and JSON may spell its key in escapes.
    on_the_line = [to_utf8(f"] [{one}] ") for one in conversations]
    return [*on_the_line, b'"conversation"', b"\\u006", b"\\u007"]
