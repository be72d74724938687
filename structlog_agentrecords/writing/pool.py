"""The bounded set of open files that all of a process's writers share, and its lock."""

from __future__ import annotations

import errno
import os
from _thread import RLock
from collections import OrderedDict
from time import monotonic

from .open_file import SELECT_LIMIT, OpenFile

_MAX_FILES = 4096
_FILES_WHERE_LIMIT_IS_UNKNOWN = 128
_MAX_LOW_FILES = SELECT_LIMIT // 4
# A file that was erased or deleted takes up space for as long as it is open.
_MAX_IDLE_SECONDS = 60

Key = tuple[object, str]
"""A writer's token, and a file's name."""


class Pool:
    """Hold `lock` to use it. `is_busy` then tells a thread that it has interrupted itself."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.is_busy = False
        self.files: OrderedDict[Key, OpenFile] = OrderedDict()
        """The least recently refreshed comes first."""

    def refresh(self, key: Key, file: OpenFile) -> None:
        """Put *file* last, make room for it, and see that it is open."""
        self.files[key] = file
        self.files.move_to_end(key)
        capacity, idle_since = _capacity(), monotonic() - _MAX_IDLE_SECONDS
        while len(self.files) > 1:
            oldest_key, oldest = next(iter(self.files.items()))
            if len(self.files) <= capacity and oldest.refreshed_at > idle_since:
                break
            self._close(oldest_key)
        try:
            file.refresh()
        except OSError as error:
            if error.errno not in (errno.EMFILE, errno.ENFILE):
                raise
            for other in self.files.values():
                other.close()
            file.refresh()
        if len(self.files) > _MAX_LOW_FILES and file.fd < SELECT_LIMIT:
            file.move_above_select_limit()

    def close_files(self, token: object = None) -> None:
        """Close one writer's files, or everyone's. This takes the lock itself."""
        with self.lock:
            # The append that we interrupted is using one; the pool closes them in time.
            if self.is_busy:
                return
            try:
                self.is_busy = True
                for key in [key for key in self.files if token in (None, key[0])]:
                    self._close(key)
            finally:
                self.is_busy = False

    def _close(self, key: Key) -> None:
        self.files[key].close()
        del self.files[key]

    def reset_after_fork(self) -> None:
        """In a child, the lock's holder is gone, and offsets and file locks are the parent's."""
        self.lock = RLock()
        self.is_busy = False
        for file in self.files.values():
            file.close()


def _capacity() -> int:
    """A quarter of the process's descriptors."""
    if not hasattr(os, "sysconf"):
        return _FILES_WHERE_LIMIT_IS_UNKNOWN
    limit = os.sysconf("SC_OPEN_MAX")
    return _MAX_FILES if limit < 0 else min(limit // 4, _MAX_FILES)


POOL = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.reset_after_fork)
