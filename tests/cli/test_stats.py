import json
from pathlib import Path

import pytest

from .running import record


def test_the_table(cli):
    assert cli("stats", "records") == (
        0,
        "agent  records  errors  conversations  first                last                  span\n"
        "Alice        3       1              2  2026-10-21 18:00:00  2026-10-21 19:30:04  1h30m\n"
        "Bob          1       0              1  2026-10-21 18:00:01  2026-10-21 18:00:01     0s\n",
        "",
    )


def test_json_counts_critical_as_an_error_and_takes_times_in_any_order(cli):
    Path("records/old.log").write_text(
        record("", {"level": "critical"}, time="2026-10-21 17:00:00")
    )
    assert json.loads(cli("stats", "records", "--json", "--agent", "Alice").out) == [
        {
            "agent": "Alice",
            "records": 4,
            "errors": 2,
            "conversations": 2,
            "first": "2026-10-21T17:00:00+00:00",
            "last": "2026-10-21T19:30:04+00:00",
            "span_seconds": 9004,
        }
    ]


def test_no_match_is_an_empty_list(cli):
    assert cli("stats", "records", "--json", "--agent", "Zed") == (0, "[]\n", "")


@pytest.mark.parametrize(
    ("first", "last", "span"),
    [
        ("2026-03-29 00:00:00", "2026-03-29 00:00:59", "59s"),
        ("2026-03-29 00:00:00", "2026-03-29 00:01:05", "1m05s"),
        ("2026-03-29 01:00:00", "2026-03-29 04:00:00", "2h00m"),  # the clocks went forward
        ("2026-04-01 00:00:00", "2026-04-03 05:59:00", "2d05h"),
        ("0001-01-01 00:00:00", "0001-01-01 00:00:01", "1s"),
    ],
)
def test_spans(cli, first, last, span):
    Path("a.log").write_text(record(time=first) + record(time=last))
    assert cli("stats", "a.log", "--tz", "Europe/Paris").out.split()[-1] == span


def test_an_agent_with_no_possible_time(cli):
    Path("a.log").write_text(record(time="2026-02-30 18:00:00"))
    assert cli("stats", "a.log").out.split()[-7:] == ["Alice", "1", "0", "1", "-", "-", "-"]
    [agent] = json.loads(cli("stats", "a.log", "--json").out)
    assert agent["first"] is agent["last"] is agent["span_seconds"] is None


def test_names_line_up_by_their_width_and_a_long_one_is_whole(cli):
    names = ["Zoe\u0308", "x" * 60, "李雷"]
    Path("a.log").write_bytes("".join(record(agent=name) for name in names).encode())
    rows = cli("stats", "a.log").out.splitlines()[1:]
    assert [row.partition(" " * 8 + "1 ")[0] for row in rows] == [
        names[0] + " " * 37,
        names[1],
        names[2] + " " * 36,
    ]
