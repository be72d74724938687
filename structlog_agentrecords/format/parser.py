"""From a block to events. This is the one place where a record becomes an event."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import partial
from itertools import chain

from .blocks import Block
from .diagnosis import OTHER_LOGGER, is_from_other_logger
from .errors import RecordError, excerpt
from .grammar import (
    CONTINUATION,
    LEVEL_OF_NAME,
    NO_CONVERSATION,
    NO_STATE,
    RECORD,
)
from .json_load import has_long_number, load_fields
from .records import Event, Problems, is_more_than_a_word, read_body, split_name
from .times import line_time_reader, read_time
from .turns import parse_json_line

_LF = re.compile("\n")
_read_iso = datetime.fromisoformat
_NOT_UTF8 = "bytes that are not valid in the file's encoding were replaced; pass encoding="
_LEVEL_OF_WORD = {name.upper(): level for name, level in LEVEL_OF_NAME.items()}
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
        on_problem: Callable[[RecordError], object],
        *,
        names: Sequence[str] = (),
        owner: str | None = None,
        path: str | None = None,
        locate: bool = False,
    ) -> None:
        self._zone = zone
        self._on_problem = on_problem
        self._read_line_time = line_time_reader(zone)
        self._names = names
        self._owner = owner
        self._path = path
        self._locate = locate

    def parse(self, block: Block) -> Iterator[Event]:
        """The events in *block*, lazily. A record's problems are reported before its event."""
        if not block.is_json and b"\0" not in block.data:
            with suppress(UnicodeDecodeError):
                return self._events(block.data.decode(), block.line, has_long_number(block.data))
        return self._parse_one_by_one(block)

    def _parse_one_by_one(self, block: Block) -> Iterator[Event]:
        for data, line, is_json in block.records():
            try:
                text = data.decode()
            except UnicodeDecodeError as error:
                self._report([(data.count(b"\n", 0, error.start), _NOT_UTF8)], line)
                text = data.decode(errors="replace")
            if not is_json:
                yield from self._events(text, line, True)
                continue
            problems: Problems = []
            event = parse_json_line(text[:-1], self._zone, problems)
            self._report(problems, line)
            if event is not None:
                yield self._located(event, line)

    def _events(self, text: str, line: int, has_long: bool) -> Iterator[Event]:
        """The events in *text*, which starts at *line*. Only that line may start with a NUL.

        This loop is most of the time that reading takes, so it calls little.
        *has_long* says whether the text may have a long number, as `load_fields` asks.
        """
        has_nul = text.startswith("\0")
        text = "\n" + text[has_nul:]
        matches = chain(RECORD.finditer(text), _LF.finditer(text, len(text) - 1))
        found = next(matches)
        self._report(_problems_before(text[: found.start()].strip(), has_nul), line)
        names, owner, locate = self._names, self._owner, self._locate
        read_line_time = self._read_line_time
        problems: Problems = []
        counted = 0
        for following in matches:
            time, level, state, conversation, name, message, json = found.groups()
            end = following.start()
            if conversation is None and is_from_other_logger(text[found.start() + 1 : end + 1]):
                problems.append((0, OTHER_LOGGER))
            fields: Event | None = None
            if found.end() == end:
                try:
                    fields = self._read_fields(level, has_long, json) if json else {}
                except ValueError:
                    fields = None
            if fields is None:  # It has a trace or other lines, or something to report.
                body = text[found.start("text") : end]
                read_fields = partial(self._read_fields, level, has_long)
                message, fields = read_body(body, int(time[:4]), read_fields, problems)
            elif "\n" in message:
                message = "\n".join(message.split(CONTINUATION))  # `replace` searches twice
            if names or "agent" in fields or "logger" in fields:
                named = fields.get("logger", fields.get("agent")) if level else fields.get("agent")
                if names or (named and is_more_than_a_word(named)):
                    known = names if named is None else [named, *names]
                    name, message = split_name(f"{name} {message}", known)
            try:
                # A time that the fields override only needs to be checked.
                timestamp = _read_iso(time) if "timestamp" in fields else read_line_time(time)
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
                    "level": _LEVEL_OF_WORD.get(level) or LEVEL_OF_NAME[level.lower()],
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
            if problems or locate:
                line += text.count("\n", counted, found.start())
                counted = found.start()
                self._report(problems, line)
                problems = []
                self._located(event, line)
            yield event
            found = following

    def _located(self, event: Event, line: int) -> Event:
        if self._locate:
            event.update(source_file=self._path, source_line=line)
        return event

    def _report(self, problems: Problems, line: int) -> None:
        for offset, reason in sorted(problems):
            self._on_problem(RecordError(reason, self._path, line + offset))

    def _read_fields(self, level: str | None, has_long: bool, text: str) -> Event:
        """The members of a fields line. A `ValueError` says why it cannot be one."""
        try:
            fields: Event = load_fields(text, has_long)
        except ValueError as error:
            raise ValueError(f"torn or invalid JSON ({error})") from None
        if not _OVERRIDES.isdisjoint(fields):
            _check_overrides(fields, is_history=level is None)
        if "timestamp" in fields:
            try:
                moment = _read_iso(time := fields["timestamp"])
                fields["timestamp"] = moment if moment.tzinfo else read_time(time, self._zone)
            except (TypeError, ValueError):
                raise ValueError('its "timestamp" is not an ISO 8601 time') from None
        return fields


def _problems_before(stray: str, has_nul: bool) -> Problems:
    if has_nul:
        before = f", before {excerpt(stray)}" if stray else ""
        return [(0, f"NUL bytes at the start of a line{before}")]
    return [(0, f"text outside any record: {excerpt(stray)}")] if stray else []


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
