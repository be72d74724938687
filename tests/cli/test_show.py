import os
import re
import signal
from pathlib import Path

import pytest

from ..analysis import scripts
from .running import ALICE, read_until, record, run, started

SHOWN = """\
2026-10-21 18:00:00 info     Alice [conv-1] [running] searching
    + tool="search" ms=-12
2026-10-21 18:00:01 history  Bob [conv-1] [running] has started episode 1.
2026-10-21 18:00:02 warning  Alice [conv-2] [waiting] slow
    | very slow
2026-10-21 19:30:04 error    Alice [-] [running] failed
    ! Traceback (most recent call last):
    ! KeyError: 'room'
"""


def test_files_are_merged_by_time(cli):
    assert cli("show", "records") == (0, SHOWN, "")


def test_all_times_are_shown_in_one_zone(cli):
    turn = '{"timestamp": "2026-10-21T16:00:03Z", "agent_id": "Bob", "turn_number": 1}\n'
    Path("records/Bob.jsonl").write_text(turn)
    out = cli("show", "records", "--tz", "+02:00").out
    assert re.findall(r"\d\d:00:\d\d", out) == [f"18:00:0{second}" for second in range(4)]


@pytest.mark.parametrize(
    ("flags", "environment", "is_colored"),
    [
        ([], {"NO_COLOR": ""}, True),
        ([], {"NO_COLOR": "1"}, False),
        ([], {"TERM": "dumb"}, False),
        (["--color", "never"], {}, False),
    ],
)
def test_color_on_a_terminal(terminal, flags, environment, is_colored):
    run("show", "records", *flags, stdout=terminal.device, env=os.environ | environment, check=True)
    plain, colors = re.subn(r"\x1b\[[0-9;]*m", "", terminal.rest().decode())
    assert (plain, colors > 0) == (SHOWN, is_colored)


def test_color_can_be_forced_for_a_pager(cli, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[" in cli("show", "records", "--color", "always").out


def test_following_shows_new_records_and_files_until_ctrl_c(terminal):
    with started("show", "-f", "records", "--agent", "Alice", stdout=terminal.device) as process:
        read_until(terminal, b"KeyError")
        os.rename("records/Alice.log", "records/Alice.log.1")
        Path("records/Alice.log").write_text(record("other", agent="Bob") + record("rotated"))
        assert b"other" not in read_until(terminal, b"rotated")
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")


def test_following_standard_input_shows_its_last_record_while_it_is_open():
    with started("show", "-f", "-") as process:
        process.stdin.write(ALICE.encode())
        read_until(process.stdout, b"KeyError")
        process.stdin.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_colours_follow_the_agent_and_the_level(cli):
    out = cli("show", "records", "--color", "always").out
    agents = set(re.findall(r"\x1b\[1;38;5;(\d+)m(\w+)", out))
    assert len(agents) == len(dict(agents)) == 2
    assert "\x1b[33mwarning" in out
    assert "\x1b[1;31merror" in out


@pytest.mark.parametrize(("count", "first_line"), [("0", 8), ("2", 3), ("99", 0)])
def test_the_last_records(cli, count, first_line):
    expected = "".join(SHOWN.splitlines(keepends=True)[first_line:])
    assert cli("show", "records", "-n", count) == (0, expected, "")


def test_following_can_start_at_the_last_records_and_ends_when_its_reader_leaves():
    with started("show", "-f", "-n", "1", "records") as process:
        assert b"slow" not in read_until(process.stdout, b"KeyError")
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_long_values_are_cut_but_messages_are_not(cli):
    Path("long.log").write_text(scripts.record(event="m" * 5000, image="x" * 5000, after=1))
    out = cli("show", "long.log").out
    assert "m" * 5000 in out
    assert out.endswith("x [… 1,002 more characters] after=1\n")
    assert "x" * 5000 in cli("show", "long.log", "--full").out


def test_an_unknown_order_is_said_once(cli):
    records = [scripts.record(second, agent=agent) for second in (0, 1) for agent in "AB"]
    Path("ties.log").write_text("".join(records))
    _, out, err = cli("show", "ties.log")
    assert (out.count("\n"), err.count("\n"), err.count("unknown")) == (4, 1, 1)
