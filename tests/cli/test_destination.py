import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from .running import ALICE, record, run


@pytest.mark.parametrize(
    ("flags", "start"),
    [
        ("-o out.CSV", "timestamp,"),
        ("-o out.ndjson", "{"),
        ("--format jsonl -o out.csv", "{"),
    ],
)
def test_the_file_is_private_and_its_name_tells_the_format(cli, flags, start):
    output = Path(flags.split()[-1])
    output.write_text("old")
    output.chmod(0o644)
    handler = signal.getsignal(signal.SIGTERM)
    assert cli("export", "records", *flags.split()) == (0, "", "")
    assert output.read_text().startswith(start)
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    assert sorted(os.listdir()) == [output.name, "records"]
    assert signal.getsignal(signal.SIGTERM) == handler


def test_main_can_export_from_a_thread(cli):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(cli, "export", "records", "-o", "out.jsonl").result().status == 0


def test_a_link_is_written_through(cli):
    os.symlink("real.jsonl", "latest.jsonl")
    assert cli("export", "records", "-o", "latest.jsonl").status == 0
    assert Path("latest.jsonl").is_symlink()
    assert Path("real.jsonl").read_text().count("\n") == 4


def test_a_pipe_is_written_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        run("export", "records", "--format", "jsonl", "-o", "pipe", check=True)
        assert pipe.read().count(b"\n") == 4
    assert Path("pipe").is_fifo()


def test_dev_stdout_appends_as_standard_output_does():
    Path("all.jsonl").write_text("before\n")
    with open("all.jsonl", "a") as file:
        run("export", "records", "--format", "jsonl", "-o", "/dev/stdout", stdout=file, check=True)
    assert Path("all.jsonl").read_text().startswith("before\n{")


@pytest.mark.parametrize(
    "output", ["records/Alice.log", "records/../records/Alice.log", "soft", "hard"]
)
@pytest.mark.parametrize("source", ["records", "records/*.log", "soft"])
def test_an_input_is_never_the_output(cli, source, output):
    os.symlink("records/Alice.log", "soft")
    os.link("records/Alice.log", "hard")
    os.symlink("gone", "records/Aaa.log")
    status, _, err = cli("export", source, "--format", "csv", "-o", output)
    assert status == 2
    assert err.startswith(f"agentrecords: {output} is also an input")
    assert Path("records/Alice.log").read_text() == ALICE


def test_nor_is_the_file_behind_standard_input():
    with open("records/Alice.log") as file:
        done = run("export", "-", "--format", "csv", "-o", "records/Alice.log", stdin=file)
    assert (done.returncode, b"is also an input" in done.stderr) == (2, True)
    assert Path("records/Alice.log").read_text() == ALICE


@pytest.mark.parametrize("line", ["export", "show -f"])
def test_nor_is_the_file_behind_standard_output(line):
    with open("records/Alice.log", "a") as file:
        done = run(*line.split(), "records", stdout=file)
    assert (done.returncode, b"standard output is also an input" in done.stderr) == (2, True)
    assert Path("records/Alice.log").read_text() == ALICE


def test_a_read_only_file_stays(cli, monkeypatch):
    Path("out.csv").write_text("good")
    Path("out.csv").chmod(0o444)
    if os.geteuid() == 0:  # root may write anything
        monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert cli("export", "records", "-o", "out.csv").err.endswith("out.csv: Permission denied\n")
    assert Path("out.csv").read_text() == "good"


def export_past_a_size_limit(*flags, **options):
    resource = pytest.importorskip("resource")
    return run(
        *("export", "-", *flags),
        input=record("x" * 2**21).encode(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)),
        **options,
    )


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_failed_write_leaves_the_old_file(output):
    Path(output).write_text("good")
    done = export_past_a_size_limit("-o", output)
    assert (done.returncode, done.stderr) == (2, b"agentrecords: File too large\n")
    assert sorted(os.listdir()) == [output, "records"]
    assert Path(output).read_text() == "good"


def test_a_failed_read_leaves_no_file(cli):
    Path("notes.txt").write_text("shopping list\n")
    assert cli("export", "records", "notes.txt", "-o", "out.jsonl").status == 2
    assert sorted(os.listdir()) == ["notes.txt", "records"]


def test_a_short_write_to_unbuffered_output_is_not_taken_for_success():
    with open("out.jsonl", "w") as file:
        done = export_past_a_size_limit(stdout=file, env=os.environ | {"PYTHONUNBUFFERED": "1"})
    assert (done.returncode, done.stderr) == (2, b"agentrecords: File too large\n")
