"""A fleet's usual day, as seeded events.

Forty agents with exact times, a new conversation every 50 records, and four bound context keys.
35% are lines of 8 words, 25% tool calls, 20% assistant messages of 1 to 6 lines of 25 words,
18% model calls, and 2% errors with a 14-line trace. Some words are not ASCII.
"""

import random
from datetime import UTC, datetime, timedelta

import structlog_agentrecords as ar

AGENTS = 40
RECORDS_A_CONVERSATION = 50
START = datetime(2026, 6, 1, tzinfo=UTC)
CONTEXT_KEYS = ("request_id", "user_id", "tenant", "release")
RARE_WORD = "zeppelin"
WORDS = (  # noqa: SIM905
    "the guest asked for a quiet room near the harbour and we found three offers with breakfast "
    "included so I will check whether it is still free on Friday, then confirm your booking. "
    "Prices start at 120 per night but cancellation closes 2 days before arrival; please tell me "
    "which one you prefer or if another date works better café Zürich 東京"
).split()
TOOLS = ("search", "book", "lookup_guest", "send_mail", "get_rates")
TRACE = "\n".join(
    [
        "Traceback (most recent call last):",
        *(
            f'  File "/srv/fleet/tools/step_{n}.py", line {17 * n}, in call\n'
            f"    return await step_{n + 1}(request, timeout=timeout)"
            for n in range(1, 7)
        ),
        "TimeoutError: the supplier did not answer",
    ]
)


def generate(count, agents=AGENTS):
    """Whole events, in order of time. One in 10,000 has `RARE_WORD`."""
    chance = random.Random(1)
    moment = START
    for number in range(count):
        if number % RECORDS_A_CONVERSATION == 0:
            context = _context(chance, number // RECORDS_A_CONVERSATION)
        moment += timedelta(microseconds=chance.randrange(1, 200_000))
        event = {
            "timestamp": moment,
            "agent": f"Agent{chance.randrange(agents)}",
            **context,
            **_call(chance),
        }
        if number % 10_000 == 5_000:
            event["event"] += f" {RARE_WORD}"
        yield event


def write(folder, count, agents=AGENTS):
    files = ar.AgentFiles(folder, exact_time=True, tz=UTC)
    for event in generate(count, agents):
        files(None, "info", event)
    files.close()


def _context(chance, number):
    return {
        "conversation": f"conv-{number}",
        "episode_state": "running",
        "request_id": f"{chance.getrandbits(64):016x}",
        "user_id": chance.randrange(100_000),
        "tenant": chance.choice(["acme", "globex", "initech"]),
        "release": "2026.6.1",
    }


def _call(chance):
    def words(count):
        return " ".join(chance.choices(WORDS, k=count))

    draw = chance.random()
    if draw < 0.35:
        return {"level": "info", "event": words(8)}
    if draw < 0.60:
        filters = {"nights": chance.randrange(1, 9), "tags": chance.choices(WORDS, k=2)}
        return {
            "level": "info",
            "event": "tool called",
            "tool": chance.choice(TOOLS),
            "duration_ms": round(chance.uniform(1, 900), 2),
            "args": {"query": words(3), "filters": filters},
        }
    if draw < 0.80:
        text = "\n".join(words(25) for _ in range(chance.randint(1, 6)))
        return {"history": True, "event": text, "role": "assistant"}
    if draw < 0.98:
        return {
            "level": "info",
            "event": "model called",
            "model": "model-large",
            "input_tokens": chance.randrange(200, 9000),
            "output_tokens": chance.randrange(10, 900),
            "duration_ms": round(chance.uniform(200, 9000), 2),
        }
    return {"level": "error", "event": "tool failed", "exception": TRACE}
