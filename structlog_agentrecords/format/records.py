"""The careful way to read one record: every form that the format allows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .diagnosis import OTHER_LOGGER, is_from_other_logger
from .errors import excerpt
from .grammar import (
    EMPTY_LINES,
    FIELDS_START,
    GUARD,
    HEAD,
    INDENT,
    LEVEL_OF_NAME,
    NO_CONVERSATION,
    NO_STATE,
    could_be_torn_year,
    escape_name,
    find_trace,
    is_torn_first_line,
)
from .json_load import load_fields
from .times import TimeReader

Event = dict[str, Any]
Problems = list[tuple[int, str]]
"""Each problem's line, counted from the record's first as 0, and its reason."""

_OVERRIDE_TYPES = {
    "agent": str,
    "conversation": str | None,
    "episode_state": str | None,
    "level": str,
    "logger": str,
    "timestamp": str,
}


class RecordReader:
    """Reads the records of one file.

    Args:
        names: Names, spaces and all, that a line may go on with.
        owner: The agent of log records whose fields line names none.
    """

    def __init__(
        self, times: TimeReader, *, names: Iterable[str] = (), owner: str | None = None
    ) -> None:
        self.times = times
        self.names = [name for name in names if " " in name or escape_name(name) != name]
        self.owner = owner

    def read(self, record: str, problems: Problems) -> Event | None:
        """The event for *record*, given without its final LF; `None` if it is no record."""
        if record.startswith("\0"):
            problems.append((0, "NUL bytes at the start of a line"))
            record = record[1:]
        head = HEAD.match(record)
        if head is None:
            if record.strip() and not problems:
                problems.append((0, f"text outside any record: {excerpt(record.strip())}"))
            elif record.strip():
                problems[-1] = (0, f"{problems[-1][1]}, before {excerpt(record.strip())}")
            return None

        time, level, state, conversation = head.groups()
        if conversation is None and is_from_other_logger(record):
            problems.append((0, OTHER_LOGGER))
        lines = record[head.end() :].split("\n")
        _drop_torn_lines(lines, int(time[:4]), problems)
        fields, more_text, trace = self._read_body(lines, level is None, problems)
        named = fields.get("agent") if level is None else fields.get("logger", fields.get("agent"))
        name, text = split_name(lines[0], self.names if named is None else [named, *self.names])

        event: Event = {"timestamp": None}
        try:
            event["timestamp"] = self.times.read(time)
        except ValueError:
            problems.append((0, f"impossible time: {excerpt(time)}"))
        if level is None:
            event["history"] = True
        else:
            event["level"] = LEVEL_OF_NAME[level.lower()]
        event["episode_state"] = None if state in NO_STATE else state
        event["conversation"] = conversation
        event["agent"] = name
        if level is not None:
            event["agent"] = name if self.owner is None else self.owner
            event["logger"] = name
        event["event"] = "\n".join([text, *more_text])
        event.update(fields)
        if event["conversation"] == NO_CONVERSATION:
            event["conversation"] = None
        if trace is not None:
            event["exception"] = trace
        return event

    def _read_body(
        self, lines: list[str], is_history: bool, problems: Problems
    ) -> tuple[Event, list[str], str | None]:
        """The fields, the message's further lines and the trace."""
        end = _end_of_indent(lines)
        unindented = [line[len(INDENT) :] for line in lines[1:end]]
        if end == len(lines):
            return {}, unindented, None
        fields: Event = {}
        if lines[end].startswith(FIELDS_START) or lines[end:] == [GUARD]:
            try:
                fields = self._read_fields(lines[end][len(GUARD) :], is_history)
            except ValueError as error:
                problems.append((end, f"fields line kept as message text: {error}"))
            else:
                end += 1
                guarded = lines[end:]
                if guarded and all(line.startswith(GUARD) or not line for line in guarded):
                    return fields, unindented, "\n".join(line[len(GUARD) :] for line in guarded)
                if any(lines[end : find_trace(lines, end)]):
                    problems.append((end, "text after the fields line kept as message text"))
        elif find_trace(lines, end) > end:  # a message from before the indent
            unindented = lines[1:end]
        opening = find_trace(lines, end)
        trace = "\n".join(lines[opening:]) if opening < len(lines) else None
        return fields, unindented + lines[end:opening], trace

    def _read_fields(self, text: str, is_history: bool) -> Event:
        try:
            fields: Event = load_fields(text)
        except ValueError as error:
            raise ValueError(f"torn or invalid JSON ({error})") from None
        if "event" in fields:
            raise ValueError('it holds "event"')
        if fields.get("history", is_history) is not is_history and (
            is_history or fields["history"] is True
        ):
            raise ValueError('its "history" contradicts the first line')
        for key, kind in _OVERRIDE_TYPES.items():
            if key in fields and not isinstance(fields[key], kind):
                raise ValueError(f'its "{key}" is not a string')
        if "timestamp" in fields:
            try:
                fields["timestamp"] = self.times.read(fields["timestamp"])
            except ValueError:
                raise ValueError('its "timestamp" is not an ISO 8601 time') from None
        return fields


def split_name(rest: str, names: Sequence[str]) -> tuple[str, str]:
    """The name and the text of a first line: one of *names* if it fits, else one word."""
    for name in names:
        written = escape_name(name)
        if rest.startswith(written) and rest[len(written) : len(written) + 1] in ("", " "):
            return name, rest[len(written) + 1 :]
    name, _, text = rest.partition(" ")
    return name, text


def _end_of_indent(lines: list[str]) -> int:
    """The first line that is not a continuation. An editor may have emptied those."""
    for index in range(1, len(lines)):
        if lines[index] and not lines[index].startswith(INDENT):
            return index
    return len(lines)


def _drop_torn_lines(lines: list[str], year: int, problems: Problems) -> None:
    """Remove the empty lines, and the starts of records that a crash tore, from the end."""
    end = len(lines)
    while end > 1 and (
        (line := lines[end - 1]) in EMPTY_LINES
        or is_torn_first_line(line)
        or _starts_year(line, year)
    ):
        end -= 1
    # In a message from before the indent, a bare number is more likely a line of it.
    body = _end_of_indent(lines)
    if body < end and not lines[body].startswith(FIELDS_START) and find_trace(lines, body) > body:
        kept = (index + 1 for index in range(end, len(lines)) if _starts_year(lines[index], year))
        end = max(kept, default=end)
    problems.extend(
        (index, f"torn line: {excerpt(lines[index])}")
        for index in range(end, len(lines))
        if lines[index] not in EMPTY_LINES
    )
    del lines[end:]


def _starts_year(line: str, year: int) -> bool:
    return could_be_torn_year(line) and (
        f"{year:04}".startswith(line) or f"{year + 1:04}".startswith(line)
    )
