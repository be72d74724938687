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


def start(second, name="e", **keys):
    return record(second, event=f"has started episode {name}.", history=True, **keys)


def change(second, state, name="e", **keys):
    text = f"has changed state to {state} in episode {name}."
    return record(second, state, event=text, history=True, **keys)


def end(second, state="finished", name="e", **keys):
    verb = "paused" if state == "waiting" else state
    return record(second, state, event=f"has {verb} episode {name}.", history=True, **keys)


def message(second, role, text="", **keys):
    return record(second, event=text, history=True, role=role, **keys)


def call(id_, name, arguments="{}"):
    return {"id": id_, "name": name, "arguments": arguments}


ALICE = {"episode_id": "a"}
BOB = {"agent": "Bob", "episode_id": "b"}
USAGE = {"model": "large", "duration_ms": 1234, "input_tokens": 1200, "output_tokens": 30}
DELEGATION = [
    start(0, **ALICE),
    message(1, "user", "A room?", **ALICE),
    message(
        3, "assistant", "Let me ask.", tool_calls=[call("1", "ask", '{"n": 2}')], **USAGE, **ALICE
    ),
    start(4, "s", parent_episode_id="a", **BOB),
    message(5, "assistant", tool_calls=[call("1", "search", '{"in": ["Oslo"]}')], **BOB),
    message(7, "tool", "full", tool_call_id="1", error="KeyError: 7", **BOB),
    end(8, "failed", "s", error="LookupError: no room", **BOB),
    message(9, "tool", "no luck", tool_call_id="1", duration_ms=5500, **ALICE),
    message(10, "assistant", "Sorry.", **ALICE),
    end(11, **ALICE),
]
"""Alice calls a tool that runs Bob, whose own call has the same id as hers."""
