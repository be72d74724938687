"""One call that sets up structlog, and plain `logging`, to write agents' files."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable
from datetime import tzinfo
from typing import Any, TypedDict, Unpack

import structlog
from structlog.typing import EventDict, Processor

from .context.merge import merge_agent_context
from .format.levels import level_number, min_level_of
from .writing.bound_logger import AgentLogger
from .writing.console import Console, ConsoleLine
from .writing.files import AgentFiles
from .writing.redactor import Redactor
from .writing.shortcut import no_shortcut, shortcut_round
from .writing.stdlib import AgentFilesHandler
from .writing.turn_log import TurnLog, redactor_for

# Loggers keep the list that they were first used with, so each call refills this one.
_CHAIN: list[Processor] = []
_undo: list[Callable[[], object]] = []


class _FileOptions(TypedDict, total=False):
    tz: tzinfo | str | None
    exact_time: bool
    fields: bool
    default_agent: str
    max_bytes: int | None
    backups: int | None
    fsync: bool
    mode: int
    on_error: Callable[[Exception], object] | None


def configure(
    directory: str | os.PathLike[str],
    *,
    console: bool = True,
    level: str | int = "info",
    stdlib: bool = True,
    redact: bool | Redactor = False,
    max_chars: int | None = 200,
    **options: Unpack[_FileOptions],
) -> AgentFiles:
    """Send structlog's events to per-agent files in *directory*. Replaces an earlier call.

    Args:
        console: Also print each event to standard output.
        level: The least level that is logged. History and turn audits are always written.
        stdlib: Route plain `logging` there too, beside the application's own handlers.
        redact: `True` or a `Redactor`, to mask secrets before anything is written.
        max_chars: As for `TurnLog`.
        options: As for `AgentFiles`.
    """
    # All that can be refused comes first, so that a wrong call leaves the last one in force.
    min_level = min_level_of(level)
    files = AgentFiles(directory, **options)
    turns = TurnLog(directory, max_chars=max_chars)
    turns._appender = files._appender  # the same options, `.failures` and `.close()`
    redactor = redactor_for(redact)
    outputs = _Outputs(files, turns, redactor, console)

    while _undo:
        _undo.pop()()
    _undo.append(files.close)
    AgentLogger.min_level = min_level
    _CHAIN[:] = [merge_agent_context, outputs.write]
    only_writes_files = not console and redactor is None
    AgentLogger.shortcut = shortcut_round(_CHAIN, files) if only_writes_files else no_shortcut
    structlog.configure(
        processors=_CHAIN,
        wrapper_class=AgentLogger,
        context_class=dict,
        logger_factory=Console,
        cache_logger_on_first_use=True,
    )
    if stdlib:
        _route_logging(_Handler(outputs, min_level))
    return files


class _Outputs:
    """The chain after the merge, as one processor that calls only what an event needs."""

    def __init__(
        self, files: AgentFiles, turns: TurnLog, redactor: Redactor | None, console: bool
    ) -> None:
        self.files = files
        self._write_record = files.__call__
        self._turns = turns
        self._redactor = redactor
        self._console_line = ConsoleLine() if console else None
        self._add_stack = structlog.processors.StackInfoRenderer([__package__ or ""])

    def write(self, logger: object, method_name: str, event_dict: EventDict) -> EventDict | str:
        if "stack_info" in event_dict and isinstance(event_dict["stack_info"], int):
            event_dict = self._add_stack(logger, method_name, event_dict)
        if self._redactor is not None:
            event_dict = self._redactor(logger, method_name, event_dict)
        if "turn" in event_dict:
            event_dict = self._turns(logger, method_name, event_dict)
            is_below = level_number(method_name) < AgentLogger.min_level
            if is_below and event_dict.get("history") is not True:
                return event_dict
        self._write_record(logger, method_name, event_dict)
        if self._console_line is None:
            return event_dict
        return self._console_line(method_name, event_dict)


class _Handler(AgentFilesHandler):
    def __init__(self, outputs: _Outputs, level: int) -> None:
        super().__init__(outputs.files, level)
        self._outputs = outputs

    def _write(self, record: logging.LogRecord, event: dict[str, Any]) -> None:
        line = self._outputs.write(None, event["level"], event)
        if isinstance(line, str) and not _is_printed_by_application(record):
            Console().msg(line)


def _is_printed_by_application(record: logging.LogRecord) -> bool:
    logger: logging.Logger | None = logging.getLogger(record.name)
    while logger is not None:
        for handler in logger.handlers:
            stream = getattr(handler, "stream", False)
            if stream in (sys.stdout, sys.stderr) and record.levelno >= handler.level:
                return True
        logger = logger.parent
    return False


def _route_logging(handler: logging.Handler) -> None:
    root = logging.getLogger()
    root.addHandler(handler)
    _undo.append(lambda: root.removeHandler(handler))
    former_level = root.level
    if handler.level < former_level:
        root.setLevel(handler.level)

        def restore_level() -> None:
            if root.level == handler.level:  # or else the application has since set its own
                root.setLevel(former_level)

        _undo.append(restore_level)
