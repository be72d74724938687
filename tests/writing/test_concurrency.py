"""Threads, processes, forks and signals neither interleave, lose nor deadlock."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import structlog_agentrecords as ar

from ..processes import run_unmeasured
from .helpers import messages, write


def numbers_by_writer(folder):
    numbers = {}
    for event in ar.read(folder, on_problem="raise"):
        numbers.setdefault(event["writer"], []).append(event["number"])
    return numbers


@pytest.mark.parametrize("max_bytes", [0, 500_000], ids=["one file", "rotating"])
def test_four_processes_with_20_kb_records_lose_nothing(tmp_path, max_bytes):
    code = """
        files = ar.AgentFiles(sys.argv[1], max_bytes=int(sys.argv[2]) or None)
        def write(name, number):
            message = (name * 999 + "\\n") * 20
            files(None, "info", {"event": message, "writer": name, "number": number})
        gate, opener = os.pipe()
        for name in "abcd":
            if not os.fork():
                os.close(opener)
                os.read(gate, 1)  # They all start when the last copy of `opener` is closed.
                for number in range(200):
                    write(name, number)
                os._exit(0)
        os.close(opener)
        print({os.wait()[1] for _ in "abcd"})
    """
    folder = tmp_path / "records"
    assert run_unmeasured(code, folder, max_bytes) == "{0}\n"
    assert numbers_by_writer(folder) == {name: list(range(200)) for name in "abcd"}
    assert all(e["event"] == (e["writer"] * 999 + "\n") * 20 for e in ar.read(folder))
    for path in folder.iterdir():
        assert path.stat().st_size <= (max_bytes or 10**9)


def test_threads_lose_nothing(tmp_path):
    files = ar.AgentFiles(tmp_path, max_bytes=20_000)

    def work(writer):
        for number in range(300):
            write(files, "a\nb", writer=writer, number=number)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))
    assert numbers_by_writer(tmp_path) == {writer: list(range(300)) for writer in range(8)}


def test_children_forked_while_a_thread_writes_lose_nothing(tmp_path):
    code = """
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        files = ar.AgentFiles(sys.argv[1], max_bytes=50_000)
        def work(writer, count):
            for number in range(count):
                files(None, "info", {"writer": writer, "number": number})
        thread = threading.Thread(target=work, args=("thread", 5000))
        thread.start()
        children = []
        for child in range(20):
            if not (pid := os.fork()):
                work(child, 50)
                os._exit(0)
            children.append(pid)
        thread.join()
        print({os.waitpid(pid, 0)[1] for pid in children})
    """
    assert run_unmeasured(code, tmp_path) == "{0}\n"
    expected = {"thread": list(range(5000))} | {child: list(range(50)) for child in range(20)}
    assert numbers_by_writer(tmp_path) == expected


def test_signal_handlers_log_while_threads_do(tmp_path):
    code = """
        import itertools, logging, signal, threading, structlog
        ar.configure(sys.argv[1], console=False, max_bytes=200_000)
        log, signals = structlog.get_logger(), itertools.count()
        def on_alarm(*_):
            logging.info("", extra={"writer": "signal", "number": next(signals)})
            signal.setitimer(signal.ITIMER_REAL, 0.0005)
        def work():
            for number in range(2000):
                logging.info("", extra={"writer": "thread", "number": number})
        signal.signal(signal.SIGALRM, on_alarm)
        thread = threading.Thread(target=work)
        thread.start()
        on_alarm()
        for number in range(2000):
            log.info("", writer="main", number=number)
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0)
        thread.join()
        print(next(signals))
    """
    signals = int(run_unmeasured(code, tmp_path))
    numbers = numbers_by_writer(tmp_path)
    assert numbers["main"] == numbers["thread"] == list(range(2000))
    assert sorted(numbers["signal"]) == list(range(signals))


def test_logging_and_closing_in_the_middle_of_an_append_is_safe(tmp_path, monkeypatch):
    files, real_write = ar.AgentFiles(tmp_path, max_bytes=1000), os.write

    def interrupted_write(fd, data):
        monkeypatch.undo()
        write(ar.AgentFiles(tmp_path, max_bytes=1000), "inner")
        assert messages(tmp_path) == ["inner"]
        files.close()
        return real_write(fd, data)

    monkeypatch.setattr(os, "write", interrupted_write)
    write(files, "outer")
    assert messages(tmp_path) == ["inner", "outer"]


def test_a_repr_may_log(tmp_path):
    class Talkative:
        def __repr__(self):
            write(files, "inner")
            return "talkative"

    files = ar.AgentFiles(tmp_path)
    write(files, "outer", value=Talkative())
    assert messages(tmp_path) == ["inner", "outer"]
