"""Seeded events: ten-word messages, a tenth of three lines, a third with fields."""

import random
from datetime import UTC, datetime, timedelta

WORDS = "the guest asked for a quiet room near harbour tool returned three offers booking".split()  # noqa: SIM905
CONVERSATIONS = 1000
RECORDS_A_SECOND = 10


def generate(count, agents=1):
    chance = random.Random(1)
    start = datetime(2026, 6, 1, tzinfo=UTC)
    for number in range(count):
        words = chance.choices(WORDS, k=10)
        is_long = chance.random() < 0.1
        lines = [words[:4], words[4:7], words[7:]] if is_long else [words]
        agent = f"Agent{chance.randrange(agents)}"
        event = {
            "timestamp": start + timedelta(seconds=number // RECORDS_A_SECOND),
            "level": chance.choice(["debug", "info", "info", "warning"]),
            "episode_state": chance.choice(["running", "waiting"]),
            "conversation": f"conv-{chance.randrange(CONVERSATIONS)}",
            "agent": agent,
            "logger": agent,
            "event": "\n".join(map(" ".join, lines)),
        }
        if chance.random() < 1 / 3:
            event |= {"tool": chance.choice(WORDS), "ms": chance.randrange(1000)}
        yield event
