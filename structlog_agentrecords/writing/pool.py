"""The bounded set of open files that all of a process's writers share, and its lock."""

from __future__ import annotations

import errno
import os
from _thread import RLock

from .open_file import OpenFile

_MAX_FILES = 4096
_FILES_WHERE_LIMIT_IS_UNKNOWN = 128
# select() takes no descriptor from here up, so the lower ones are left to the application.
_SELECT_LIMIT = 1024
_MAX_LOW_FILES = _SELECT_LIMIT // 4


class Pool:
    """Hold `lock` to use it. `is_busy` then tells a thread that it has interrupted itself."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.is_busy = False
        # Oldest first, each with the table in which its writer looks it up, and its key there.
        self._files: dict[OpenFile, tuple[dict[str, OpenFile], str]] = {}

    def open(
        self, table: dict[str, OpenFile], name: str, path: str, mode: int, fsync: bool
    ) -> OpenFile:
        capacity = _capacity()
        while len(self._files) >= capacity:
            self.close(next(iter(self._files)))
        try:
            file = OpenFile(path, mode, fsync)
        except OSError as error:
            if error.errno not in (errno.EMFILE, errno.ENFILE):
                raise
            self._close_all()
            file = OpenFile(path, mode, fsync)
        if len(self._files) >= _MAX_LOW_FILES:
            _move_above_select_limit(file)
        self._files[file] = (table, name)
        table[name] = file
        return file

    def close(self, file: OpenFile) -> None:
        # Forgotten first: a child forked in between must not close the number's next owner.
        table, name = self._files[file]
        table.pop(name, None)
        del self._files[file]
        try:
            os.close(file.fd)
        except OSError:
            return

    def _close_all(self) -> None:
        for file in list(self._files):
            self.close(file)

    def start_afresh(self) -> None:
        """In a forked child: the lock's holder is gone, and offsets and file locks are shared."""
        self.lock = RLock()
        self.is_busy = False
        self._close_all()


def _capacity() -> int:
    """A quarter of the process's descriptors."""
    if not hasattr(os, "sysconf"):
        return _FILES_WHERE_LIMIT_IS_UNKNOWN
    limit = os.sysconf("SC_OPEN_MAX")
    return _MAX_FILES if limit < 0 else max(1, min(limit // 4, _MAX_FILES))


def _move_above_select_limit(file: OpenFile) -> None:
    import fcntl

    low = file.fd
    try:
        file.fd = fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, _SELECT_LIMIT)
    except OSError:
        return
    os.close(low)


POOL = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.start_afresh)
