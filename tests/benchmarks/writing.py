"""Writing a record with two fields and a bound scope."""

import json
import logging
import os
import shutil
from contextlib import contextmanager
from contextvars import ContextVar

import loguru
import orjson
import structlog

import structlog_agentrecords as ar

from .timing import best_in_turns, check, report, timed, without_orjson

# Many short rounds, so that even the slowest peer gets some that nothing disturbs.
COUNT = 1000
ROUNDS = 300
SCOPE = {"agent": "Alice", "conversation": "conv-1", "episode_state": "running"}
JSON = json.JSONEncoder(separators=(",", ":"))
LINE = (
    b'2026-10-21 18:00:00 INFO  [running] [conv-1] Alice tool called\n\t{"tool":"search","ms":12}\n'
)


@contextmanager
def ours(path, get_logger=structlog.get_logger):
    record_factory = logging.getLogRecordFactory()
    files = ar.configure(path.parent, console=False)
    logging.setLogRecordFactory(record_factory)  # ours would slow the `logging` peers
    log = get_logger()
    with ar.scope(**SCOPE):
        yield lambda: log.info("tool called", tool="search", ms=12)
    files.close()


def ours_without_proxy(path):
    return ours(path, lambda: structlog.get_logger().bind())


@contextmanager
def ours_by_the_chain(path):
    with ours(path) as log_one:
        structlog.contextvars.bind_contextvars(tool="search")  # the call's own value wins
        yield log_one


@contextmanager
def structlog_with(processors, logger_factory):
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=logger_factory,
        cache_logger_on_first_use=True,
    )
    log = structlog.get_logger()
    with structlog.contextvars.bound_contextvars(**SCOPE):
        yield lambda: log.info("tool called", tool="search", ms=12)


@contextmanager
def structlog_json(path):
    processors = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.JSONRenderer(serializer=orjson.dumps),
    ]
    with (
        open(path, "ab") as file,
        structlog_with(processors, structlog.BytesLoggerFactory(file)) as log,
    ):
        yield log


@contextmanager
def constant_line(path):
    class Writer:
        def info(self, line):
            os.write(fd, line)

    fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    with structlog_with([lambda *_: LINE], Writer) as log:
        yield log
    os.close(fd)


@contextmanager
def file_handler(path, dump=JSON.encode):
    scope = ContextVar("scope")
    scope.set(SCOPE)

    def add_scope(record):
        record.__dict__.update(scope.get())
        record.fields = dump(record.fields)
        return True

    handler = logging.FileHandler(path, encoding="utf-8")
    handler.addFilter(add_scope)
    line = (
        "%(asctime)s %(levelname)-5s [%(episode_state)s] [%(conversation)s] %(agent)s %(message)s"
    )
    handler.setFormatter(logging.Formatter(line + "\n\t%(fields)s", "%Y-%m-%d %H:%M:%S"))
    log = logging.Logger("Alice", logging.INFO)
    log.addHandler(handler)
    yield lambda: log.info("tool called", extra={"fields": {"tool": "search", "ms": 12}})
    handler.close()


def file_handler_with_orjson(path):
    return file_handler(path, lambda fields: orjson.dumps(fields).decode())


@contextmanager
def loguru_sink(path):
    log = loguru.logger
    log.remove()
    line = (
        "{time:YYYY-MM-DD HH:mm:ss} {level: <5} [{extra[episode_state]}] [{extra[conversation]}] "
    )
    log.add(path, format=line + "{extra[agent]} {message}\n\t{extra[fields]}")
    with log.contextualize(**SCOPE):
        yield lambda: log.info(
            "tool called", fields=orjson.dumps({"tool": "search", "ms": 12}).decode()
        )
    log.remove()


def contender(set_up, folder):
    def run():
        folder.mkdir()
        with set_up(folder / "Alice.log") as log_one:

            def log_all():
                for _ in range(COUNT):
                    log_one()

            log_one()  # some open their file only now
            seconds, _ = timed(log_all)
        data = (folder / "Alice.log").read_bytes()
        count = COUNT + 1
        check(set_up.__name__, data.count(b'"tool":"search","ms":12'), count)
        if set_up is not structlog_json:
            check(set_up.__name__, (data.count(LINE[19:]), len(data)), (count, count * len(LINE)))
        shutil.rmtree(folder)
        return seconds

    return run


def main(folder):
    peers = {
        "structlog, orjson, BytesLogger": (structlog_json, 1.3),
        "logging.FileHandler, json": (file_handler, 3),
        "logging.FileHandler, orjson": (file_handler_with_orjson, 3),
        "loguru, orjson": (loguru_sink, 4),
        "ours, after get_logger().bind()": (ours_without_proxy, None),
        "ours, with another contextvar": (ours_by_the_chain, None),
        "limit: a constant line": (constant_line, None),
    }
    folder /= "written"
    contenders = {"fast": contender(ours, folder), "plain": without_orjson(contender(ours, folder))}
    contenders |= {name: contender(set_up, folder) for name, (set_up, _) in peers.items()}
    targets = {name: target for name, (_, target) in peers.items()}
    report("Write a record", best_in_turns(contenders, ROUNDS), COUNT, targets)
