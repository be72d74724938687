"""A program written against 0.1.0. `tests/data/0.1.0` holds the files that it wrote there."""

import logging
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import count
from pathlib import Path

import structlog

import structlog_agentrecords as ar

TRACE = 'Traceback (most recent call last):\n  File "tools.py", line 3, in search\nKeyError: 7'
FORGERY = "2026-10-21 18:00:00 [running] [conv-2] Bob paid."
MESSAGES = [
    {"role": "user", "content": "Is room 12 free? " * 20},
    {"role": "assistant", "content": [{"type": "text", "text": "Oui, jusqu’à midi."}]},
]


@dataclass
class Room:
    number: int
    free: date


def events():
    """Events that have their own times, so that their bytes are always the same."""
    ticks = count()
    for keys in [
        {"event": "plain"},
        {"event": "fields", "tool": "search", "ms": 1.5, "args": {"city": "Zürich", "n": [1]}},
        {"event": "values", "room": Room(12, date(2026, 1, 2)), "tags": {2, 1}, "x": float("nan")},
        {"event": f"two\nlines\n{FORGERY}"},
        {"event": "ends in\r"},
        {"event": ""},
        {"event": "said", "history": True, "mood": "calm"},
        {"event": "named", "logger": "app.tools.search", "level": "warning"},
        {"event": "fatal", "level": "critical"},
        {"event": "odd level", "level": "notice"},
        {"event": "failed", "level": "error", "exception": TRACE},
        {"event": "forged", "level": "error", "exception": f"{TRACE}\n{FORGERY}"},
        {"event": "odd ids", "conversation": "a] b\n", "episode_state": "x]"},
        {"event": "spaces", "agent": "Front Desk"},
        {"event": "unsafe name", "agent": "../a:b"},
        {"event": "nobody", "agent": None, "conversation": None, "episode_state": None},
    ]:
        moment = datetime(2026, 10, 21, 18, tzinfo=UTC) + timedelta(seconds=1.25 * next(ticks))
        scope = {"agent": "Alice", "conversation": "conv-1", "episode_state": "running"}
        yield {"timestamp": moment, **scope, **keys}


def write_processors(folder):
    options = {"default": {}, "exact": {"exact_time": True}, "bare": {"fields": False}}
    for name, chosen in {**options, "rotated": {"max_bytes": 400}}.items():
        files = ar.AgentFiles(folder / name, tz=UTC, **chosen)
        for event in events():
            files(None, "info", event)
        files.close()
    for name, renderer in {"all.log": ar.LogRenderer, "all.history": ar.HistoryRenderer}.items():
        text = "".join(renderer(tz=UTC)(None, "info", event) + "\n" for event in events())
        (folder / "rendered").mkdir(exist_ok=True)
        (folder / "rendered" / name).write_bytes(text.encode())


def write_configured(folder):
    files = ar.configure(folder / "configured", console=False, tz=UTC, redact=True)
    log = structlog.get_logger()
    log.info("outside")
    with ar.scope(agent="Alice", conversation="conv-1"), ar.episode(1) as episode:
        structlog.contextvars.bind_contextvars(user="u-1")
        log.debug("dropped")
        log.debug("kept", history=True)
        log.info("found %d rooms", 3, tool="search", api_key="abc123")
        structlog.get_logger("app.db").warning("slow", mail="guest@example.com")
        logging.getLogger("httpx").info("GET %s", "/rooms", extra={"status": 200})
        episode.state = "waiting"
        log.info("turn", turn=True, messages=MESSAGES)
    try:
        with ar.episode("pay", agent="Bob"):
            raise TimeoutError("no answer")
    except TimeoutError:
        log.error("gave up", exception=TRACE)
    files.close()


if __name__ == "__main__":
    write_processors(Path(sys.argv[1]))
    write_configured(Path(sys.argv[1]))
