"""From a block to events. This is the one place where a record becomes an event."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from functools import partial

from .blocks import Block
from .diagnosis import OTHER_LOGGER, is_from_other_logger
from .errors import RecordError, excerpt
from .grammar import (
    CONTINUATION,
    GUARD,
    HEAD,
    LEVEL_OF_NAME,
    NO_CONVERSATION,
    NO_STATE,
    RECORD,
    escape_name,
)
from .json_load import has_long_number, load_fields
from .records import Event, Problems, read_body, split_name
from .times import line_time_reader, read_time
from .turns import parse_json_line

_NOT_UTF8 = "bytes that are not valid in the file's encoding were replaced; pass encoding="
_OVERRIDE_TYPES = {
    "agent": str,
    "conversation": str | None,
    "episode_state": str | None,
    "level": str,
    "logger": str,
}
_OVERRIDES = frozenset({*_OVERRIDE_TYPES, "event", "history"})


class BlockParser:
    """Parses the blocks of one file.

    Args:
        names: Names, spaces and all, that a first line may go on with.
        owner: The agent of log records whose fields line names none.
        locate: Add `source_file` and `source_line` to each event.
    """

    def __init__(
        self,
        zone: tzinfo | None,
        *,
        names: Iterable[str] = (),
        owner: str | None = None,
        path: str | None = None,
        locate: bool = False,
    ) -> None:
        self._zone = zone
        self._read_line_time = line_time_reader(zone)
        self._names = [name for name in names if " " in name or escape_name(name) != name]
        self._owner = owner
        self._path = path
        self._locate = locate

    def parse(self, block: Block) -> Iterable[list[Event] | RecordError]:
        """Lists of events, with each problem in its place among them."""
        if block.is_turns or b"\0" in block.data:
            return self._parse_each(block)
        try:
            text = block.data.decode()
        except UnicodeDecodeError:
            return self._parse_each(block)
        problems: Problems = []
        events = self._events(text, has_long_number(block.data), problems)
        if problems:  # Only a record on its own can tell on which line they are.
            return self._parse_each(block)
        if self._locate:
            lines = enumerate(text.split("\n"), block.line)
            starts = [number for number, line in lines if HEAD.match(line)]
            for event, line in zip(events, starts, strict=True):
                event.update(source_file=self._path, source_line=line)
        return [events]

    def _parse_each(self, block: Block) -> Iterator[list[Event] | RecordError]:
        for data, line, is_json in block.records():
            problems: Problems = []
            try:
                text = data.decode()
            except UnicodeDecodeError as error:
                yield RecordError(_NOT_UTF8, self._path, line + data.count(b"\n", 0, error.start))
                text = data.decode(errors="replace")
            if is_json:
                event = parse_json_line(text[:-1], self._zone, problems)
                events = [] if event is None else [event]
            else:
                events = self._events(text, True, problems)
            for offset, reason in sorted(problems):
                yield RecordError(reason, self._path, line + offset)
            if events and self._locate:
                events[0].update(source_file=self._path, source_line=line)
            yield events

    def _events(self, text: str, has_long: bool, problems: Problems) -> list[Event]:
        """The events in *text*, which ends in LF. Only its first line may start with a NUL."""
        parts = iter(RECORD.split("\n" + text[text.startswith("\0") : -1]))
        _check_start(text, next(parts).strip(), problems)
        names, owner, read_fields = self._names, self._owner, self._read_fields
        events = []
        # Each record is the pattern's groups, and then the `rest` up to the next record.
        for time, level, state, conversation, name, message, json, rest in zip(
            *[parts] * (RECORD.groups + 1), strict=True
        ):
            if conversation is None and is_from_other_logger(
                f"{time} {level or ''} [{state}] {name} {message}{rest}"
            ):
                problems.append((0, OTHER_LOGGER))
            fields: Event | None
            try:
                fields = None if rest else read_fields(level, has_long, json) if json else {}
            except ValueError:
                fields = None  # `read_body` reports it.
            if fields is None:
                body = f"{message}\n{GUARD}{json}{rest}" if json else message + rest
                message, fields = read_body(
                    body, int(time[:4]), partial(read_fields, level, True), problems
                )
            elif "\n" in message:
                message = message.replace(CONTINUATION, "\n")
            if names or "agent" in fields or "logger" in fields:
                named = fields.get("logger", fields.get("agent")) if level else fields.get("agent")
                known = names if named is None else [named, *names]
                name, message = split_name(f"{name} {message}", known)
            try:
                if "timestamp" in fields:
                    timestamp = datetime.fromisoformat(time)  # This one is only checked.
                else:
                    timestamp = self._read_line_time(time)
            except ValueError:
                problems.append((0, f"impossible time: {excerpt(time)}"))
                timestamp = None
            if state in NO_STATE:
                state = None
            if conversation == NO_CONVERSATION:
                conversation = None
            if level:
                event = {
                    "timestamp": timestamp,
                    "level": LEVEL_OF_NAME[level.lower()],
                    "episode_state": state,
                    "conversation": conversation,
                    "agent": name if owner is None else owner,
                    "logger": name,
                    "event": message,
                    **fields,
                }
            else:
                event = {
                    "timestamp": timestamp,
                    "history": True,
                    "episode_state": state,
                    "conversation": conversation,
                    "agent": name,
                    "event": message,
                    **fields,
                }
            events.append(event)
        return events

    def _read_fields(self, level: str | None, may_have_long_number: bool, text: str) -> Event:
        """The members of a fields line. A `ValueError` says why it cannot be one."""
        try:
            fields: Event = load_fields(text, may_have_long_number)
        except ValueError as error:
            raise ValueError(f"torn or invalid JSON ({error})") from None
        if not _OVERRIDES.isdisjoint(fields):
            _check_overrides(fields, is_history=level is None)
        if "timestamp" in fields:
            try:
                fields["timestamp"] = read_time(fields["timestamp"], self._zone)
            except (TypeError, ValueError):
                raise ValueError('its "timestamp" is not an ISO 8601 time') from None
        return fields


def _check_start(text: str, before_records: str, problems: Problems) -> None:
    if text.startswith("\0"):
        before = f", before {excerpt(before_records)}" if before_records else ""
        problems.append((0, f"NUL bytes at the start of a line{before}"))
    elif before_records:
        problems.append((0, f"text outside any record: {excerpt(before_records)}"))


def _check_overrides(fields: Event, is_history: bool) -> None:
    if "event" in fields:
        raise ValueError('it holds "event"')
    if (fields.get("history", is_history) is True) is not is_history:
        raise ValueError('its "history" contradicts the first line')
    for key, kind in _OVERRIDE_TYPES.items():
        if key in fields and not isinstance(fields[key], kind):
            raise ValueError(f'its "{key}" is not a string')
    if fields.get("conversation") == NO_CONVERSATION:
        fields["conversation"] = None
