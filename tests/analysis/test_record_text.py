import re

import pytest
from hypothesis import given

import structlog_agentrecords as ar
from structlog_agentrecords.analysis.text import record_text

from .scripts import TURN, awkward_text, record

COLOR = re.compile(r"\x1b\[[0-9;]+m")


def to_text(written, **options):
    (event,) = ar.parse(written, tz="UTC", on_problem=lambda problem: None)
    return record_text(event, **options)


def test_each_part_of_a_record_has_its_mark():
    written = record(level="error", event="a\nb", logger="app.db", n=1, exception="x\ny")
    assert to_text(written).split("\n") == [
        "2026-10-21 18:00:00 error    Alice [c] [running] a",
        "    | b",
        '    + logger="db" n=1',
        "    ! x",
        "    ! y",
    ]


def test_a_turn_shows_its_two_texts():
    assert to_text(TURN).split("\n") == [
        "2026-10-21 18:00:00 turn     Alice [c] [waiting] turn 2",
        "    > user: Free?",
        "    | Today",
        "    > assistant: Yes",
        "    + message_count=4",
    ]


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        ({"history": True, "conversation": None, "state": None}, "history  Alice [-] [-] hi"),
        ({"agent": "Bob [x] [y]"}, 'info     "Bob [x] [y]" [c] [running] hi'),
        ({"conversation": "x] [y"}, 'info     Alice ["x] [y"] [running] hi'),
        ({"a=1 b": 2}, '+ "a=1 b"=2'),
        ({"event": "turn", "agent_id": 1}, "info     Alice [c] [running] turn\n    + agent_id=1"),
        ({"exception": [{"type": "E"}]}, '+ exception=[{"type": "E"}]'),
        ({"history": "long"}, '+ history="long"'),
    ],
)
def test_nothing_passes_for_another_part(keys, shown):
    assert to_text(record(**keys)).endswith(shown)


def test_an_impossible_time_is_shown_as_unknown():
    assert to_text(record().replace("-10-", "-13-")).startswith("????-??-?? ??:??:?? info")


@given(awkward_text)
def test_no_text_steers_the_terminal_or_starts_a_record(text):
    keys = ["agent", "conversation", "state", "event", "exception", "level", f"key{text}"]
    written = record(**dict.fromkeys(keys, text))
    plain = to_text(written)
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e\ud800]", plain)
    assert all(re.match(r"    [|+!] ", line) for line in plain.split("\n")[1:])
    assert COLOR.sub("", to_text(written, color=True)) == plain


def test_colours_follow_the_name_and_the_level():
    assert "\x1b[1;38;5;133mAlice" in to_text(record(), color=True)
    assert "\x1b[1;38;5;133m" not in to_text(record(agent="Bob"), color=True)
    assert "\x1b[33mwarning" in to_text(record(level="warning"), color=True)
    assert "\x1b[1;31mcritical" in to_text(record(level="critical"), color=True)
