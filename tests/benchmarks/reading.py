"""Reading records to dicts and to a frame, against the same events as JSON Lines."""

import json

import pandas
import polars

import structlog_agentrecords as ar

from .corpus import generate
from .timing import best_in_turns, check, report, timed, without_orjson

COUNT = 500_000
CONVERSATION = "conv-7"


def count(events):
    total = 0
    for _ in events:
        total += 1
    return total


def contender(work, expected=COUNT):
    def run():
        seconds, found = timed(work)
        check("reading", found if isinstance(found, int) else len(found), expected)
        return seconds

    return run


def race(work, ours, peers, expected=COUNT):
    ours = contender(ours, expected)
    contenders = {"fast": ours, "plain": without_orjson(ours)}
    contenders |= {name: contender(peer) for name, (peer, _) in peers.items()}
    targets = {name: target for name, (_, target) in peers.items()}
    report(work, best_in_turns(contenders), COUNT, targets)


def main(folder):
    one, ten, lines = folder / "one", folder / "ten", folder / "events.ndjson"
    files, of_conversation = ar.AgentFiles(one), 0
    with open(lines, "w") as file:
        for event in generate(COUNT):
            files(None, "info", event)
            print(json.dumps(event, default=lambda time: time.isoformat()), file=file)
            of_conversation += event["conversation"] == CONVERSATION
    files = ar.AgentFiles(ten)
    for event in generate(COUNT, agents=10):
        files(None, "info", event)
    check("read", sum(map(dict.__eq__, ar.read(one), generate(COUNT))), COUNT)

    def load_lines():
        with open(lines) as file:
            return count(map(json.loads, file))

    def read_all():
        return count(ar.read(one))

    race("read to dicts", read_all, {"json.loads": (load_lines, 1.2)})
    race("read, ten files merged", lambda: count(ar.read(ten)), {"json.loads": (load_lines, None)})
    race(
        "read one conversation of 1,000",
        lambda: count(ar.read(one, conversation=CONVERSATION)),
        {"our full read": (read_all, 5)},
        of_conversation,
    )
    race(
        "to_polars",
        lambda: ar.to_polars(one),
        {
            "pandas.read_json": (lambda: pandas.read_json(lines, lines=True), 4),
            "limit: polars.read_ndjson": (lambda: polars.read_ndjson(lines), None),
        },
    )
