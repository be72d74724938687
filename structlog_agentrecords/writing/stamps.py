"""What a `logging` record had when it was made, since a queue's listener runs elsewhere."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from structlog import BoundLoggerBase

from ..context.merge import merge_agent_context
from ..format.values import format_trace, to_json
from .files import AgentFiles

STAMP = "_agent_stamp"
# The methods that run a chain: in structlog's wrapper classes, and in that of `configure`.
_CHAIN_RUNNERS = ("_proxy_to_logger", "log")


class Stamp(dict[str, Any]):
    """`context`: the bound values. `written`: the folders that have the record already.

    It is pickled as a plain dict, which any other process can load.
    """

    exc_info: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ({**to_json(self), "traces": traces_of(self)},)


def stamp_of(record: logging.LogRecord) -> dict[str, Any]:
    """The record's stamp. One that was made without gets the present context."""
    if not isinstance(getattr(record, STAMP, None), dict):
        stamp = Stamp(written=_folders_written_by_caller())
        stamp.exc_info = record.exc_info
        stamp["context"] = merge_agent_context(None, "", {"exc_info": record.exc_info})
        del stamp["context"]["exc_info"]
        setattr(record, STAMP, stamp)
    return getattr(record, STAMP)  # type: ignore[no-any-return]


def traces_of(stamp: dict[str, Any]) -> tuple[str, str] | None:
    """The trace as a `QueueHandler` folds it into the message, and as we write it."""
    if not isinstance(stamp, Stamp):
        return stamp.get("traces")
    trace = format_trace(stamp.exc_info) if isinstance(stamp.exc_info, tuple) else None
    return None if trace is None else (logging.Formatter().formatException(stamp.exc_info), trace)


def _folders_written_by_caller() -> list[str]:
    """A structlog chain that ends in `logging` may have passed an `AgentFiles` on its way."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "logging"):
        frame = frame.f_back
    if frame is None or frame.f_code.co_name not in _CHAIN_RUNNERS:
        return []
    caller = frame.f_locals.get("self")
    chain = caller._processors if isinstance(caller, BoundLoggerBase) else ()
    return [processor.directory for processor in chain if isinstance(processor, AgentFiles)]


def stamp_new_records() -> None:
    """Have `logging` stamp each record, through whatever factory the application has set."""
    make_record: Callable[..., logging.LogRecord] = logging.getLogRecordFactory()
    if getattr(make_record, "__module__", None) == __name__:
        return

    def make_stamped_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        stamp_of(record)
        return record

    logging.setLogRecordFactory(make_stamped_record)
