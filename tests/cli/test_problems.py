"""`check`, and how the other subcommands report what it would."""

import os
from pathlib import Path

import pytest

from .running import record, run

IMPOSSIBLE = record(time="2026-02-30 18:00:00")


def places(text):
    return [line.partition(": ")[0] for line in text.splitlines()]


def test_clean_and_empty_files_pass_in_silence(cli):
    Path("records/new.log").touch()
    assert cli("check", "records") == (0, "", "")


def test_check_lists_every_problem_and_goes_on_past_a_foreign_file(cli):
    Path("notes.txt").write_text("\nshopping list\n")
    Path("bad.log").write_text(IMPOSSIBLE * 25)
    os.symlink("gone", "records/link.log")
    status, out, err = cli("check", "notes.txt", "bad.log", "records")
    assert (status, err) == (1, "")
    lines = [f"bad.log:{line}" for line in range(1, 26)]
    assert places(out) == ["notes.txt:2", *lines, "records/link.log:1"]
    assert out.startswith("notes.txt:2: no records: the first line is 'shopping list'")


def test_check_sums_up_on_a_terminal(terminal):
    Path("bad.log").write_text(IMPOSSIBLE)
    done = run("check", "records", "bad.log", stdout=terminal.device)
    assert (done.returncode, done.stderr) == (1, b"1 problem in 3 files with 5 records\n")


@pytest.mark.parametrize("line", ["show", "stats", "export", "export --format csv"])
def test_elsewhere_problems_are_said_once_and_capped_per_file(cli, line):
    Path("many.log").write_text(IMPOSSIBLE * 25)
    Path("ten.log").write_text(IMPOSSIBLE * 10)
    status, out, err = cli(*line.split(), "many.log", "ten.log")
    assert (status, "Alice" in out) == (0, True)
    *said, rest = err.splitlines()
    expected = [f"{name}.log:{line}" for name in ("many", "ten") for line in range(1, 11)]
    assert sorted(places("\n".join(said))) == sorted(expected)
    assert rest == "many.log: 15 more problems; `agentrecords check` lists them all"


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (record("café").encode("cp1252"), "pass --encoding"),
        (record().encode("utf-16-le"), "pass --encoding"),
        (record("x" * 300).encode(), "--max-record-bytes (200)"),
        (b"x" * 300, "--max-record-bytes (200)"),
    ],
)
@pytest.mark.parametrize("command", ["check", "show"])
def test_advice_names_the_flag(cli, command, content, advice):
    Path("a.log").write_bytes(content)
    _, out, err = cli(command, "a.log", "--max-record-bytes", "200")
    assert (out if command == "check" else err).endswith(f"{advice}\n")


def test_a_files_own_words_are_quoted_as_they_are(cli):
    words = "max_record_bytes (1) pass encoding="
    Path("a.log").write_text(f"{words}\n{record()}")
    assert repr(words) in cli("check", "a.log").out


def test_a_folder_without_records_says_so(cli):
    os.mkdir("empty")
    said = "agentrecords: no .log, .history or .jsonl files in empty\n"
    assert cli("show", "empty") == (0, "", said)
