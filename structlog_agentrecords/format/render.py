"""From an event dict to one record."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping
from datetime import UTC, datetime, tzinfo
from typing import Any, ClassVar

from .grammar import (
    CONTINUATION,
    EMPTY_LINES,
    GUARD,
    INNER_BOUNDARY,
    RECORD_KEYS,
    could_be_torn_year,
    find_trace,
    is_torn_first_line,
)
from .heads import Head, make_head
from .json_dump import dump_fields
from .times import Clock, line_time, moment_of, zone_of
from .values import escape_surrogates, format_trace, interpolate, to_json, to_text, unique_key

# An event with none of these keys has nothing left to settle but its head and message.
_UNUSUAL_KEYS = frozenset(
    {
        "_from_structlog",
        "_record",
        "exc_info",
        "exception",
        "history",
        "logger_name",
        "positional_args",
        "timestamp",
    }
)
INTERPRETED_KEYS = _UNUSUAL_KEYS | RECORD_KEYS
"""Any other key is simply a field."""
_MAX_HEADS = 16_384
_LONGEST_CACHED_HEAD = 512


class RecordRenderer:
    """Renders both kinds of record, and says in which of the agent's files each belongs."""

    def __init__(
        self,
        *,
        tz: tzinfo | str | None,
        exact_time: bool,
        fields: bool,
        default_agent: str,
        in_agents_file: bool,
    ) -> None:
        for option, value in (("exact_time", exact_time), ("fields", fields)):
            if not isinstance(value, bool):
                raise TypeError(f"{option} must be True or False, not {value!r}")
        if exact_time and not fields:
            raise ValueError("exact_time=True needs the fields line, which fields=False omits")
        if not isinstance(default_agent, str):
            raise TypeError(f"default_agent must be a string, not {default_agent!r}")
        if not default_agent:
            raise ValueError("default_agent must not be empty")
        self._zone = zone_of(tz)
        self.clock = Clock(self._zone)
        self.exact_time = exact_time
        self.writes_fields = fields
        self._default_agent = to_text(default_agent)
        self._in_agents_file = in_agents_file
        self.heads: dict[tuple[str | None, ...], Head] = {}

    def render(
        self, method_name: str, event_dict: Mapping[str, Any], is_history: bool
    ) -> tuple[str, str]:
        """The record without its final LF, and its file's name."""
        fields = {**event_dict}
        message = fields.pop("event", "")
        level = fields.pop("level", None)
        state = fields.pop("episode_state", None)
        conversation = fields.pop("conversation", None)
        agent = fields.pop("agent", None)
        logger = fields.pop("logger", None)

        if type(message) is not str:
            message = to_text(message)
        if self.exact_time or not _UNUSUAL_KEYS.isdisjoint(fields):
            if logger is None:
                logger = fields.pop("logger_name", None)
            message = _take_arguments(message, fields)
            time = self._take_time(fields)
            trace = _take_trace(fields)
            _take_history(fields, is_history)
        else:
            time = self.clock.now()
            trace = None

        # Spelt out, as a call for each would cost more than the rest of the record.
        key = (
            None if is_history else method_name if level is None else to_text(level),
            state if type(state) is str or state is None else to_text(state),
            conversation
            if type(conversation) is str or conversation is None
            else to_text(conversation),
            agent if type(agent) is str or agent is None else to_text(agent),
            logger if logger is None or type(logger) is str else to_text(logger),
        )
        head, overrides, file_name = self.heads.get(key) or self.new_head(*key)
        if "\n" in message:
            message = message.replace("\n", CONTINUATION)
        if not message.isascii():
            message = escape_surrogates(message)

        if not self.writes_fields:
            fields = {}
        elif overrides:
            fields = {**overrides, **fields}
        if trace is not None:
            return f"{time}{head}{message}{_with_trace(fields, trace)}", file_name
        # A record that ended in CR could pass for a Windows line end.
        if fields or message.endswith("\r"):
            return f"{time}{head}{message}\n{GUARD}{dump_fields(fields)}", file_name
        return f"{time}{head}{message}", file_name

    def new_head(self, *key: str | None) -> Head:
        head = make_head(
            *key, default_agent=self._default_agent, in_agents_file=self._in_agents_file
        )
        if sum(len(part) for part in key if part) <= _LONGEST_CACHED_HEAD:
            if len(self.heads) >= _MAX_HEADS:
                self.heads.clear()
            self.heads[key] = head
        return head

    def _take_time(self, fields: dict[str, Any]) -> str:
        timestamp = fields.pop("timestamp", None)
        record = fields.pop("_record", None)
        moment = None
        if timestamp is not None:
            moment = moment_of(timestamp, self._zone)
            if moment is None:
                fields[unique_key("timestamp_text", fields)] = to_text(timestamp)
        if moment is None and record is not None:
            moment = moment_of(getattr(record, "created", None), self._zone)
        if self.exact_time:
            moment = moment or datetime.now(UTC).astimezone(self._zone)
            fields["timestamp"] = datetime.isoformat(moment, timespec="microseconds")
        return self.clock.now() if moment is None else line_time(moment)


def _take_arguments(message: str, fields: dict[str, Any]) -> str:
    """Fill *message* from `positional_args`; those that do not fit it stay a field."""
    is_formatted = fields.pop("_from_structlog", True) is False
    arguments = fields.get("positional_args")
    if not isinstance(arguments, tuple | dict):
        return message
    filled = interpolate(message, arguments) if arguments and not is_formatted else message
    if filled is None:
        return message
    del fields["positional_args"]
    return filled


def _take_history(fields: dict[str, Any], is_history: bool) -> None:
    """The line's shape says what is history. Any other value of the key is a field."""
    if fields.get("history") is True:
        del fields["history"]
    elif is_history:
        value = fields.pop("history", None)
        if value is not None and value is not False:
            fields[unique_key("history_value", fields)] = value


def _take_trace(fields: dict[str, Any]) -> str | None:
    trace = format_trace(fields.pop("exc_info", None))
    given = fields.pop("exception", None)
    if given is None:
        return trace
    given = format_trace(given) if isinstance(given, BaseException) else to_json(given)
    if trace is None and isinstance(given, str):
        return given
    fields["exception" if trace is None else unique_key("exception_value", fields)] = given
    return trace


def _with_trace(fields: dict[str, Any], trace: str) -> str:
    """What follows the message in a record that has a trace."""
    trace = escape_surrogates(trace)
    if trace.endswith("\r"):
        return f"\n{GUARD}{dump_fields({**fields, 'exception': trace})}"
    lines = trace.split("\n")
    if _reads_back_plain(trace, lines):
        return f"\n{GUARD}{dump_fields(fields)}\n{trace}" if fields else f"\n{trace}"
    return f"\n{GUARD}".join(["", dump_fields(fields), *lines])


def _reads_back_plain(trace: str, lines: list[str]) -> bool:
    last = lines[-1]
    return (
        find_trace(lines) == 0
        and "\0" not in trace
        and INNER_BOUNDARY.search(trace) is None
        and last not in EMPTY_LINES
        and not is_torn_first_line(last)
        and not could_be_torn_year(last)
    )


class _Renderer:
    _is_history: ClassVar[bool]

    def __init__(
        self,
        *,
        tz: tzinfo | str | None = None,
        exact_time: bool = False,
        fields: bool = True,
        default_agent: str = "app",
    ) -> None:
        self._renderer = RecordRenderer(
            tz=tz,
            exact_time=exact_time,
            fields=fields,
            default_agent=default_agent,
            in_agents_file=False,
        )

    def __call__(
        self, logger: object, method_name: str, event_dict: MutableMapping[str, Any]
    ) -> str:
        return self._renderer.render(method_name, event_dict, self._is_history)[0]


class LogRenderer(_Renderer):
    """Last processor: the event as a `.log` record, without the final LF.

    Args:
        tz: The zone in which times are written; the local one by default.
        exact_time: Also keep microseconds and the offset, in the fields line.
        fields: `False` leaves out the event's other keys, for hosts that want the bare grammar.
        default_agent: The name for an event with no agent and no logger.
    """

    _is_history = False


class HistoryRenderer(_Renderer):
    """Last processor: the event as a `.history` record. Takes `LogRenderer`'s options."""

    _is_history = True
