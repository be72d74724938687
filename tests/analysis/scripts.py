"""Short ways to write the records that a transcript, a table of states or a timeline shows."""

import io
from datetime import UTC, datetime, timedelta

from hypothesis import strategies as st

import structlog_agentrecords as ar

START = datetime(2026, 10, 21, 18, tzinfo=UTC)

_PIECES = ["\n", "\r", "\t", "\x1b[2J", "\x9b", "\u202e", "\ud800", "] [", '"', "<b>", "&lt;", " "]
awkward_text = st.lists(st.sampled_from(_PIECES) | st.text(max_size=3), max_size=6).map("".join)

TURN = (
    '{"timestamp": "2026-10-21T18:00:00Z", "agent_id": "Alice", "turn_number": 2,'
    ' "message_count": 4, "last_user_message": "Free?\\nToday", "last_assistant_message": "Yes",'
    ' "conversation": "c", "episode_state": "waiting"}\n'
)


def record(second=0, state="running", **keys):
    """One record as it is in a file, by Alice in conversation `c` unless *keys* differ."""
    event = {"agent": "Alice", "conversation": "c", "episode_state": state, "event": "hi", **keys}
    event["timestamp"] = START + timedelta(seconds=second)
    renderer = ar.HistoryRenderer if keys.get("history") is True else ar.LogRenderer
    return renderer(tz=UTC, exact_time=second % 1 != 0)(None, "info", event) + "\n"


def file_of(*records):
    return io.BytesIO("".join(records).encode())
