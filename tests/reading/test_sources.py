import bz2
import errno
import gzip
import heapq
import io
import itertools
import lzma
import os
import threading
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import structlog_agentrecords as ar
from structlog_agentrecords.cli import main
from structlog_agentrecords.reading import opening, scanning

from ..processes import run
from ..strategies import FIRST_LINE
from ..writing.helpers import messages
from .helpers import append, record

ARCHIVES = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
MOMENTS = [datetime(2026, 10, day, tzinfo=UTC) for day in (1, 1, 2, 3)]
TURN = '{"timestamp": "2026-10-21T18:00:02Z", "agent_id": "A", "turn_number": 1}\n'


def read_with_problems(source, **options):
    problems = []
    events = list(ar.read(source, on_problem=problems.append, **options))
    return [event["event"] for event in events], problems


def test_a_folder_gives_its_record_files_merged_by_time(tmp_path):
    append(tmp_path / "A.LOG", record("a", 1) + record("d", 3))
    append(tmp_path / "sub/B.History", record("b", 1) + record("e", 4))
    append(tmp_path / "A.jsonl", TURN)
    for ignored in ("notes.txt", "._A.log", ".ipynb_checkpoints/A.log", "A.log.swp"):
        append(tmp_path / ignored, record("ignored"))
    os.mkfifo(tmp_path / "pipe.log")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [e["event"] for e in ar.read(tmp_path, tz="UTC")] == ["a", "b", "turn", "d", "e"]


def test_a_file_keeps_its_own_order_whatever_its_times(tmp_path):
    append(tmp_path / "A.log", record("a", 5) + record("b", 99) + record("c", 1))
    append(tmp_path / "B.log", record("first", 4) + record("last", 6))
    assert read_with_problems(tmp_path)[0] == ["first", "a", "b", "c", "last"]


@pytest.mark.parametrize(
    "names",
    [
        ["A.log.10.gz", "A.log.9", "A.log.1", "A.log"],
        ["A.log-20260930.gz", "A.log-20261021.gz", "A.log"],
        ["A.2026-10-20.log", "A.2026-10-21.2.log.gz", "A.2026-10-21.10.log", "A.log"],
        ["A.history.2026-10-20", "A.history.2026-10-21", "A.history"],
    ],
)
def test_within_one_second_the_oldest_rotation_comes_first(tmp_path, names):
    for name in names:
        text = record(name).encode()
        append(tmp_path / name, gzip.compress(text) if name.endswith(".gz") else text)
    assert messages(tmp_path) == messages(f"{tmp_path}/A.*") == names


@pytest.mark.parametrize("name", ["a b.log.1", "a b.2026-10-21.log", "a b.LOG-20261021", "a b.txt"])
def test_a_files_name_splits_a_name_with_spaces_and_can_say_whose_it_is(tmp_path, name):
    path = append(tmp_path / name, record("x", agent="a b") + record("y", agent="Planner"))
    assert [(e["agent"], e["event"]) for e in ar.read(path)] == [("a b", "x"), ("Planner", "y")]
    assert [(e["agent"], e["logger"]) for e in ar.read(path, agent_from_file=True)] == [
        ("a b", "a b"),
        ("a b", "Planner"),
    ]


def test_lists_and_patterns_give_each_file_once(tmp_path):
    first = append(tmp_path / "x/A[1].log", record("a"))
    append(tmp_path / "y/z/B.log", record("b"))
    assert messages([first, str(tmp_path), io.StringIO(record("c"))]) == ["a", "b", "c"]
    assert messages(tmp_path / "**/*.log") == messages(tmp_path / "?") == ["a", "b"]
    assert messages([]) == []


@pytest.mark.parametrize("name", ["missing.log", "*.log"])
def test_a_source_that_is_not_there_is_an_error_at_the_call(tmp_path, name):
    with pytest.raises(FileNotFoundError) as raised:
        ar.read([tmp_path, tmp_path / name])
    assert raised.value.filename == str(tmp_path / name)


@pytest.mark.parametrize("source", [None, 3, b"text", [None]])
def test_what_is_no_source_is_named(source):
    with pytest.raises(TypeError, match="a source is a path"):
        ar.read(source)


def test_parse_takes_no_path(tmp_path):
    with pytest.raises(TypeError, match="use read"):
        ar.parse(tmp_path)


@pytest.mark.parametrize("mode", ["rb", "r"])
def test_a_file_object_keeps_its_crs_and_stays_open(tmp_path, mode):
    path = append(tmp_path / "A.log", "title\n" + record(f"10%\r{FIRST_LINE}"))
    with open(path, mode) as file:
        file.readline()
        [event] = ar.read(file, locate=True)
        assert not file.closed
    assert (event["event"], event["source_file"]) == (f"10%\r{FIRST_LINE}", str(path))


def test_a_text_file_object_is_read_in_its_own_encoding_from_where_it_stands(tmp_path):
    path = append(tmp_path / "A.log", ("title\n" + record("é")).encode("cp1252"))
    for skip_title in (io.TextIOWrapper.readline, next):
        with open(path, encoding="cp1252") as file:
            skip_title(file)
            assert messages(file) == ["é"]
    assert ar.parse(record("é"), encoding="cp1252")[0]["event"] == "é"


@pytest.mark.parametrize("lines_read", [0, 1])
def test_a_text_pipe_loses_nothing_that_it_has_read_ahead(lines_read):
    reading, writing = os.pipe()
    with open(writing, "w") as pipe:
        pipe.write(record("a") + record("b"))
    with open(reading) as pipe:
        for _ in range(lines_read):
            pipe.readline()
        assert messages(pipe) == ["a", "b"][lines_read:]


def test_a_named_pipe_is_read_when_it_is_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=append, args=(tmp_path / "pipe", record("a"))).start()
    assert messages(tmp_path / "pipe") == ["a"]


@pytest.mark.parametrize("kind", ARCHIVES)
def test_archives_are_read_and_a_cut_one_gives_what_it_holds(tmp_path, kind):
    first, second = (ARCHIVES[kind](record(message).encode() * 2) for message in "ab")
    assert messages(append(tmp_path / f"A.log.{kind}", first + second)) == list("aabb")
    assert [event["event"] for event in ar.parse(first)] == list("aa")
    path = append(tmp_path / f"B.log.{kind}", first + second[:14])
    read, [*_, problem] = read_with_problems(path)
    assert (read, problem.path) == (list("aa"), str(path))
    assert "cut off" in problem.reason


def test_a_file_of_another_format_is_an_error_alone_and_one_problem_in_a_folder(tmp_path):
    append(tmp_path / "A.log", record("a"))
    log = append(tmp_path / "nginx.log", "GET /\n" * 100)
    data = append(tmp_path / "data.jsonl", '{"text": "x"}\n' * 100)
    read, problems = read_with_problems(tmp_path)
    assert (read, {problem.path for problem in problems}) == (["a"], {str(log), str(data)})
    assert len(problems) == 2
    for path, shape in [(log, "conversation"), (data, "turn_number")]:
        with pytest.raises(ar.RecordError, match=f"no records.*{shape}"):
            read_with_problems(path)


def test_what_cannot_be_read_is_an_error_alone_and_a_problem_in_a_folder(tmp_path, monkeypatch):
    def scandir(path, scandir=os.scandir):
        if path.endswith("private"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    append(tmp_path / "A.log", record("a"))
    (tmp_path / "B.log").symlink_to("nowhere")
    (tmp_path / "private").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    read, problems = read_with_problems(tmp_path)
    assert (read, [os.path.basename(p.path) for p in problems]) == (["a"], ["B.log", "private"])
    events = ar.read(tmp_path / "A.log")
    (tmp_path / "A.log").unlink()
    with pytest.raises(FileNotFoundError, match="Removed while"):
        next(events)


def test_files_that_rotate_while_they_are_read_lose_and_double_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "MAX_OPEN_FILES", 1)
    monkeypatch.setattr(opening, "chunk_size", lambda file_count: 500)
    files = ar.AgentFiles(tmp_path, max_bytes=3000)
    for number in range(300):
        files(None, "info", {"event": number})
    read = []
    for event in ar.read(tmp_path):
        read.append(event["event"])
        if len(read) % 20 == 1:
            files(None, "info", {"event": "x" * 3000})
    assert read == [str(number) for number in range(300)]


def test_a_file_found_by_its_inode_may_have_moved_on_again(tmp_path, monkeypatch):
    events = ar.read(append(tmp_path / "A.log", record("a")))
    (tmp_path / "A.log").rename(tmp_path / "A.log.1")
    moves, real = ["A.log.2"], io.FileIO

    def open_late(path):
        if path.endswith(".1") and moves:
            os.rename(path, tmp_path / moves.pop())
        return real(path)

    monkeypatch.setattr(opening.io, "FileIO", open_late)
    assert [event["event"] for event in events] == ["a"]


def test_300_archives_are_merged_under_64_descriptors(tmp_path):
    for number in range(300):
        text = record("x" * 30_000, 1) + record("y", 2)
        (tmp_path / f"a{number}.log.gz").write_bytes(gzip.compress(text.encode(), 0))
    code = """
        import itertools, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        seconds = (event["timestamp"].second for event in ar.read(sys.argv[1]))
        print([(second, len(list(run))) for second, run in itertools.groupby(seconds)])
    """
    assert run(code, tmp_path) == "[(1, 300), (2, 300)]\n"


def test_standard_inputs_name_is_no_agents():
    stream = io.BytesIO(record("a").encode())
    stream.name = "<stdin>"
    assert next(ar.read(stream, agent_from_file=True))["agent"] == "A"


@given(st.lists(st.lists(st.sampled_from([None, *MOMENTS]), max_size=5), max_size=4))
def test_the_merge_is_the_standard_librarys(times):
    numbers = itertools.count()
    files = [[{"timestamp": at, "number": next(numbers)} for at in file] for file in times]
    before_all = MOMENTS[0] - timedelta(days=1)
    expected = heapq.merge(*files, key=lambda event: event["timestamp"] or before_all)
    assert list(scanning.merge_by_time(files)) == list(expected)


def test_a_file_that_waits_in_a_merge_holds_one_chunk(tmp_path, monkeypatch):
    chunk, files = 32 * 1024, 50
    monkeypatch.setattr(opening, "_MERGED_CHUNK_BYTES", chunk * files)
    for number in range(files):
        (tmp_path / f"{number}.log").write_text(f"{FIRST_LINE}{'x' * 500}\n" * 200)
    next(ar.read(tmp_path))  # patterns are compiled once
    tracemalloc.start()
    events = ar.read(tmp_path)
    next(events)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert chunk < held / files < 2.8 * chunk  # as bytes, and as the text that is being parsed


def test_a_new_file_with_a_deleted_ones_inode_is_not_taken_for_it(tmp_path):
    files = ar.AgentFiles(tmp_path, max_bytes=2000, backups=1)

    def write(numbers):
        for number, agent in itertools.product(numbers, range(40)):
            files(None, "info", {"agent": f"Agent {agent}", "event": f"{number} {'x' * 900}"})

    write(range(4))
    problems = []
    events = ar.read(tmp_path, on_problem=problems.append)
    write(range(4, 6))
    assert sorted((event["agent"], event["event"][0]) for event in events) == sorted(
        (f"Agent {agent}", number) for agent in range(40) for number in "23"
    )
    assert {problem.reason for problem in problems} == {
        "cannot be read: Removed while it was being read"
    }
    assert len(problems) == 40


def test_a_file_that_is_rewritten_in_place_is_a_problem_unless_it_was_copied(tmp_path):
    for name in "AB":
        append(tmp_path / f"{name}.log", record(name))
    problems = []
    events = ar.read(tmp_path, on_problem=problems.append)
    append(tmp_path / "A.log.1", record("A"))
    for name in "AB":
        (tmp_path / f"{name}.log").write_text(record("new") * 2)
    assert [event["event"] for event in events] == ["A"]
    assert [problem.path for problem in problems] == [str(tmp_path / "B.log")]


@pytest.mark.parametrize(
    ("name", "logger", "agent"),
    [
        ("gpt-4o-2024-08-06.log", "Planner", "gpt-4o-2024-08-06"),
        ("gpt-4o_2024-08-06.log.1.gz", "Planner", "gpt-4o_2024-08-06"),
        ("run-2026-10-21.log", "run-2026-10-21", "run-2026-10-21"),
        ("run.2026-10-21.log", "run.2026-10-21", "run.2026-10-21"),
        ("run-2026-99-99.log", "Planner", "run-2026-99-99"),
        ("Alice-2026-10-21.log", "Planner", "Alice"),
        ("Alice-2026-10-21.0.log.gz", "Planner", "Alice"),
        ("Alice.2024-08-06.log", "Planner", "Alice"),
    ],
)
def test_a_date_is_part_of_an_agents_name_or_a_rotations(tmp_path, name, logger, agent):
    data = record("x", agent=logger).encode()
    append(tmp_path / name, gzip.compress(data) if name.endswith(".gz") else data)
    assert [event["agent"] for event in ar.read(tmp_path, agent_from_file=True)] == [agent]


def test_a_warning_spells_a_file_names_control_characters(tmp_path):
    path = append(tmp_path / "\x1b[2J\n.log", "title\n" + record("a"))
    with pytest.warns(ar.RecordWarning, match=r"\\x1b\[2J\\n\.log:1: text before") as caught:
        list(ar.read(tmp_path))
    assert caught[0].message.path == str(path)


def test_an_export_is_read_unless_a_folder_stands_for_it(tmp_path):
    append(tmp_path / "A.log", record("a"))
    assert main(["export", str(tmp_path), "-o", str(tmp_path / "all.jsonl")]) == 0
    assert messages(tmp_path / "all.jsonl") == messages(tmp_path / "*.jsonl") == ["a"]
    read, [problem] = read_with_problems(tmp_path)
    assert (read, "it is an export" in problem.reason) == (["a"], True)


def test_a_disk_error_beneath_an_archive_is_not_taken_for_damage():
    class Failing(io.BytesIO):
        def read1(self, size):
            if self.tell():
                raise OSError(errno.EIO, "Input/output error")
            return super().read1(20)

    with pytest.raises(OSError, match="Input/output"):
        list(ar.read(Failing(gzip.compress(record("a").encode()))))
