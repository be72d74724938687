"""What every subcommand does about signals, pipes, locales and terminals."""

import gzip
import io
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import pytest

import structlog_agentrecords as ar
from structlog_agentrecords.cli import main

from .running import (
    ALICE,
    COMMAND,
    PATIENCE_SECONDS,
    command_without,
    has_output,
    read_until,
    record,
    run,
    started,
)

READERS = [
    "conversations",
    "show",
    "stats",
    "stats --json",
    "check",
    "export",
    "export --format csv",
]
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
STEERING = "\x1b]0;x\x07\r\x08\x7f\x9b\u202e"


def test_the_script_and_the_module_are_one_command():
    script = shutil.which("agentrecords", path=sysconfig.get_path("scripts"))
    for command in (COMMAND, [script]):
        done = run("--version", command=command)
        assert (done.returncode, done.stdout) == (0, f"agentrecords {ar.__version__}\n".encode())


def test_importing_the_module_runs_nothing():
    assert import_module("structlog_agentrecords.__main__").main is main


def test_main_works_with_streams_that_are_only_text(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(ALICE))
    with redirect_stdout(io.StringIO()) as out:
        assert main(["stats", "-", "-"]) == 0
    assert out.getvalue().splitlines()[1].split()[:2] == ["Alice", "3"]


@pytest.mark.parametrize("line", READERS)
def test_standard_input_reads_like_a_file_and_needs_no_extras(cli, line):
    bare = command_without("orjson", "polars", "pyarrow", "pandas", "tqdm")
    done = run(*line.split(), "-", input=gzip.compress(ALICE.encode()), command=bare)
    assert (done.returncode, done.stdout.decode(), done.stderr.decode()) == cli(
        *line.split(), "records/Alice.log"
    )


@pytest.mark.parametrize("line", [*READERS, "show --locate", "export --locate"])
def test_no_control_character_reaches_a_terminal(terminal, line):
    keys = ("agent", "conversation", "episode_state", "level", "exception", STEERING)
    text = record(STEERING, dict.fromkeys(keys, STEERING) | {"deep": [{STEERING: "\ud800"}]})
    name = os.fsdecode(f"{STEERING}\n".encode() + b"\xff.log")
    Path(name).write_bytes(f"{STEERING}\n{text}".encode())
    on_screen = {"stdout": terminal.device, "stderr": terminal.device}
    done = run(*line.split(), name, env=os.environ | {"NO_COLOR": "1"}, **on_screen)
    assert done.returncode == (line == "check")
    shown = terminal.rest().decode()
    assert r"\x1b]0;x\x07" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("show", rb"Zo\xeb [conv-1] [running] \u674e"),
        ("stats", rb"Zo\xeb        1"),
        ("export", '"event":"李"'.encode()),
        ("export --format csv", ",Zoë,李,".encode()),
    ],
)
def test_an_ascii_locale(line, expected):
    Path("Zoë.log").write_bytes(("é\n" + record("李", agent="Zoë")).encode())
    done = run(*line.split(), "Zoë.log", "--agent", "Zoë", env=os.environ | ASCII_LOCALE)
    assert done.returncode == 0
    assert expected in done.stdout
    assert rb"text before the first record: '\xe9'" in done.stderr


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(
    "line", ["show", "stats", "export --format csv", "export --format parquet"]
)
def test_a_closed_pipe_is_quiet(closed_pipe, line):
    if "parquet" in line:
        pytest.importorskip("polars")
        pytest.importorskip("pyarrow")
    Path("long.log").write_text("".join(record(n**9) for n in range(3000)))
    done = run(*line.split(), "long.log", stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (0, b"")


def test_check_still_fails_into_a_closed_pipe(closed_pipe):
    done = run("check", "-", input=b"junk\n", stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_closed_standard_error_does_not_stop_an_export(closed_pipe):
    done = run("export", "-", input=f"junk\n{ALICE}".encode(), stderr=closed_pipe)
    assert (done.returncode, done.stdout.count(b"\n")) == (0, 3)


@pytest.mark.parametrize(
    ("redirection", "status", "said"),
    [
        ("<&-", 2, b"agentrecords: standard input is closed\n"),
        (">&-", 2, b"agentrecords: standard output is closed\n"),
        (">/dev/full", 2, b"agentrecords: No space left on device\n"),
        ("2>&-", 0, b""),
    ],
)
def test_unusable_streams(redirection, status, said):
    if "full" in redirection and not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    shell = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND]
    text = ALICE if status else f"a problem to report\n{ALICE}"
    done = run("show", "-", command=shell, input=text.encode())
    assert (done.returncode, done.stderr) == (status, said)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_export_is_quiet_and_leaves_the_old_file(number, status):
    Path("out.jsonl").write_text("good")
    with started("export", "-", "-o", "out.jsonl") as process:
        process.stdin.write(f"junk\n{ALICE}".encode())
        read_until(process.stderr, b"\n")  # it is at work
        process.send_signal(number)
        assert (process.wait(PATIENCE_SECONDS), process.stderr.read()) == (status, b"")
    assert sorted(os.listdir()) == ["out.jsonl", "records"]
    assert Path("out.jsonl").read_text() == "good"


# Another thread takes the signal, which leaves it as pending as one that came just before a wait.
SIGNAL_ASIDE = """
import signal, sys, threading, time
from structlog_agentrecords.cli import main

def take_signal():
    open("cue").close()
    time.sleep(0.3)
    signal.pthread_kill(threading.get_ident(), int(sys.argv[1]))

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=take_signal).start()
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.parametrize(
    ("line", "number"),
    [("export - -o out.jsonl", signal.SIGTERM), ("stats -", signal.SIGINT)],
)
def test_a_signal_that_did_not_interrupt_the_wait_still_ends_it(line, number):
    os.mkfifo("cue")
    command = [sys.executable, "-c", SIGNAL_ASIDE, str(number.value)]
    with started(*line.split(), command=command) as process:
        process.stdin.write(f"junk\n{ALICE}".encode())
        read_until(process.stderr, b"\n")
        open("cue", "w").close()
        assert process.wait(PATIENCE_SECONDS) == 128 + number
    assert sorted(os.listdir()) == ["cue", "records"]


def test_main_leaves_signals_as_it_found_them(cli):
    watched = (signal.SIGTERM, signal.SIGURG)
    before = list(map(signal.getsignal, watched))
    assert cli("export", "records", "-o", "out.jsonl") == (0, "", "")
    assert list(map(signal.getsignal, watched)) == before
    assert signal.set_wakeup_fd(-1) == -1


def test_long_work_gets_a_bar_that_makes_room_and_goes_away(terminal):
    pytest.importorskip("tqdm")
    with started("stats", "-", stderr=terminal.device) as process:
        for _ in range(1000):
            process.stdin.write(record().encode())
            if has_output(terminal, 0.05):
                break
        assert read_until(terminal, b"B/s").startswith(b"\rReading: ")
        out, _ = process.communicate(f"2026-10\n{record()}".encode())
    assert b"Alice" in out
    shown = terminal.rest()
    assert re.search(rb" \r+<stdin>:\d+: torn", shown)
    assert shown.count(b"\n") == 1
    assert shown.endswith(b"\r")


EAGER = """
import os, structlog_agentrecords.cli.inputs as inputs
os.environ["TQDM_MININTERVAL"] = "0"
inputs.PROGRESS_DELAY = 1e-6
"""


@pytest.mark.parametrize(
    ("line", "output", "hidden", "has_bar"),
    [
        ("export -o out.csv", "terminal", (), True),
        ("export -o out.csv", "terminal", ("tqdm",), False),
        ("export", "terminal", (), False),
        ("show", "terminal", (), False),
        ("show", "pipe", (), False),
        ("show", "nowhere", (), True),
    ],
)
def test_the_bar_keeps_out_of_the_records(terminal, line, output, hidden, has_bar):
    pytest.importorskip("tqdm")
    *python, code = command_without(*hidden)
    stdout = {"terminal": terminal.device, "pipe": subprocess.PIPE, "nowhere": subprocess.DEVNULL}
    streams = {"stdout": stdout[output], "stderr": terminal.device}
    assert run(*line.split(), "records", command=[*python, EAGER + code], **streams).returncode == 0
    assert bool(re.search(rb"Reading: +\d+%", terminal.rest())) == has_bar


def test_no_bar_where_standard_error_is_no_terminal(cli, monkeypatch):
    monkeypatch.setattr("structlog_agentrecords.cli.inputs.PROGRESS_DELAY", 0)
    assert cli("stats", "records").err == ""


def test_following_can_wait_for_a_folder():
    with started("show", "-f", "--wait", "later", "--conversation", "conv-1") as process:
        assert b"no .log" in read_until(process.stderr, b"\n")
        Path("records").rename("later")
        assert b"searching" in read_until(process.stdout, b"searching")
