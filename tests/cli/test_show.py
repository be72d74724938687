import os
import re
import signal
from pathlib import Path

import pytest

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
        ([], {}, True),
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


def test_following_ends_when_its_reader_leaves_though_no_record_comes():
    with started("show", "--follow", "records") as process:
        read_until(process.stdout, b"KeyError")
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_following_standard_input_shows_its_last_record_while_it_is_open():
    with started("show", "-f", "-") as process:
        process.stdin.write(ALICE.encode())
        read_until(process.stdout, b"KeyError")
        process.stdin.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")
