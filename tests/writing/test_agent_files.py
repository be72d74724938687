import contextlib
import errno
import gc
import os
import pickle
import shutil
import stat
import subprocess
import time

import pytest

import structlog_agentrecords as ar

from ..processes import run
from .helpers import contents, messages, write


def test_each_agent_has_a_log_and_a_history_in_a_folder_made_on_first_write(tmp_path):
    folder = tmp_path / "a" / "b"
    files = ar.AgentFiles(folder)
    assert not folder.parent.exists()
    write(files, "one")
    write(files, "two", history=True)
    write(files, "three", history=1)
    write(files, "four", agent=None, logger="httpx")
    write(files, "five", agent="../B")
    assert contents(folder) == {
        "A.log": ["one", "three"],
        "A.history": ["two"],
        "app.log": ["four"],
        "%2E.%2FB.log": ["five"],
    }
    assert {event["agent"] for event in ar.read(folder)} == {"A", "app", "../B"}


def test_a_name_with_spaces_that_is_too_long_for_its_file_still_reads_back(tmp_path):
    write(ar.AgentFiles(tmp_path), "x", agent="long name " * 50)
    assert [(e["agent"], e["event"]) for e in ar.read(tmp_path)] == [("long name " * 50, "x")]


def test_a_relative_folder_stays_where_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = ar.AgentFiles("records")
    monkeypatch.chdir(tmp_path.parent)
    write(files, "x")
    assert messages(tmp_path / "records") == ["x"]


@pytest.mark.parametrize(("options", "mode"), [({}, 0o600), ({"mode": 0o640}, 0o640)])
def test_new_files_are_private_unless_mode_says_otherwise(tmp_path, options, mode):
    umask = os.umask(0o022)
    write(ar.AgentFiles(tmp_path, **options), "x")
    os.umask(umask)
    assert stat.S_IMODE((tmp_path / "A.log").stat().st_mode) == mode


def test_fsync_syncs_the_new_folders_and_then_each_record(tmp_path, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), synced.append(os.fstat(fd).st_ino)))
    files = ar.AgentFiles(tmp_path / "new", fsync=True)
    write(files, "one")
    write(files, "two")
    paths = [tmp_path, tmp_path / "new", tmp_path / "new/A.log", tmp_path / "new/A.log"]
    assert synced == [path.stat().st_ino for path in paths]


def test_a_folder_that_cannot_be_synced_costs_no_record(tmp_path, monkeypatch):
    def fsync(fd):
        if stat.S_ISDIR(os.fstat(fd).st_mode):
            raise OSError(errno.EINVAL, "not here")

    monkeypatch.setattr(os, "fsync", fsync)
    files = ar.AgentFiles(tmp_path, fsync=True)
    write(files, "x")
    assert (messages(tmp_path), files.failures) == (["x"], 0)


def test_a_writer_can_be_pickled_after_use_and_used_after_close(tmp_path):
    files = ar.AgentFiles(tmp_path, tz="Europe/Paris", max_bytes=10_000)
    write(files, "one")
    copy = pickle.loads(pickle.dumps(files))
    files.close()
    write(copy, "two")
    write(files, "three")
    assert messages(tmp_path) == ["one", "two", "three"]


@pytest.mark.parametrize(
    "end", [ar.AgentFiles.close, lambda files: None], ids=["closed", "dropped"]
)
def test_a_writer_gives_its_descriptors_back(tmp_path, end):
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    files = ar.AgentFiles(tmp_path)
    write(files, "x")
    assert len(os.listdir("/dev/fd")) == before + 1
    end(files)
    del files
    assert len(os.listdir("/dev/fd")) == before


def test_a_file_that_has_been_idle_for_a_minute_is_closed(tmp_path):
    code = """
        import time
        clock = time.monotonic
        time.monotonic = lambda: clock() + skipped
        files, skipped, counts = ar.AgentFiles(sys.argv[1]), 0, []
        for agent, skipped in [("A", 0), ("B", 0), ("B", 30), ("B", 61)]:
            files(None, "info", {"agent": agent})
            counts.append(len(os.listdir("/dev/fd")))
        print([count - counts[0] for count in counts])
    """
    assert run(code, tmp_path) == "[0, 1, 1, 0]\n"


def test_3000_agents_under_256_descriptors_lose_nothing_and_leave_room(tmp_path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        files = ar.AgentFiles(sys.argv[1])
        for number in range(6000):
            files(None, "info", {"agent": f"a{number % 3000}", "event": number})
        room = [open(os.devnull) for _ in range(150)]
        numbers = sorted(int(event["event"]) for event in ar.read(sys.argv[1]))
        print(files.failures, numbers == list(range(6000)))
    """
    assert run(code, tmp_path) == "0 True\n"


@pytest.mark.parametrize("limit", [4096, 1030])
def test_many_files_leave_the_descriptors_that_select_can_use(tmp_path, limit):
    code = """
        import resource
        limit = int(sys.argv[2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        taken = [os.dup2(1, number) for number in range(1024, 1030)]
        files = ar.AgentFiles(sys.argv[1])
        for number in range(1500):
            files(None, "info", {"agent": number})
        print(files.failures, os.open(os.devnull, os.O_RDONLY) < 300)
    """
    assert run(code, tmp_path, limit) == "0 True\n"


def test_our_own_descriptors_are_given_up_when_the_application_has_the_rest(tmp_path):
    code = """
        import contextlib, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        files = ar.AgentFiles(sys.argv[1])
        files(None, "info", {"agent": "A"})
        taken = []
        with contextlib.suppress(OSError):
            while True:
                taken.append(open(os.devnull))
        files(None, "info", {"agent": "B"})
        taken.clear()
        print(files.failures, sorted(os.listdir(sys.argv[1])))
    """
    assert run(code, tmp_path) == "0 ['A.log', 'B.log']\n"


def test_a_descriptor_that_the_application_closed_does_not_break_close(tmp_path):
    files = ar.AgentFiles(tmp_path)
    write(files, "one")
    status = (tmp_path / "A.log").stat()
    for name in os.listdir("/dev/fd"):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(int(name)), status):
                os.close(int(name))
    files.close()
    write(files, "two")
    assert messages(tmp_path) == ["one", "two"]


def test_renamed_and_deleted_files_and_folders_are_followed_in_a_tenth_of_a_second(tmp_path):
    writers = {name: ar.AgentFiles(tmp_path / name) for name in "abcde"}
    for files in writers.values():
        write(files, "old")
    (tmp_path / "a/A.log").rename(tmp_path / "a/A.log.1")
    (tmp_path / "b/A.log").unlink()
    (tmp_path / "c").rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "d")
    time.sleep(0.15)
    for files in writers.values():
        write(files, "new")
    assert [messages(tmp_path / name / "A.log") for name in "abcd"] == [["new"]] * 4
    assert messages(tmp_path / "e") == ["old", "new"]


@pytest.mark.skipif(not shutil.which("logrotate"), reason="logrotate is not installed")
@pytest.mark.parametrize("mode", ["create", "copytruncate"])
def test_logrotate_loses_nothing(tmp_path, mode):
    folder, config = tmp_path / "records", tmp_path / "logrotate.conf"
    config.write_text(f"{folder}/A.log {{\nrotate 5\ncompress\ndelaycompress\n{mode}\n}}\n")
    config.chmod(0o600)
    folder.mkdir(0o700)
    files = ar.AgentFiles(folder)
    for message in "ab":
        write(files, message)
        subprocess.run(["logrotate", "-f", "-s", tmp_path / "state", config], check=True)
        time.sleep(0.15)
    write(files, "c")
    assert contents(folder) == {"A.log": ["c"], "A.log.1": ["b"], "A.log.2.gz": ["a"]}
    assert messages(folder) == ["a", "b", "c"]


def test_it_imports_appends_and_rotates_without_what_windows_lacks(tmp_path):
    code = """
        import structlog
        sys.modules["fcntl"] = None
        del os.register_at_fork, os.sysconf, os.pread, os.O_NONBLOCK
        files = ar.AgentFiles(sys.argv[1], max_bytes=90)
        for message in "abc":
            files(None, "info", {"agent": "A", "event": message})
        try:
            ar.erase(sys.argv[1], agent="A")
        except OSError as error:
            print(error)
    """
    assert "erase needs file locks" in run(code, tmp_path)
    assert contents(tmp_path) == {"A.log.1": ["a", "b"], "A.log": ["c"]}


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"directory": None}, TypeError, "directory must be a path"),
        ({"directory": ""}, ValueError, "directory must name a folder"),
        ({"max_bytes": "1MB"}, TypeError, "max_bytes must be a whole number"),
        ({"max_bytes": 0}, ValueError, "max_bytes must be at least 1"),
        ({"max_bytes": 9, "backups": -1}, ValueError, "backups must be at least 0"),
        ({"backups": 3}, ValueError, "backups needs max_bytes"),
        ({"fsync": "no"}, TypeError, "fsync must be"),
        ({"mode": "a"}, TypeError, "mode must be a number"),
        ({"mode": 644}, ValueError, "mode must let the owner read and write"),
        ({"on_error": "raise"}, TypeError, "on_error must be callable"),
    ],
)
def test_wrong_options_raise_at_construction(options, error, cause):
    with pytest.raises(error, match=cause):
        ar.AgentFiles(**{"directory": "records", **options})
