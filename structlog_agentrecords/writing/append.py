"""The one path by which records reach the disk. It reports the disk's failures, never raises them.

A signal handler can raise after any call in here, as a tool's timeout does. That exception gets
through, so every step leaves a state that the next record can start from.

The LibreFang hook loads this module, so it needs only the standard library. Without `max_bytes`
it never calls `flock`.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from collections.abc import Callable
from time import monotonic

from ..format.interruptions import reraise_interruption
from .disk_errors import reraise_unless_from_disk
from .disk_options import DiskOptions
from .open_file import OpenFile
from .pool import POOL
from .rotation import Rotation

# A file system whose inode numbers drift must not hold a record up for ever.
_MAX_ROTATION_ATTEMPTS = 100


class Appender:
    """Appends records to the files of one folder."""

    def __init__(self, directory: str | os.PathLike[str], options: DiskOptions) -> None:
        self._token = object()  # It marks our files in the pool, and a pickled copy gets its own.
        self.directory = _absolute_folder(directory)
        self.failures = 0
        self._options = options
        self._rotation = (
            None if options.max_bytes is None else Rotation(options.max_bytes, options.backups)
        )
        self._causes_said: set[object] = set()
        self._threads_in_on_error: set[int] = set()

    def append(self, file_name: str, data: bytes) -> None:
        """Add one record, with its final LF, to the end of a file."""
        key = (self._token, file_name)
        rotation_failures: list[OSError] = []
        try:
            with POOL.lock:
                if POOL.is_busy:
                    self._append_unpooled(file_name, data)
                    return
                try:
                    POOL.is_busy = True
                    file = POOL.files.get(key) or self._new_file(file_name)
                    if monotonic() > file.trusted_until:
                        POOL.refresh(key, file)
                    if self._rotation is not None:
                        for _ in range(_MAX_ROTATION_ATTEMPTS):
                            if self._rotation.write(file, data, rotation_failures):
                                return
                            POOL.refresh(key, file)
                            if rotation_failures:
                                break
                    while not file.write(data):
                        POOL.refresh(key, file)
                finally:
                    POOL.is_busy = False
        except OSError as error:
            reraise_unless_from_disk(error)
            if error.filename is None:
                error.filename = os.path.join(self.directory, file_name)
            self.report(error)
        for failure in rotation_failures:
            self.report(failure, "rotate")

    def _new_file(self, file_name: str) -> OpenFile:
        return OpenFile(os.path.join(self.directory, file_name), self._options)

    def _append_unpooled(self, file_name: str, data: bytes) -> None:
        """For a signal handler or finalizer that logs in the middle of this thread's append."""
        file = self._new_file(file_name)
        try:
            file.refresh()
            while not file.write(data):
                file.refresh()
        finally:
            file.close()

    def report(self, error: Exception, action: str = "write") -> None:
        """Count a failure, and tell `on_error`, or else stderr once for each cause."""
        with POOL.lock:
            self.failures += 1
        thread = get_ident()
        # An `on_error` that logs would fail in its turn, without end.
        if self._options.on_error is None or thread in self._threads_in_on_error:
            self._say_once(f"cannot {action} records", error)
            return
        try:
            self._threads_in_on_error.add(thread)
            self._options.on_error(error)
        except Exception as callback_error:
            reraise_interruption(callback_error)
            self._say_once("on_error raised", callback_error)
        finally:
            self._threads_in_on_error.discard(thread)

    def _say_once(self, what: str, error: Exception) -> None:
        cause = (what, type(error), getattr(error, "errno", None))
        if cause in self._causes_said:
            return
        self._causes_said.add(cause)
        try:
            detail = " ".join(f"{type(error).__name__}: {error}".split())
            sys.stderr.write(f"structlog-agentrecords: {what}: {detail}\n")
        except Exception as stderr_error:
            reraise_interruption(stderr_error)

    def close(self) -> None:
        """Close the open files. A later record opens its file again."""
        POOL.close_files(self._token)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # A finalizer must not wait, and at exit this module's names may be gone.
        if not is_finalizing() and POOL.lock.acquire(blocking=False):
            try:
                self.close()
            finally:
                POOL.lock.release()


def _absolute_folder(directory: str | os.PathLike[str]) -> str:
    """Fixed now, so that a later change of the working directory moves nothing."""
    if not isinstance(directory, str | os.PathLike):
        raise TypeError(f"directory must be a path, not {directory!r}")
    path = os.fsdecode(directory)
    if not path or b"\0" in os.fsencode(path):
        raise ValueError(f"directory must name a folder, not {path!r}")
    return os.path.abspath(os.path.expanduser(path))
