"""Coverage-guided fuzzing of the parser: `nox -s fuzz`. Arguments go to libFuzzer.

Each finding becomes a case in `data/reading.jsonl` or a test beside the code that it concerns.
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["structlog_agentrecords"]):
    from structlog_agentrecords import read

    from .format.test_parser import TURN
    from .format.test_splitter import outcome
    from .strategies import FRAGMENTS, LINES

FILTERS = [
    {"conversation": "conv-1"},
    {"text": "BOB"},
    {"where": {"tool": "search"}},
    {"level": "error"},
    {"since": "2026-10-21 18:00:02Z"},
    {"until": "2026-10-21 18:00:00Z"},
]


def check(data):
    """Only our errors, and one result whatever the chunks, and whatever a filter skips."""
    options = {"locate": True, "max_record_bytes": 300}
    whole = outcome([data], **options)
    size = len(data) % 13 + 1
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    assert repr(outcome(chunks, **options)) == repr(whole)
    wanted = FILTERS[len(data) % len(FILTERS)]
    found = events_in(outcome([data], **wanted, **options))
    assert repr(found) == repr(list(read(events_in(whole), **wanted, locate=True)))


def events_in(seen):
    return [one for one in seen if isinstance(one, dict)]


def main():
    folder = Path(tempfile.mkdtemp())
    corpus, words = folder / "corpus", folder / "words"
    corpus.mkdir()
    seeds = [f"{TURN}}}\n"]
    for path in (Path(__file__).parent / "data").glob("*.jsonl"):
        seeds += [json.loads(line)["text"] for line in path.read_bytes().splitlines()]
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed.encode())
    spelt = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in FRAGMENTS + LINES)
    words.write_text("".join(f'"{word}"\n' for word in spelt if 0 < len(word) <= 4 * 64))
    atheris.Setup(
        [sys.argv[0], f"-dict={words}", "-max_len=800", *sys.argv[1:], str(corpus)], check
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
