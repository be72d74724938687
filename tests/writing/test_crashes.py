"""A torn record costs only itself."""

import os

import pytest

import structlog_agentrecords as ar

from ..processes import run_unmeasured
from ..strategies import PYTHON_OPENING
from .helpers import messages, write

TORN = b"2026-10-21 18:00:00 INFO  [] [-] A torn"


def ignore(problem):
    pass


def test_a_file_cut_at_any_byte_keeps_its_whole_records_and_takes_a_new_one(tmp_path):
    path, files, ends = tmp_path / "A.log", ar.AgentFiles(tmp_path), []
    for keys in [
        {},
        {"conversation": "c", "logger": "tools", "tool": "é😀"},
        {"exception": f"{PYTHON_OPENING}\n  File x\nValueError: no"},
        {"exception": "guarded\ntrace"},
        {"episode_state": "waiting for tool"},
        {},
    ]:
        write(files, f"{len(ends)}\r\nsecond line", **keys)
        ends.append(path.stat().st_size)
    data, events = path.read_bytes(), list(ar.read(path))
    for cut in range(len(data) + 1):
        path.write_bytes(data[:cut])
        write(ar.AgentFiles(tmp_path), "new\nrecord", number=cut)
        read = list(ar.read(path, on_problem=ignore))
        whole = sum(end <= cut for end in ends)
        assert read[:whole] == events[:whole], cut
        assert (read[-1]["event"], read[-1]["number"]) == ("new\nrecord", cut)
        assert len(read) <= whole + 2
        assert path.read_bytes().startswith(data[:cut])


def test_a_line_that_another_process_tore_gets_its_lf_while_we_have_the_file_open(tmp_path):
    files = ar.AgentFiles(tmp_path)
    write(files, "one")
    with open(tmp_path / "A.log", "ab") as other:
        other.write(TORN)
    write(files, "two")
    assert messages(tmp_path) == ["one", "torn", "two"]


@pytest.fixture
def meanwhile(tmp_path, monkeypatch):
    """Lets another writer append just before each of our next writes."""

    def set_up(*additions, then=lambda: None):
        pending, real_write = list(additions), os.write

        def write_after_another(fd, data):
            with open(tmp_path / "A.log", "ab") as other:
                other.write(pending.pop(0) if pending else b"")
            then()
            return real_write(fd, data)

        monkeypatch.setattr(os, "write", write_after_another)

    return set_up


def test_a_record_that_is_still_being_written_gets_no_lf(tmp_path, meanwhile):
    (tmp_path / "A.log").write_bytes(TORN)
    meanwhile(b" no more\n")
    write(ar.AgentFiles(tmp_path), "ours")
    assert messages(tmp_path) == ["torn no more", "ours"]
    assert b"\n\n" not in (tmp_path / "A.log").read_bytes()


@pytest.mark.parametrize(("other", "kept"), [(TORN, "tor"), (TORN + b"\n", "torn")])
def test_a_record_that_lands_just_after_another_has_its_own_line(tmp_path, meanwhile, other, kept):
    files = ar.AgentFiles(tmp_path)
    write(files, "one")
    write(ar.AgentFiles(tmp_path), "two")
    meanwhile(other)
    write(files, "three")
    assert messages(tmp_path) == ["one", "two", kept, "three"]


def test_a_repair_never_touches_a_file_that_has_taken_the_name(tmp_path, meanwhile):
    def rotate():
        (tmp_path / "A.log").rename(tmp_path / "A.log.1")
        (tmp_path / "A.log").write_bytes(TORN * 9)

    files = ar.AgentFiles(tmp_path)
    write(files, "one")
    write(ar.AgentFiles(tmp_path), "two")
    meanwhile(TORN, then=rotate)
    write(files, "three")
    assert (tmp_path / "A.log").read_bytes() == TORN * 9


@pytest.mark.parametrize("max_bytes", [0, 500_000], ids=["one file", "rotating"])
def test_repeated_kill_9_loses_nothing_that_was_acknowledged(tmp_path, max_bytes):
    code = """
        import random, signal, time
        files = ar.AgentFiles(sys.argv[1], max_bytes=int(sys.argv[2]) or None)
        def start(writer):
            ready, tell = os.pipe()
            if pid := os.fork():
                os.read(ready, 1)
                return pid
            for number in range(100):
                name = f"{writer}-{number}"
                files(None, "info", {"agent": "A", "event": "x" * 20_000, "id": name})
                os.write(1, f"{name}\\n".encode())
                os.write(tell, b".")
            os._exit(0)
        delays = random.Random(1)
        for turn in range(5):
            for pid in [start(f"{turn}a"), start(f"{turn}b")]:
                time.sleep(delays.uniform(0, 0.001))
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
    """
    acknowledged = run_unmeasured(code, tmp_path, max_bytes).split()
    assert len(acknowledged) >= 10
    read = [e for e in ar.read(tmp_path, on_problem=ignore) if "id" in e]
    assert {event["event"] for event in read} == {"x" * 20_000}
    assert len({event["id"] for event in read}) == len(read)
    assert set(acknowledged) <= {event["id"] for event in read}
