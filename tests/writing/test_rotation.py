import errno
import fcntl
import os
from fcntl import flock

import pytest

import structlog_agentrecords as ar

from .helpers import contents, messages, write

RECORD_BYTES = len("2026-10-21 18:00:00 INFO  [] [-] A x\n")


@pytest.mark.parametrize(
    ("backups", "kept"),
    [
        (None, {"A.log": "g", "A.log.1": "ef", "A.log.2": "cd", "A.log.3": "ab"}),
        (2, {"A.log": "g", "A.log.1": "ef", "A.log.2": "cd"}),
        (0, {"A.log": "g"}),
    ],
)
def test_files_rotate_when_full_and_only_backups_deletes(tmp_path, backups, kept):
    files = ar.AgentFiles(tmp_path, max_bytes=2 * RECORD_BYTES, backups=backups)
    for message in "abcdefg":
        write(files, message)
    assert contents(tmp_path) == {name: list(letters) for name, letters in kept.items()}


def test_a_record_over_max_bytes_gets_a_file_to_itself_and_all_read_in_order(tmp_path):
    files = ar.AgentFiles(tmp_path, max_bytes=1)
    for number in range(25):
        write(files, number)
    assert len(contents(tmp_path)) == 25
    assert messages(tmp_path) == [str(number) for number in range(25)]


def test_a_gap_left_by_a_crash_is_filled_and_the_order_holds(tmp_path):
    files = ar.AgentFiles(tmp_path, max_bytes=1)
    for message in "abc":
        write(files, message)
    (tmp_path / "A.log.2").rename(tmp_path / "A.log.3")
    write(files, "d")
    assert contents(tmp_path) == {
        "A.log": ["d"],
        "A.log.1": ["c"],
        "A.log.2": ["b"],
        "A.log.3": ["a"],
    }


@pytest.mark.parametrize(("module", "function"), [(os, "rename"), (fcntl, "flock")])
def test_a_rotation_that_fails_is_reported_and_costs_no_record(
    tmp_path, monkeypatch, capsys, module, function
):
    def fail(*arguments):
        raise OSError(errno.EPERM, "not here")

    files = ar.AgentFiles(tmp_path, max_bytes=1)
    write(files, "a")
    monkeypatch.setattr(module, function, fail)
    write(files, "b")
    assert (contents(tmp_path), files.failures) == ({"A.log": ["a", "b"]}, 1)
    assert "cannot rotate records" in capsys.readouterr().err


def test_a_process_stuck_with_the_lock_is_waited_for_only_once(tmp_path):
    files = ar.AgentFiles(tmp_path, max_bytes=1)
    write(files, "a")
    with open(tmp_path / "A.log") as stuck:
        fcntl.flock(stuck, fcntl.LOCK_EX)
        write(files, "b")
        tries = []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(fcntl, "flock", lambda fd, how: (tries.append(how), flock(fd, how)))
            write(files, "c")
        assert sum(bool(how & fcntl.LOCK_EX) for how in tries) == 1
    write(files, "d")
    assert contents(tmp_path) == {"A.log.1": ["a", "b", "c"], "A.log": ["d"]}


def test_a_file_system_without_stable_inodes_still_gets_the_record(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fstat", lambda fd: os.stat(tmp_path))
        write(ar.AgentFiles(tmp_path, max_bytes=1000), "a")
    assert messages(tmp_path) == ["a"]
