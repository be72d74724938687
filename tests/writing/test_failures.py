"""The log call never raises, failures are told, and writing resumes by itself."""

import errno
import os
import sys

import pytest

import structlog_agentrecords as ar

from ..processes import run
from .helpers import messages, write


@pytest.fixture
def blocked(tmp_path):
    """A file where the folder should be."""
    (tmp_path / "records").touch()
    return tmp_path / "records"


def test_a_cause_gets_one_line_and_writing_resumes(blocked, capsys):
    files = ar.AgentFiles(blocked)
    for number in range(50):
        write(files, "lost", agent=number)
    [line] = capsys.readouterr().err.splitlines()
    assert "Not a directory" in line
    assert str(blocked) in line
    blocked.unlink()
    write(files, "kept")
    assert (messages(blocked), files.failures) == (["kept"], 50)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")
def test_a_full_disk_goes_to_on_error_with_the_files_name(tmp_path, capsys):
    (tmp_path / "A.log").symlink_to("/dev/full")
    errors = []
    write(ar.AgentFiles(tmp_path, on_error=errors.append), "x")
    assert [(e.errno, e.filename) for e in errors] == [(errno.ENOSPC, str(tmp_path / "A.log"))]
    assert capsys.readouterr().err == ""


def test_no_permission_is_a_failure_until_it_is_granted(tmp_path):
    code = """
        errors = []
        files = ar.AgentFiles(sys.argv[1], on_error=errors.append)
        os.chmod(sys.argv[1], 0o500)
        user = os.geteuid()
        os.seteuid(user or 65534)  # root needs no permission
        files(None, "info", {"event": "lost"})
        os.seteuid(user)
        os.chmod(sys.argv[1], 0o700)
        files(None, "info", {"event": "kept"})
        print([type(error).__name__ for error in errors])
    """
    assert run(code, tmp_path) == "['PermissionError']\n"
    assert messages(tmp_path) == ["kept"]


def test_a_named_pipe_in_a_files_place_does_not_hang(tmp_path):
    os.mkfifo(tmp_path / "A.log")
    files = ar.AgentFiles(tmp_path, on_error=lambda error: None)
    write(files, "x" * 100_000)
    assert files.failures == 1


def test_a_size_limit_reached_and_lifted_tears_one_record_and_no_other(tmp_path):
    code = """
        import errno, resource
        errors = []
        files = ar.AgentFiles(sys.argv[1], on_error=errors.append)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10 * 40 + 25, limits[1]))
        for number in range(30):
            if number == 20:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            files(None, "info", {"agent": "A", "event": f"{number:04}"})
        print(files.failures, {error.errno for error in errors} == {errno.EFBIG})
    """
    assert run(code, tmp_path) == "10 True\n"
    problems = []
    numbers = [int(event["event"]) for event in ar.read(tmp_path, on_problem=problems.append)]
    assert numbers == [*range(10), *range(20, 30)]
    assert [problem.line for problem in problems] == [11]


def test_a_short_write_is_a_failure_even_when_the_next_write_works(tmp_path, monkeypatch):
    errors, real_write = [], os.write
    files = ar.AgentFiles(tmp_path, on_error=errors.append)
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda fd, data: real_write(fd, data[:7]))
        write(files, "torn")
    write(files, "whole")
    assert "only part of the record" in str(errors[0])
    assert [e["event"] for e in ar.read(tmp_path, on_problem=errors.append)] == ["whole"]


def test_an_on_error_that_logs_or_raises_does_no_harm(blocked, capsys):
    def on_error(error):
        write(files, "could not log")
        raise RuntimeError("in the callback")

    files = ar.AgentFiles(blocked, on_error=on_error)
    write(files, "x")
    assert files.failures == 2
    assert "on_error raised: RuntimeError: in the callback" in capsys.readouterr().err


def test_a_missing_stderr_does_no_harm(blocked, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    files = ar.AgentFiles(blocked)
    write(files, "x")
    assert files.failures == 1
