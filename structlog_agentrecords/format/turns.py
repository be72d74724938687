"""Reading a line of LibreFang's turn log."""

from __future__ import annotations

from .errors import excerpt
from .grammar import NO_CONVERSATION
from .json_load import load_fields
from .records import Event, Problems
from .times import TimeReader

TURN_LINE = r'[ \t]*+\{.*?"turn_number"'
EXPECTED_TURN = '{"timestamp": ..., "agent_id": ..., "turn_number": ..., ...}'
_TURN_START = '{"timestamp"'


def is_turn(event: Event) -> bool:
    """Whether *event* comes from a turn log, and is not a record that only says "turn"."""
    return event["event"] == "turn" and "logger" not in event and event.get("history") is not True


def is_torn_turn(line: str) -> bool:
    return _TURN_START.startswith(line[: len(_TURN_START)]) and not line.rstrip().endswith("}")


def parse_turn(line: str, times: TimeReader, problems: Problems) -> Event | None:
    """The event for one line, if it has one. What is wrong is added to *problems*."""
    if line.startswith("\0"):
        problems.append((0, "NUL bytes at the start of a line"))
    line = line.lstrip("\0\ufeff")
    if not line.strip():
        return None
    try:
        turn = load_fields(line)
    except ValueError as error:
        problems.append((0, f"torn or invalid JSON ({error}): {excerpt(line)}"))
        return None
    if not isinstance(turn, dict) or not _has_turn_keys(turn):
        problems.append((0, f"not a turn: {excerpt(line)}, expected {EXPECTED_TURN!r}"))
        return None
    # LibreFang's format demands whole seconds, so the exact time has a key of its own.
    written = turn.pop("exact_timestamp", turn.get("timestamp"))
    try:
        turn["timestamp"] = times.read(written)
    except (TypeError, ValueError):
        problems.append((0, f"impossible time: {excerpt(str(written))}"))
        turn["timestamp"] = None
    # LibreFang's own hook passes on whatever the id is.
    turn["agent"] = "unknown" if turn["agent_id"] is None else str(turn["agent_id"])
    for key in ("episode_state", "conversation"):
        turn[key] = None if turn.get(key) is None else str(turn[key])
    if turn["conversation"] == NO_CONVERSATION:
        turn["conversation"] = None
    turn["event"] = "turn"
    return turn


def _has_turn_keys(turn: Event) -> bool:
    """Keys that a log record has must not arrive here with other types."""
    return (
        "agent_id" in turn
        and isinstance(turn.get("level", ""), str)
        and isinstance(turn.get("logger", ""), str)
        and turn.get("history") is not True
    )
