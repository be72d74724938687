"""Real logback, given our patterns, writes our bytes, and we read its files."""

import os
import random
import subprocess
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import structlog_agentrecords as ar

from ..strategies import FRAGMENTS

CLASSPATH = os.environ.get("LOGBACK_CLASSPATH")
pytestmark = pytest.mark.skipif(not CLASSPATH, reason="needs logback: run `nox -s interop`")

ZONE = "Europe/Paris"
AGENTS = ["Alice", "Hotel Agent 2", "Çağla", "A(1)50%\\n", "gpt-4.1", "INFO", "{x}'$1 ${y}", "a)"]
LEVELS = {"trace": "TRACE", "debug": "DEBUG", "info": "INFO", "warning": "WARN", "error": "ERROR"}


def generate(count):
    """Events that need no escape and no fields line."""
    chance = random.Random(20261021)
    for number in range(count):
        agent = chance.choice(AGENTS)
        message = "".join(chance.choices([*FRAGMENTS, "$0", "{}", "%n"], k=chance.randrange(6)))
        event = {
            "timestamp": datetime(2026, 1, 1, tzinfo=UTC)
            + timedelta(hours=3 * number, seconds=number),
            "episode_state": chance.choice([None, "running", "waiting for tool", "é%"]),
            "conversation": chance.choice([None, "conv-1", "007", "", "tg:12/34 [a %5D"]),
            "agent": agent,
            "event": message.rstrip("\r"),
        }
        # Logback would shorten a logger that is named after an agent with a dot.
        if "." in agent or chance.random() < 0.4:
            yield {**event, "history": True}
        else:
            yield {**event, "level": chance.choice(list(LEVELS)), "logger": agent}


def write_with_logback(events, folder, errors):
    """Log each event to a file of its agent's number. Gives the traces that Java made."""
    rows = []
    for event, error in zip(events, errors, strict=True):
        is_history = "history" in event
        cells = [
            java_file(folder, event),
            ar.history_pattern(event["agent"]) if is_history else ar.LOG_PATTERN,
            int(event["timestamp"].timestamp()) * 1000 + 999,
            LEVELS[event.get("level", "info")],
            event["episode_state"],
            event["conversation"],
            "com.example." + event["agent"],
            event["event"],
            error,
        ]
        rows.append(
            ",".join("-" if c is None else b64encode(str(c).encode()).decode() for c in cells)
        )
    table = folder / "events.csv"
    table.write_text("\n".join(rows))
    command = [
        "java",
        f"-Duser.timezone={ZONE}",
        "-cp",
        CLASSPATH,
        Path(__file__).with_name("Host.java"),
    ]
    keys = [ar.EPISODE_STATE_MDC_KEY, ar.CONVERSATION_MDC_KEY]
    out = subprocess.run([*command, table, *keys], check=True, stdout=subprocess.PIPE).stdout
    return [b64decode(line).decode().removesuffix("\n") for line in out.split()]


def java_file(folder, event):
    extension = ar.HISTORY_EXTENSION if "history" in event else ar.LOG_EXTENSION
    return folder / f"{AGENTS.index(event['agent'])}{extension}"


def test_logback_and_we_write_the_same_bytes_and_we_read_its_files(tmp_path):
    events = list(generate(2000))
    errors = ["no rooms\nleft" if number % 10 == 0 else None for number in range(len(events))]
    traces = write_with_logback(events, tmp_path, errors)
    for event, trace in zip(events[::10], traces, strict=True):
        assert "Caused by: java.io.IOException" in trace
        event["exception"] = trace

    by_file = {}
    for event in events:
        by_file.setdefault(java_file(tmp_path, event), []).append(event)
    assert len(by_file) == 2 * len(AGENTS) - 1
    for theirs, written in by_file.items():
        folder = tmp_path / "ours" / theirs.name
        files = ar.AgentFiles(folder, tz=ZONE)
        for event in written:
            files(None, "info", event)
        [ours] = folder.iterdir()
        assert ours.read_bytes() == theirs.read_bytes()
        read = ar.read(theirs, tz=ZONE, agent_name=written[0]["agent"], on_problem="raise")
        assert list(read) == written
