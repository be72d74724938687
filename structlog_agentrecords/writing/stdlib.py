"""The way from plain `logging` into the agents' files."""

from __future__ import annotations

import logging
from typing import Any

from ..format.grammar import RECORD_KEYS
from ..format.values import to_text, unique_key
from .files import AgentFiles
from .stamps import STAMP, stamp_new_records, stamp_of, traces_of

_NOT_EXTRA = {*vars(logging.LogRecord("", 0, "", 0, "", (), None)), "asctime", "message", STAMP}
# `extra` may place a record, as the keys of a structlog call do, but not restate it.
_OWN_KEYS = RECORD_KEYS - {"agent", "conversation", "episode_state", "history"}


class AgentFilesHandler(logging.Handler):
    """Writes each `logging` record once to the log of the agent that made it.

    `extra` becomes fields. It also works behind a `QueueHandler`: from its construction on,
    `logging`'s record factory notes the scope in each new record.
    """

    def __init__(self, files: AgentFiles, level: int | str = logging.NOTSET) -> None:
        if not isinstance(files, AgentFiles):
            raise TypeError(f"files must be an AgentFiles, not {files!r}")
        super().__init__(level)
        self._files = files
        stamp_new_records()

    def handle(self, record: logging.LogRecord) -> bool:
        # No lock of its own: a signal handler that logs in the middle of an append would wait
        # for a thread that holds this lock and waits for that append.
        verdict = self.filter(record)
        if verdict:
            self.emit(verdict if isinstance(verdict, logging.LogRecord) else record)
        return bool(verdict)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            stamp = stamp_of(record)
            if self._files.directory not in stamp["written"]:
                stamp["written"].append(self._files.directory)
                self._write(record, _event_of(record, stamp))
        except Exception:
            self.handleError(record)

    def _write(self, record: logging.LogRecord, event: dict[str, Any]) -> None:
        self._files(None, event["level"], event)


def _event_of(record: logging.LogRecord, stamp: dict[str, Any]) -> dict[str, Any]:
    event = {
        **stamp["context"],
        "timestamp": record.created,
        "level": record.levelname.lower(),
        "logger": record.name,
    }
    if isinstance(record.msg, dict) and hasattr(record, "_logger"):
        return {**event, **record.msg}  # from structlog's `wrap_for_formatter`
    for key, value in vars(record).items():
        if key not in _NOT_EXTRA:
            event[unique_key(key, _OWN_KEYS)] = value
    try:
        event["event"] = record.getMessage()
    except Exception:
        event["event"] = to_text(record.msg)
        event[unique_key("args", event)] = record.args
    if record.stack_info:
        event["stack"] = record.stack_info
    if record.exc_info:
        event["exc_info"] = record.exc_info
    elif record.exc_text:  # from a `SocketHandler`
        event["exception"] = record.exc_text
    elif traces := traces_of(stamp):
        before, folded, after = event["event"].rpartition(traces[0])
        if folded:
            event["event"] = before.removesuffix("\n") + after
            event["exception"] = traces[1]
    return event
