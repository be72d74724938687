"""An event taken apart for showing, with every control character spelt out."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import NamedTuple

from ..format.grammar import LEVEL_NUMBERS
from ..format.levels import level_number
from ..format.records import Event
from ..format.times import line_time
from ..format.values import to_text
from ..format.visible import visible_line, visible_text

NO_TIME = "????-??-?? ??:??:??"

_SHOWN_KEYS = frozenset({"timestamp", "level", "agent", "conversation", "episode_state", "event"})
_TURN_TEXTS = {"last_user_message": "user", "last_assistant_message": "assistant"}
_TURN_KEYS = _SHOWN_KEYS | {"agent_id", "turn_number", *_TURN_TEXTS}
_json_of = json.JSONEncoder(ensure_ascii=False, default=to_text).encode


class RecordView(NamedTuple):
    time: str
    level: str
    """A level's name, or `history` or `turn`."""
    agent: str
    conversation: str | None
    state: str | None
    message: str
    speeches: list[tuple[str, str]]
    """A turn's two roles, and what each said."""
    fields: list[tuple[str, str]]
    """Keys, and their values as text."""
    trace: str | None


def json_line(value: object) -> str:
    return visible_line(_json_of(value))


def severity_of(level: str | None) -> str:
    """`error`, `warning` or `info`: how much a record of this level should stand out."""
    rank = level_number(level)
    return next((name for name in ("error", "warning") if rank >= LEVEL_NUMBERS[name]), "info")


def is_turn(event: Event) -> bool:
    """Whether *event* comes from a turn log, and is not a record that only says "turn"."""
    return (
        event["event"] == "turn"
        and "agent_id" in event
        and "logger" not in event
        and event.get("history") is not True
    )


def view_of(event: Event, field_text: Callable[[object], str] = json_line) -> RecordView:
    """*event* is one that `read` gave."""
    message, trace, at = event["event"], event.get("exception"), event["timestamp"]
    shown, speeches = _SHOWN_KEYS, []
    if event.get("history") is True:
        level = "history"
    elif is_turn(event):
        level, shown = "turn", _TURN_KEYS
        message = f"turn {event.get('turn_number', '?')}"
        speeches = [
            (role, visible_text(to_text(event.get(key, "")))) for key, role in _TURN_TEXTS.items()
        ]
    else:
        level = event.get("level", "info")
    conversation, state = event["conversation"], event["episode_state"]
    return RecordView(
        NO_TIME if at is None else line_time(at),
        visible_line(level),
        visible_line(event["agent"]),
        None if conversation is None else visible_line(conversation),
        None if state is None else visible_line(state),
        visible_text(message),
        speeches,
        [
            (visible_line(key), field_text(value))
            for key, value in event.items()
            if key not in shown and not _is_shown_elsewhere(key, value, event)
        ],
        visible_text(trace) if isinstance(trace, str) else None,
    )


def _is_shown_elsewhere(key: str, value: object, event: Event) -> bool:
    if key == "logger":
        return bool(value == event["agent"])
    if key == "exception":
        return isinstance(value, str)
    return key == "history" and value is True
