"""The one path by which records reach the disk. It reports failures and never raises them.

The LibreFang hook loads this module, so it imports nothing that is slow to load.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from time import monotonic

from .disk_options import DiskOptions
from .open_file import OpenFile
from .pool import POOL
from .rotation import Rotation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A file system whose inode numbers drift must not hold a record up for ever.
_MAX_REOPENINGS = 100
_RENAMES_OPEN_FILES = os.name != "nt"


class Appender:
    """Appends records to the files of one folder."""

    def __init__(
        self, directory: str | os.PathLike[str], options: DiskOptions | None = None, **old: Any
    ) -> None:
        options = options or DiskOptions(**old)
        self._files: dict[str, OpenFile] = {}
        self.directory = _absolute_folder(directory)
        self.failures = 0
        self._rotation = (
            None if options.max_bytes is None else Rotation(options.max_bytes, options.backups)
        )
        self._fsync = options.fsync
        self._mode = options.mode
        self._on_error = options.on_error
        self._causes_said: set[object] = set()
        self._threads_in_on_error: set[int] = set()

    def append(self, file_name: str, data: bytes) -> None:
        """Add one record, with its final LF, to the end of a file."""
        try:
            with POOL.lock:
                if POOL.is_busy:
                    self._append_unpooled(file_name, data)
                    return
                try:
                    POOL.is_busy = True
                    file = self._files.get(file_name)
                    if file is None or (
                        monotonic() > file.recheck_at and not file.is_at_its_path()
                    ):
                        file = self._reopen(file_name)
                    if self._rotation is None:
                        file.write(data)
                        return
                    rotation_error = self._write_rotating(self._rotation, file_name, data)
                finally:
                    POOL.is_busy = False
            if rotation_error is not None:
                self.report(rotation_error, "rotate")
        except (OSError, ValueError, MemoryError, RecursionError) as error:
            if isinstance(error, OSError) and error.errno and error.filename is None:
                error.filename = os.path.join(self.directory, file_name)
            self.report(error)

    def _append_unpooled(self, file_name: str, data: bytes) -> None:
        """For a signal handler or finalizer that logs in the middle of this thread's append."""
        file = OpenFile(os.path.join(self.directory, file_name), self._mode, self._fsync)
        try:
            file.write(data)
        finally:
            os.close(file.fd)

    def _reopen(self, file_name: str) -> OpenFile:
        if file_name in self._files:
            POOL.close(self._files[file_name])
        path = os.path.join(self.directory, file_name)
        return POOL.open(self._files, file_name, path, self._mode, self._fsync)

    def _write_rotating(self, rotation: Rotation, file_name: str, data: bytes) -> OSError | None:
        """Write the record even if rotation fails, and return that failure."""
        file = self._files[file_name]
        failure = None
        for _ in range(_MAX_REOPENINGS):
            try:
                may_rotate = rotation.lock(file.fd, file.path)
            except OSError as error:
                failure = error
                break
            try:
                if file.is_at_its_path():
                    size = file.size()
                    if not may_rotate or size == 0 or size + len(data) <= rotation.max_bytes:
                        file.write(data)
                        return None
                    if not _RENAMES_OPEN_FILES:
                        POOL.close(file)
                    try:
                        rotation.rotate(file.path)
                    except OSError as error:
                        failure = error
            finally:
                if file_name in self._files:
                    rotation.unlock(file.fd)
            file = self._reopen(file_name)
            if failure is not None:
                break
        file.write(data)
        return failure

    def report(self, error: Exception, action: str = "write") -> None:
        """Count a failure, and tell `on_error`, or else stderr once for each cause."""
        with POOL.lock:
            self.failures += 1
        thread = get_ident()
        # An `on_error` that logs would fail in its turn, without end.
        if self._on_error is None or thread in self._threads_in_on_error:
            self._say_once(f"cannot {action} records", error)
            return
        self._threads_in_on_error.add(thread)
        try:
            self._on_error(error)
        except Exception as callback_error:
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
        except Exception:
            return

    def close(self) -> None:
        """Close the open files. A later record opens its file again."""
        with POOL.lock:
            # The append that we interrupted is using one; the pool closes them in time.
            if POOL.is_busy:
                return
            try:
                POOL.is_busy = True
                for file in list(self._files.values()):
                    POOL.close(file)
            finally:
                POOL.is_busy = False

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # A finalizer must not wait, and at exit this module's names may be gone.
        if (
            self.__dict__.get("_files")
            and not is_finalizing()
            and POOL.lock.acquire(blocking=False)
        ):
            try:
                self.close()
            finally:
                POOL.lock.release()

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_files": {}, "_threads_in_on_error": set()}


def _absolute_folder(directory: str | os.PathLike[str]) -> str:
    """Fixed now, so that a later change of the working directory moves nothing."""
    if not isinstance(directory, str | os.PathLike):
        raise TypeError(f"directory must be a path, not {directory!r}")
    path = os.fsdecode(directory)
    if not path or "\0" in path:
        raise ValueError(f"directory must name a folder, not {path!r}")
    return os.path.abspath(os.path.expanduser(path))
