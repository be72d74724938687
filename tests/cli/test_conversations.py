import json
from pathlib import Path

import pytest


def message(second, conversation, agent, text, **fields):
    first = f"2026-10-21 18:00:{second:02} [running] [{conversation}] {agent} {text}"
    return f"{first}\n\t{json.dumps({'role': 'user', **fields})}\n"


@pytest.fixture(autouse=True)
def _chats():
    Path("chats.history").write_text(
        message(1, "a", "Alice", "A room?")
        + "".join(message(2, "b", agent, "Hi \x1b[2J", input_tokens=5) for agent in "PQRS")
        + message(3, "c", "Alice", "Refund", output_tokens=9)
        + message(9, "a", "Bob", "For two.")
    )


def test_the_table(cli):
    assert cli("conversations", "chats.history").out.splitlines() == [
        "conversation  started              agents       messages  tool_calls  errors  tokens"
        "  outcome  title",
        "a             2026-10-21 18:00:01  Alice, Bob          2           0       0       0"
        "  -        A room?",
        "b             2026-10-21 18:00:02  P, Q, R, +1         4           0       0      20"
        r"  -        Hi \x1b[2J",
        "c             2026-10-21 18:00:03  Alice               1           0       0       9"
        "  -        Refund",
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "abc"),
        ("-r -n 2", "cb"),
        ("--sort tokens", "bca"),
        ("--sort output_tokens --limit 1", "c"),
        ("--sort duration", "abc"),
        ("--sort ended", "acb"),
        ("--sort messages --reverse", "cab"),
        ("--agent Alice", "ac"),
    ],
)
def test_it_sorts_limits_and_filters(cli, flags, expected):
    rows = json.loads(cli("conversations", "chats.history", "--json", *flags.split()).out)
    assert "".join(row["conversation"] for row in rows) == expected


def test_a_search_leaves_the_figures_whole(cli):
    [row] = json.loads(cli("conversations", "chats.history", "--json", "--grep", "TWO").out)
    assert (row["messages"], row["started"]) == (2, "2026-10-21T18:00:01+00:00")


def test_no_match_is_said(cli):
    said = "agentrecords: no conversation matched\n"
    assert cli("conversations", "chats.history", "--grep", "zebra") == (0, "", said)
