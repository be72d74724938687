"""The processor that files each event under its agent."""

from __future__ import annotations

import os
from collections.abc import Callable, MutableMapping
from datetime import tzinfo
from typing import Any

from ..format.render import RecordRenderer
from .append import Appender


class AgentFiles:
    """Processor: appends each event to `<agent>.log`, and passes it on unchanged.

    An event whose `history` is `True` goes to `<agent>.history` instead. The record is in
    the file when the call returns. A failure to write it is reported, never raised.

    Args:
        directory: The folder for the files, made on the first write.
        tz, exact_time, fields, default_agent: As for `LogRenderer`.
        max_bytes: Rotate a file to `<name>.1` before a record would take it past this size.
        backups: How many rotated files to keep for each; all of them by default.
        fsync: Wait for the disk after each record, so that it survives a power loss.
        mode: The permissions of new files, less the umask.
        on_error: Called with the exception of each failure, in place of a line on stderr.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        *,
        tz: tzinfo | str | None = None,
        exact_time: bool = False,
        fields: bool = True,
        default_agent: str = "app",
        max_bytes: int | None = None,
        backups: int | None = None,
        fsync: bool = False,
        mode: int = 0o600,
        on_error: Callable[[Exception], object] | None = None,
    ) -> None:
        self._renderer = RecordRenderer(
            tz=tz,
            exact_time=exact_time,
            fields=fields,
            default_agent=default_agent,
            in_agents_file=True,
        )
        self._appender = Appender(
            directory,
            max_bytes=max_bytes,
            backups=backups,
            fsync=fsync,
            mode=mode,
            on_error=on_error,
        )

    def __call__(
        self, logger: object, method_name: str, event_dict: MutableMapping[str, Any]
    ) -> MutableMapping[str, Any]:
        try:
            is_history = event_dict.get("history") is True
            record, file_name = self._renderer.render(method_name, event_dict, is_history)
            data = f"{record}\n".encode()
        except Exception as error:  # out of memory or of stack
            self._appender.report(error)
        else:
            self._appender.append(file_name, data)
        return event_dict

    @property
    def directory(self) -> str:
        """The folder's absolute path."""
        return self._appender.directory

    @property
    def failures(self) -> int:
        """How many writes and rotations have failed."""
        return self._appender.failures

    def close(self) -> None:
        """Close the open files. A later record opens its file again."""
        self._appender.close()
