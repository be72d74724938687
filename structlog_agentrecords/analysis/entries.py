"""Events taken apart for showing: who speaks, which call a result answers, how deep it is."""

from __future__ import annotations

from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any, TypeVar

from ..format.episodes import EpisodeMark, episode_mark
from ..format.grammar import LEVEL_NUMBERS
from ..format.json_dump import dump_json
from ..format.json_load import load_fields
from ..format.levels import level_number
from ..format.media import describe
from ..format.messages import is_message
from ..format.records import Event
from ..format.times import line_time, shown_in
from ..format.turns import is_turn
from ..format.values import to_text

UNKNOWN_ORDER = (
    "The order of different agents' records within one second is unknown."
    " Write with exact_time=True to keep it."
)
MAX_DEPTH = 8
_NO_TIME = "????-??-?? ??:??:??"
_TURN_TEXTS = {"user": "last_user_message", "assistant": "last_assistant_message"}
_MAX_RECENT = 4096
_SAID_CHARS = 200
_MAX_TURN_GAP = timedelta(seconds=2)

K = TypeVar("K")
V = TypeVar("V")


@dataclass(slots=True, eq=False)
class Call:
    name: str
    """The tool's name, numbered if one message calls that tool several times."""
    arguments: str
    agent: str
    timestamp: datetime | None


class Entry:
    """One record. Its texts are as they were written, so a view must still make them visible.

    Most records have none of the parts that follow, and defaults on the class cost them nothing.
    """

    trace: str | None = None
    error: str | None = None
    depth: int = 0
    """How many episodes are round its own, up to `MAX_DEPTH`."""
    mark: EpisodeMark | None = None
    speeches: Sequence[tuple[str, str]] = ()
    """A turn's roles, and what each said."""
    role: str | None = None
    name: str | None = None
    """The model or the tool that speaks."""
    duration_ms: float | None = None
    figures: Sequence[str] = ()
    """The time and the tokens that a message took, in words."""
    calls: Sequence[Call] = ()
    answers: Call | None = None

    def __init__(self, event: Event, time: str) -> None:
        self.event = event
        self.time = time
        self.fields = fields = event.copy()
        """What has no other place here."""
        self.text: str = fields.pop("event")
        self.kind: str = fields.pop("level", None) or "info"
        """A level's name, or `history`, `message` or `turn`."""
        del fields["timestamp"], fields["agent"], fields["conversation"], fields["episode_state"]
        if fields.get("logger") == event["agent"]:
            del fields["logger"]


class _Recent(OrderedDict[K, V]):
    """A dict that forgets its oldest keys, so that memory stays flat."""

    def keep(self, key: K, value: V) -> V:
        self[key] = value
        self.move_to_end(key)
        if len(self) > _MAX_RECENT:
            self.popitem(last=False)
        return value


def entries(events: Iterable[Event], zone: tzinfo | None, *, live: bool = False) -> Iterator[Entry]:
    """*events*, which are in order of time, for showing in *zone*.

    With *live*, no record waits for a later one, so the two halves of a turn stay apart.
    """
    return map(EntryReader(zone).read, events if live else _join_turns(events))


class EntryReader:
    """Makes entries, and remembers what later records refer to."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        self._second: tuple[datetime, datetime, str] | None = None
        self._depths: _Recent[str | None, int] = _Recent()
        self._calls: _Recent[tuple[str | None, str], list[Call]] = _Recent()
        self._said: _Recent[tuple[str | None, str], str] = _Recent()

    def read(self, event: Event) -> Entry:
        entry = Entry(event, self._time(event["timestamp"]))
        fields = entry.fields
        if fields.get("history") is True:
            del fields["history"]
            if is_message(event):
                self._read_message(entry)
            else:
                self._read_history(entry)
        elif entry.text == "turn" and is_turn(event):
            self._read_turn(entry)
        if "exception" in fields:
            entry.trace = _pop_text(fields, "exception")
        if "episode_id" in fields:
            entry.depth = self._depths.get(_pop_text(fields, "episode_id"), 0)
        return entry

    def _time(self, at: datetime | None) -> str:
        """Formatted once for each second, since converting a zone is slow."""
        if at is None:
            return _NO_TIME
        if not (self._second and self._second[0] <= at <= self._second[1]):
            start, end = at.replace(microsecond=0), at.replace(microsecond=999_999)
            self._second = start, end, line_time(shown_in(at, self._zone) or at)
        return self._second[2]

    def _read_history(self, entry: Entry) -> None:
        entry.kind = "history"
        entry.mark = episode_mark(entry.event)
        if entry.mark is None:
            return
        entry.error = _pop_text(entry.fields, "error")
        parent, own = _pop_text(entry.fields, "parent_episode_id"), episode_id(entry.event)
        if own is not None and entry.mark.kind == "start":
            self._depths.keep(own, min(self._depths.get(parent, -1) + 1, MAX_DEPTH))

    def _read_turn(self, entry: Entry) -> None:
        fields, conversation = entry.fields, entry.event["conversation"]
        fields.pop("agent_id", None)
        entry.kind, entry.text = "turn", f"turn {fields.pop('turn_number', '?')}"
        texts = {role: to_text(fields.pop(key, "")) for role, key in _TURN_TEXTS.items()}
        entry.speeches = [
            (role, text)
            for role, text in texts.items()
            if not _repeats(text, self._said.get((conversation, role)))
        ]

    def _read_message(self, entry: Entry) -> None:
        fields, event = entry.fields, entry.event
        entry.kind, entry.role = "message", fields.pop("role")
        if entry.text:
            self._said.keep((event["conversation"], event["role"]), entry.text[:_SAID_CHARS])
        if isinstance(fields.get("parts"), list):
            _read_parts(entry, fields.pop("parts"))
        # These only tell `read_messages` how the message was spelt.
        if isinstance(fields.get("extra"), dict) and not any(fields["extra"].values()):
            del fields["extra"]
        for key in ("absent", "converted", "reply_item"):
            fields.pop(key, None)
        entry.name = _pop_text(fields, "tool" if entry.role == "tool" else "model")
        entry.error = _pop_text(fields, "error")
        entry.figures = figures = []
        if (took := _pop_number(fields, "duration_ms")) is not None:
            entry.duration_ms = took
            figures.append(duration_text(took / 1000))
        for key, words in (("input_tokens", "tokens in"), ("output_tokens", "tokens out")):
            if (count := _pop_number(fields, key)) is not None:
                figures.append(f"{count} {words}")
        if _are_calls(fields.get("tool_calls")):
            entry.calls = self._read_calls(event, fields.pop("tool_calls"))
        elif entry.role == "tool":
            self._find_call(entry)

    def _read_calls(self, event: Event, written: list[dict[str, Any]]) -> list[Call]:
        totals, seen, calls = Counter(one["name"] for one in written), Counter[str](), []
        for one in written:
            name = one["name"]
            seen[name] += 1
            label = f"{name} #{seen[name]}" if totals[name] > 1 else name
            arguments = one.get("arguments", "")
            text = arguments if isinstance(arguments, str) else dump_json(arguments)
            calls.append(Call(label, text, event["agent"], event["timestamp"]))
            key = event["conversation"], str(one.get("id"))
            self._calls.keep(key, [*self._calls.get(key, [])[-MAX_DEPTH:], calls[-1]])
        return calls

    def _find_call(self, entry: Entry) -> None:
        """A sub-agent's call can have the same id as its caller's, so the agent counts too."""
        key = entry.event["conversation"], str(entry.fields.get("tool_call_id"))
        if pending := self._calls.get(key):
            own = [call for call in pending if call.agent == entry.event["agent"]]
            entry.answers = (own or pending)[-1]
            entry.name = entry.answers.name
            entry.fields.pop("tool_call_id", None)
            pending.remove(entry.answers)
            if not pending:
                del self._calls[key]


def _join_turns(events: Iterable[Event]) -> Iterator[Event]:
    """Join the two halves of a turn: its line in the turn log, and its record in the agent's log.

    The first half waits a little for the second, and so do the records behind it.
    """
    waiting: deque[Event] = deque()
    halves: _Recent[tuple[object, ...], Event] = _Recent()
    for event in events:
        if "message_count" in event and _is_half(event):
            key = event["agent"], event["conversation"], str(event["message_count"])
            other = halves.pop((*key, not is_turn(event)), None)
            if other and _waits(other, event) and other in waiting:
                waiting.remove(other)
                waiting.append(_joined(*sorted((event, other), key=is_turn)))
            else:
                waiting.append(halves.keep((*key, is_turn(event)), event))
        elif waiting:
            waiting.append(event)
        else:
            yield event
        while waiting and (len(waiting) > _MAX_RECENT or not _waits(waiting[0], event)):
            yield waiting.popleft()
    yield from waiting


def _is_half(event: Event) -> bool:
    return is_turn(event) or (event.get("turn") is True and severity(event.get("level")) == "info")


def _waits(first: Event, latest: Event) -> bool:
    if not (first["timestamp"] and latest["timestamp"] and _is_half(first)):
        return False
    return bool(latest["timestamp"] - first["timestamp"] <= _MAX_TURN_GAP)


def _joined(record: Event, line: Event) -> Event:
    """The line, with the record's fields, and its time, which can be the more exact."""
    joined = record | line | {"timestamp": record["timestamp"]}
    if record["event"] != "turn":
        joined["message"] = record["event"]
    return {key: joined[key] for key in joined if key not in ("turn", "logger", "level", "history")}


def _read_parts(entry: Entry, parts: list[Any]) -> None:
    """Media are named after the text, which already holds the text parts. Others stay a field."""
    lines = [entry.text] if entry.text else []
    for part in parts:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind == "media":
            lines.append(describe(part))
        elif kind != "text":
            entry.fields.setdefault("parts", []).append(part)
    entry.text = "\n".join(lines)


def _repeats(text: str, said: str | None) -> bool:
    """Whether a turn's *text*, which may be cut short, is the message that began with *said*."""
    if said is None or not text.endswith("..."):
        return said == text[:_SAID_CHARS]
    return said.startswith(text.removesuffix("...")[:_SAID_CHARS])


def _are_calls(value: object) -> bool:
    return isinstance(value, list) and all(
        isinstance(call, dict) and isinstance(call.get("name"), str) for call in value
    )


def _pop_text(fields: dict[str, Any], key: str) -> str | None:
    """A value of another type stays among the fields, where it is still shown."""
    return fields.pop(key) if isinstance(fields.get(key), str) else None


def _pop_number(fields: dict[str, Any], key: str) -> float | None:
    value = fields.get(key)
    return fields.pop(key) if type(value) in (int, float) and 0 <= fields[key] < 1e15 else None


def is_unordered(previous: Event | None, event: Event) -> bool:
    """Whether two agents' records have the same whole second, and no fraction to order them."""
    at = event["timestamp"]
    if previous is None or at is None or at.microsecond:
        return False
    return bool(at == previous["timestamp"] and event["agent"] != previous["agent"])


def json_in(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array that *text* is, if it is one."""
    try:
        return load_fields(text.strip()) if text.lstrip().startswith(("{", "[")) else None
    except ValueError:
        return None


def episode_id(event: Event, key: str = "episode_id") -> str | None:
    value = event.get(key)
    return value if isinstance(value, str) else None


@lru_cache(maxsize=64)
def severity(level: str | None) -> str:
    """`error`, `warning` or `info`: how much a record of this level should stand out."""
    rank = level_number(level)
    return next((name for name in ("error", "warning") if rank >= LEVEL_NUMBERS[name]), "info")


def duration_text(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{round(seconds * 1000, 2):.3g} ms"
    if seconds < 59.95:
        return f"{seconds:.3g} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
