"""A failure is named, and neither it nor a crash costs another record."""

import gzip
import os

import pytest

import structlog_agentrecords as ar

from ..processes import finish, run, run_unmeasured, start, tell
from .helpers import GONE, KEPT, erase, files_in, record, turn

ARCHIVE = gzip.compress(GONE + KEPT * 9, mtime=0)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("A.log.1.gz", ARCHIVE[:-9], "cut off or damaged"),
        ("A.log.1.zip", b"PK", "unpack it first"),
        ("A.log", GONE + record("gone", "x" * 2000), "max_record_bytes"),
        ("A.log", (KEPT + GONE).replace(b"\n", b"\r"), "CR alone"),
        ("A.log", GONE + KEPT.replace(b"INFO", b"\x1b[1mINFO\x1b[0m"), "colour codes"),
        ("A.log", GONE.decode().encode("utf-16-le"), "pass encoding="),
        ("A.log", GONE.decode().encode("utf-16")[:-1], "truncated data"),
        ("A.log", b"21/10/2026 18:00:00 [gone] SECRET\n", "no records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named_and_left_and_the_rest_are_done(
    tmp_path, name, data, cause
):
    (tmp_path / name).write_bytes(data)
    (tmp_path / "B.log").write_bytes(GONE + KEPT)
    for dry_run in (True, False):
        with pytest.raises(OSError, match=f"(?s)1 (found|erased) in the other.*{name}.*{cause}"):
            erase(tmp_path, max_record_bytes=1000, dry_run=dry_run, on_problem=lambda _: None)
    assert files_in(tmp_path) == {name: data, "B.log": KEPT}


def test_links_and_pipes_that_lead_to_no_file_are_named(tmp_path):
    (tmp_path / "A.log").symlink_to("unmounted")
    (tmp_path / "B.log").symlink_to("B.log")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match=r"(?s)A.log: No such.*B.log: Too many.*pipe: not a regular"):
        erase([tmp_path, tmp_path / "pipe"])


def test_an_archive_with_a_second_name_is_a_failure(tmp_path):
    (tmp_path / "A.log.gz").write_bytes(ARCHIVE)
    (tmp_path / "backup").hardlink_to(tmp_path / "A.log.gz")
    with pytest.raises(OSError, match="another hard link"):
        erase(tmp_path)


def test_blanking_never_makes_the_record_before_too_long_to_read(tmp_path):
    (tmp_path / "A.log").write_bytes(KEPT + GONE * 20)
    (tmp_path / "backup").hardlink_to(tmp_path / "A.log")
    with pytest.raises(OSError, match="too much in a row"):
        erase(tmp_path, max_record_bytes=1000)
    (tmp_path / "backup").unlink()
    erase(tmp_path)
    assert files_in(tmp_path) == {"A.log": KEPT}


def test_missing_permission_fails_only_where_a_match_may_be(tmp_path):
    code = """
        import shutil, tempfile
        ar.erase([], agent="A")  # This loads the modules while they can be read.
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(sys.argv[1], folder, dirs_exist_ok=True)
            os.chdir(folder)
            for path in [".", "open", *map("open/{}.log".format, ["gone", "kept", "fine"])]:
                os.chmod(path, 0o777 if "." not in path[1:] else 0o666)
            modes = {"open/gone.log": 0o444, "open/kept.log": 0o444, "fixed": 0o555, "shut": 0}
            for path, mode in modes.items():
                os.chmod(path, mode)
            user = os.geteuid()
            os.seteuid(user or 65534)  # Root needs no permission.
            try:
                ar.erase(".", conversation="gone")
            except OSError as error:
                print(error)
            os.seteuid(user)
    """
    for folder in ("open", "fixed", "shut"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "gone.log").write_bytes(GONE)
        (tmp_path / folder / "kept.log").write_bytes(KEPT)
    (tmp_path / "open/fine.log").write_bytes(GONE)
    assert run(code, tmp_path).splitlines() == [
        "matching records may be left in these files (1 erased in the other files):",
        "  ./fixed/gone.log: Permission denied",
        "  ./open/gone.log: Permission denied",
        "  ./shut: Permission denied",
    ]


def test_a_full_disk_loses_nothing_and_a_rerun_finishes(tmp_path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
        try:
            ar.erase(sys.argv[1], conversation="gone")
        except OSError as error:
            print(error)
    """
    # The disk fills during the copy, during the seal, and not at all.
    padded = record("gone", "x" * (990 - len(record("gone", ""))))
    for name, data in {"A.log": GONE + KEPT * 99, "B.log": padded, "C.log": GONE + KEPT}.items():
        (tmp_path / name).write_bytes(data)
    failures = run_unmeasured(code, tmp_path)
    assert "A.log: File too large" in failures
    assert "B.log: the disk is full" in failures
    assert sorted(files_in(tmp_path)) == ["A.log", "B.log", "C.log"]
    assert erase(tmp_path) == 2
    left = files_in(tmp_path)
    assert (left["A.log"], left["B.log"].strip(), left["C.log"]) == (KEPT * 99, b"", KEPT)


KILL_AT_EACH_STEP = """
    import gzip, itertools, pathlib, shutil, signal, time
    time.sleep = lambda seconds: None  # There is no writer to wait for.
    ar.erase([], agent="A")
    original, folder = map(pathlib.Path, sys.argv[1:3])

    def die_at(step):
        steps = itertools.count()
        def wrap(function):
            def call(*arguments):
                if next(steps) == step:
                    if function.__name__ == "pwrite" and len(arguments[1]) > 2:
                        function(arguments[0], arguments[1][:50], arguments[2])
                    os.kill(os.getpid(), signal.SIGKILL)
                return function(*arguments)
            return call
        for name in ("rename", "unlink", "write", "pwrite", "fsync", "fchmod"):
            setattr(os, name, wrap(getattr(os, name)))

    def kept(source):
        return list(ar.read(source, conversation="kept", on_problem=lambda problem: None))

    def contents():
        unpack = lambda path: gzip.decompress if path.suffix == ".gz" else bytes
        return {path.name: unpack(path)(path.read_bytes()) for path in sorted(folder.iterdir())}

    endings = []
    for step in itertools.count():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(original, folder)
        held = [open(path, "ab") for path in folder.iterdir() if sys.argv[3] == "True"]
        if not (pid := os.fork()):
            die_at(step)
            ar.erase(folder, conversation="gone")
            os._exit(0)
        status = os.waitpid(pid, 0)[1]
        assert kept(folder) == kept(original), step
        ar.erase(folder, conversation="gone", on_problem=lambda problem: None)
        endings.append({name: data.replace(b" ", b"\\n") for name, data in contents().items()})
        for file in held:
            file.close()
        if status != signal.SIGKILL:
            break
    assert status == 0 and all(ending == endings[-1] for ending in endings)
    print(step > 15, contents())
"""


@pytest.mark.parametrize("is_held", [False, True], ids=["replaced", "blanked"])
def test_kill_9_at_each_step_loses_nothing_and_a_rerun_finishes(tmp_path, is_held):
    if is_held and not os.path.isdir("/proc/self/fdinfo"):
        pytest.skip("only Linux shows who has a file open")
    folder = tmp_path / "original"
    folder.mkdir()
    overridden = record("other", "SECRET" * 9 + '\n\t{"conversation":"gone"}')
    (folder / "A.log").write_bytes(KEPT + overridden + KEPT)
    (folder / "A.jsonl").write_bytes(turn("gone", "SECRET") + turn("kept"))
    gap = b"\n" * is_held
    expected = {
        "A.jsonl": gap * len(turn("gone", "SECRET")) + turn("kept"),
        "A.log": KEPT + gap * len(overridden) + KEPT,
    }
    if not is_held:
        (folder / "A.log.1.gz").write_bytes(ARCHIVE)
        expected["A.log.1.gz"] = KEPT * 9
    printed = run_unmeasured(KILL_AT_EACH_STEP, folder, tmp_path / "work", is_held)
    assert printed == f"True {expected}\n"


def test_erases_at_once_each_remove_their_own_records(tmp_path):
    code = """
        ar.erase([], agent="A")
        print(flush=True)
        input()
        print(ar.erase(sys.argv[1], conversation=sys.argv[2]))
    """
    for name in ("A.log", "A.log.1", "B.log"):
        (tmp_path / name).write_bytes((record("one") + KEPT + record("two")) * 100)
    erases = [start(code, tmp_path, conversation) for conversation in ("one", "two", "one")]
    for process in erases:
        process.stdout.readline()
    for process in erases:
        tell(process)
    assert sorted(int(finish(process)) for process in erases) == [0, 300, 300]
    assert files_in(tmp_path) == dict.fromkeys(("A.log", "A.log.1", "B.log"), KEPT * 100)


def meanwhile(action):
    """An `on_problem` that acts once, in the middle of an erase."""
    actions = [action]
    return lambda problem: actions and actions.pop()()


def test_a_file_that_logrotate_compresses_before_its_turn_is_still_done(tmp_path):
    def compress():
        (tmp_path / "B.log.1.gz").write_bytes(ARCHIVE)
        (tmp_path / "B.log").unlink()

    (tmp_path / "A.log").write_bytes(b"heading\n" + KEPT)
    (tmp_path / "B.log").write_bytes(gzip.decompress(ARCHIVE))
    assert erase(tmp_path, on_problem=meanwhile(compress)) == 1
    assert [event["conversation"] for event in ar.read(tmp_path / "B*")] == ["kept"] * 9


@pytest.mark.parametrize("new", [KEPT, KEPT * 9], ids=["shorter", "longer"])
def test_a_file_that_is_truncated_meanwhile_is_a_failure_and_keeps_its_new_records(tmp_path, new):
    path = tmp_path / "A.log"
    path.write_bytes(b"heading\n" + GONE)
    with pytest.raises(OSError, match="truncated during the erase"):
        erase(tmp_path, on_problem=meanwhile(lambda: path.write_bytes(new)))
    assert files_in(tmp_path) == {"A.log": new}
