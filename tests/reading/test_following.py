import errno
import gzip
import io
import itertools
import os
import shutil
import subprocess
import threading

import pytest

import structlog_agentrecords as ar
from structlog_agentrecords.reading import follow as following
from structlog_agentrecords.reading import opening, tail

from ..processes import finish, start
from .helpers import append, record


class Steps(threading.Event):
    """A `stop` that does one step between each look and the next, and then stops."""

    def __init__(self, steps, seen):
        super().__init__()
        self._steps, self._seen = list(steps), seen

    def wait(self, timeout=None):
        self._seen.append("|")
        if self._steps:
            self._steps.pop(0)()
            return False
        return True


def followed(source, *steps, quiet_time=1e-9, **options):
    """The messages, with a bar where each look ends."""
    seen = []
    for event in ar.follow(source, stop=Steps(steps, seen), quiet_time=quiet_time, **options):
        seen.append(event["event"])
    return "".join(seen)


@pytest.fixture
def log(tmp_path):
    return append(tmp_path / "A.log", record("a"))


def nothing():
    pass


def test_it_gives_what_is_there_and_then_what_is_appended(log):
    assert followed(log, lambda: append(log, record("b")), nothing) == "a|b||"


def test_the_last_record_waits_for_a_quiet_time_or_the_next_record(log):
    steps = [lambda: append(log, "  more\n"), lambda: append(log, record("b"))]
    assert followed(log, *steps, quiet_time=600) == "||a\nmore|b"


def test_an_old_files_last_record_does_not_wait(log):
    os.utime(log, (0, 0))
    assert followed(log, quiet_time=600) == "a|"


def test_neither_a_record_nor_a_character_is_split(log):
    data = record("é\n  😀").encode()
    pieces = [data[:9], data[9:-9], data[-9:-3], data[-3:]]
    steps = [lambda piece=piece: append(log, piece) for piece in pieces]
    assert followed(log, *steps) == "a||||é\n😀|"


def test_lines_that_come_after_their_record_was_given_are_a_problem(log):
    problems = []
    steps = [lambda: append(log, "\n"), lambda: append(log, "  late\n")]
    assert followed(log, *steps, on_problem=problems.append) == "a|||"
    assert [(p.line, p.reason) for p in problems] == [(3, "text outside any record: 'late'")]


def test_a_crlf_file_is_not_held_back(tmp_path):
    assert followed(append(tmp_path / "A.log", record("a\r"))) == "a|"


def test_new_files_in_a_folder_are_read_through_the_filters(tmp_path):
    def add_files():
        append(tmp_path / "sub/B.log", record("b", 2, agent="B") + record("x", 3))
        append(tmp_path / "C.history", record("c", 1, agent="C"))

    assert followed(tmp_path, add_files, agent=["B", "C"]) == "|cb|"


@pytest.mark.parametrize("source", ["", "A.log", "*.log"], ids=["folder", "file", "pattern"])
def test_several_rotations_between_two_looks_lose_nothing(tmp_path, source):
    files = ar.AgentFiles(tmp_path, max_bytes=1)

    def write(letters):
        for letter in letters:
            files(None, "info", {"agent": "A", "event": letter})

    write("za")
    seen = followed(tmp_path / source, lambda: write("bcd"), nothing, quiet_time=600)
    assert seen == ("" if source else "z") + "|abc||d"


@pytest.mark.parametrize("source", ["", "A.log"], ids=["folder", "file"])
@pytest.mark.parametrize("look_between", [False, True])
def test_copytruncate_loses_and_doubles_nothing(tmp_path, log, source, look_between):
    def copy():
        append(log, record("b"))
        shutil.copy(log, f"{log}.1")

    def truncate():
        log.write_text(record("c") + record("d") + record("e"))

    def compress():
        append(tmp_path / "A.log.1.gz", gzip.compress((tmp_path / "A.log.1").read_bytes()))

    steps = [copy, truncate] if look_between else [lambda: (copy(), truncate())]
    assert followed(tmp_path / source, *steps, compress).replace("|", "") == "abcde"


def test_a_truncated_file_is_read_from_its_start(log):
    assert followed(log, lambda: log.write_text(""), lambda: append(log, record("b"))) == "a||b|"


def test_a_deleted_file_is_read_to_its_end_and_then_let_go(tmp_path, log, monkeypatch):
    monkeypatch.setattr(tail, "LINGER_SECONDS", -1)

    def delete():
        append(log, record("b").rstrip())
        shutil.rmtree(tmp_path)

    assert followed(log, delete, lambda: append(log, record("c"))) == "a|b|c|"


def test_files_beyond_those_held_open_are_followed_too(tmp_path, log, monkeypatch):
    monkeypatch.setattr(following, "MAX_OPEN_FILES", 0)
    assert followed(tmp_path, lambda: append(log, record("b")), log.unlink) == "a|b||"


def test_archives_that_are_there_at_the_start_are_read_once(tmp_path, log):
    append(tmp_path / "A.log.1.gz", gzip.compress(record("z").encode()))
    assert followed(tmp_path, nothing) == "za||"


def test_an_unreadable_or_foreign_file_in_a_folder_is_one_problem(tmp_path, log, monkeypatch):
    def open_unless_private(path, real=io.FileIO):
        if path.endswith("B.log"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    private = append(tmp_path / "B.log", record("b"))
    append(tmp_path / "C.log", "GET /\n")
    monkeypatch.setattr(opening.io, "FileIO", open_unless_private)
    problems = []
    assert followed(tmp_path, nothing, on_problem=problems.append) == "a||"
    assert [p.reason.split(":")[0] for p in problems] == ["cannot be read", "no records"]
    with pytest.raises(PermissionError):
        followed(private)


def test_an_open_file_is_followed_by_its_name(log):
    with open(log) as file:
        assert followed(file, lambda: append(log, record("b"))) == "a|b|"


def test_a_pipe_gives_its_last_record_when_quiet_and_can_be_stopped():
    reading, writing = os.pipe()
    stop = threading.Event()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as pipe:
        events = ar.follow(source, stop=stop, quiet_time=0.01)
        pipe.write(record("a").encode())
        assert next(events)["event"] == "a"
        stop.set()
        assert list(events) == []


def test_streams_end_with_their_writer(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=append, args=(tmp_path / "pipe", record("a"))).start()
    assert followed(tmp_path / "pipe") == followed(io.StringIO(record("a"))) == "a"


def test_it_keeps_up_with_a_process_that_writes_and_rotates(tmp_path):
    code = """
        files = ar.AgentFiles(sys.argv[1], max_bytes=10_000)
        for number in range(3_000):
            files(None, "info", {"event": "é\\nmore", "number": number})
    """
    stop, writer = threading.Event(), start(code, tmp_path)
    threading.Thread(target=lambda: (writer.wait(), stop.set())).start()
    events = list(ar.follow(tmp_path, stop=stop, poll_interval=0.01, on_problem="raise"))
    finish(writer)
    assert [event["number"] for event in events] == list(range(3_000))


@pytest.mark.parametrize(
    ("source", "options", "error"),
    [
        ("missing.log", {}, FileNotFoundError),
        ([io.BytesIO(), io.BytesIO()], {}, ValueError),
        ([], {"poll_interval": 0}, ValueError),
        ([], {"stop": True}, TypeError),
        ([], {"last": -1}, ValueError),
    ],
)
def test_wrong_arguments_raise_at_the_call(source, options, error):
    with pytest.raises(error):
        ar.follow(source, **options)


@pytest.mark.parametrize("source", ["later", "later/A.log", "*/*.log"])
def test_it_waits_for_a_source_if_asked_to(tmp_path, source):
    def make():
        append(tmp_path / "later/A.log", record("a"))

    assert followed(tmp_path / source, nothing, make, wait=True) == "||a|"


@pytest.mark.parametrize(("last", "seen"), [(0, "|d|"), (2, "bc|d|"), (9, "abc|d|")])
def test_last_limits_only_what_is_there_at_the_start(log, last, seen):
    append(log, record("b") + record("c"))
    assert followed(log, lambda: append(log, record("d")), last=last) == seen


def test_each_record_keeps_its_agent_when_inodes_are_reused(tmp_path):
    files = ar.AgentFiles(tmp_path, max_bytes=1, backups=1)
    agents = [f"Agent {number}" for number in range(40)]

    def write(text):
        for agent in agents:
            files(None, "info", {"agent": agent, "event": text})

    write("a")
    steps = Steps([lambda text=text: write(text) for text in "bcd"], [])
    events = ar.follow(tmp_path, stop=steps, quiet_time=1e-9, on_problem="raise")
    seen = [(event["agent"], event["event"]) for event in events]
    assert sorted(seen) == sorted((agent, text) for agent in agents for text in "abcd")


def test_an_agent_with_a_date_in_its_name_is_no_copy_of_another(tmp_path):
    append(tmp_path / "gpt-4o.log", record("a"))

    def add():
        append(tmp_path / "gpt-4o-2024-08-06.log", record("b"))

    assert followed(tmp_path, add) == "a|b|"


def test_polls_are_spaced_out_only_while_nothing_is_written(log, monkeypatch):
    pauses = []

    class Pauses(Steps):
        def wait(self, timeout=None):
            pauses.append(timeout)
            return super().wait()

    # Each poll takes a second.
    monkeypatch.setattr(following, "thread_time", itertools.count().__next__)
    steps = Pauses([nothing, lambda: append(log, record("b"))], [])
    assert len(list(ar.follow(log, stop=steps, quiet_time=1e-9))) == 2
    assert pauses == [0.1, 40, 0.1]


def test_a_dated_file_that_appears_beside_the_live_one_is_read(tmp_path, log):
    assert followed(tmp_path, lambda: append(tmp_path / "A.2026-10-21.log", record("b"))) == "a|b|"


@pytest.mark.skipif(not shutil.which("logrotate"), reason="needs logrotate")
@pytest.mark.parametrize("way", ["create", "copytruncate"])
def test_logrotate_loses_and_doubles_nothing(tmp_path, way):
    log = append(tmp_path / "records/A.log", record("a"))
    settings = tmp_path / "logrotate.conf"
    settings.write_text(f"{log} {{\nrotate 9\ncompress\ndelaycompress\n{way}\n}}\n")
    settings.chmod(0o644)

    def rotate(before, after):
        append(log, record(before))
        subprocess.run(["logrotate", "-f", "-s", tmp_path / "state", settings], check=True)
        append(log, record(after))

    steps = [lambda: rotate("b", "c"), lambda: rotate("d", "e"), lambda: rotate("f", "g")]
    assert followed(log.parent, *steps, on_problem="raise") == "a|bc|de|fg|"
