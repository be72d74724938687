"""From a block to events: one pattern for the usual record, and the careful way for the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import cast

from .blocks import Block
from .errors import RecordError
from .grammar import (
    BOUNDARY,
    CLOCK,
    CONTINUATION,
    DATE,
    GUARD,
    INNER_BOUNDARY,
    LEVEL_COLUMN,
    LEVEL_OF_COLUMN,
    NO_CONVERSATION,
    NO_STATE,
    RECORD_KEYS,
)
from .json_load import load_fields
from .records import Event, Problems, RecordReader, split_name
from .turns import parse_turn

# The pattern engine keeps a note for each repetition, so their number is bounded.
_MAX_USUAL_LINES = 5000
_USUAL = (
    rf"({DATE} {CLOCK}) (?:({LEVEL_COLUMN}) |)\[([^\]\n]*+)\] \[([^\]\n]*+)\] ([^ \n]*+) "
    rf"(.*+(?:{CONTINUATION}.*+){{0,{_MAX_USUAL_LINES}}})(?:\n{GUARD}(\{{.*+)|)"
)
# Any other lines, up to the next record. The group is empty if they go on with the last one.
_OTHER = rf"(?=({BOUNDARY}|))(?s:.*?)\n(?={BOUNDARY}|\Z)"
_PIECE = re.compile(rf"{_USUAL}\n|{_OTHER}", re.ASCII)
_NOT_UTF8 = "bytes that are not valid in the file's encoding were replaced; pass encoding="

Parsed = Iterable[list[Event] | RecordError]


class BlockParser:
    """Parses one file's blocks into runs of events, with each problem in its place among them."""

    def __init__(
        self, reader: RecordReader, *, path: str | None = None, locate: bool = False
    ) -> None:
        self.reader = reader
        self._path = path
        self._locate = locate

    def parse(self, block: Block) -> Parsed:
        try:
            text = block.data.decode()
        except UnicodeDecodeError:
            return self._parse_invalid(block)
        return self._parse_text(text, block)

    def _parse_invalid(self, block: Block) -> Parsed:
        for record in block.records():
            try:
                record.data.decode()
            except UnicodeDecodeError as error:
                line = record.line + record.data.count(b"\n", 0, error.start)
                yield RecordError(_NOT_UTF8, self._path, line)
            yield from self._parse_text(record.data.decode(errors="replace"), record)

    def _parse_text(self, text: str, block: Block) -> Parsed:
        if block.is_turns:
            records = text[:-1].split("\n")
            return self._complete(records, [None] * len(records), block)
        events = self._read_usual(text)
        if all(events) and not self._locate:
            return [cast("list[Event]", events)]
        return self._complete(INNER_BOUNDARY.split(text[:-1]), events, block)

    def _complete(self, records: list[str], events: list[Event | None], block: Block) -> Parsed:
        """Read carefully each record that has no event yet."""
        run: list[Event] = []
        line = block.line
        for record, event in zip(records, events, strict=True):
            if event is None:
                problems: Problems = []
                if block.is_turns:
                    event = parse_turn(record, self.reader.times, problems)
                else:
                    event = self.reader.read(record, problems)
                if problems:
                    yield run
                    run = []
                    for offset, reason in sorted(problems):
                        yield RecordError(reason, self._path, line + offset)
            if event is not None:
                if self._locate:
                    event["source_file"] = self._path
                    event["source_line"] = line
                run.append(event)
            line += record.count("\n") + 1
        yield run

    def _read_usual(self, text: str) -> list[Event | None]:
        """An event for each usual record, and `None` for each of the others."""
        times, names, owner = self.reader.times, self.reader.names, self.reader.owner
        events: list[Event | None] = []
        event: Event | None
        last_time, timestamp = None, None
        for time, column, state, conversation, name, message, json, opens in _PIECE.findall(text):
            if time != last_time:
                if not time and not opens:
                    events[-1:] = [None]
                    continue
                try:
                    timestamp = times.recent.get(time) or times.read(time)
                except ValueError:
                    events.append(None)
                    continue
                last_time = time
            if names:
                first, lf, rest = f"{name} {message}".partition("\n")
                name, first = split_name(first, names)
                message = first + lf + rest
            if "\n" in message:
                message = message.replace(CONTINUATION, "\n")
            if column:
                event = {
                    "timestamp": timestamp,
                    "level": LEVEL_OF_COLUMN[column],
                    "episode_state": None if state in NO_STATE else state,
                    "conversation": None if conversation == NO_CONVERSATION else conversation,
                    "agent": name if owner is None else owner,
                    "logger": name,
                    "event": message,
                }
            else:
                event = {
                    "timestamp": timestamp,
                    "history": True,
                    "episode_state": None if state in NO_STATE else state,
                    "conversation": None if conversation == NO_CONVERSATION else conversation,
                    "agent": name,
                    "event": message,
                }
            if json:
                try:
                    fields = load_fields(json)
                    if RECORD_KEYS.isdisjoint(fields) or self._settle_overrides(fields, name):
                        event.update(fields)
                    else:
                        event = None
                except ValueError:
                    event = None
            events.append(event)
        return events

    def _settle_overrides(self, fields: Event, name: str) -> bool:
        """Take the two common overrides, where they cannot move the end of the line's name."""
        agent, timestamp = fields.get("agent", ""), fields.get("timestamp", "")
        if (
            not fields.keys() & RECORD_KEYS <= {"agent", "timestamp"}
            or type(agent) is not str
            or type(timestamp) is not str
            or ("agent" in fields and (" " in agent or " " in name or "%" in name))
        ):
            return False
        if "timestamp" in fields:
            fields["timestamp"] = self.reader.times.read(timestamp)
        return True
