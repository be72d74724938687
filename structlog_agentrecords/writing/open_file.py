"""One file open for appending, to which a record is added whole and on a line of its own."""

from __future__ import annotations

import errno
import os
from time import monotonic

_NO_TRANSLATION = getattr(os, "O_BINARY", 0)
# Read access is for the last byte. Without O_NONBLOCK a named pipe could hang the agent.
_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | _NO_TRANSLATION | getattr(os, "O_NONBLOCK", 0)
_RECHECK_SECONDS = 0.5


class OpenFile:
    __slots__ = ("_end", "_fsync", "_is_shared", "fd", "path", "recheck_at")

    def __init__(self, path: str, mode: int, fsync: bool) -> None:
        self.path = path
        folder = os.path.dirname(path)
        try:
            self.fd = os.open(path, _FLAGS, mode)
        except FileNotFoundError:
            _make_folder(folder, fsync)
            self.fd = os.open(path, _FLAGS, mode)
        if fsync:
            _sync_folder(folder)
        self.recheck_at = monotonic() + _RECHECK_SECONDS
        self._fsync = fsync
        self._end = 0
        self._is_shared = False

    def is_at_its_path(self) -> bool:
        self.recheck_at = monotonic() + _RECHECK_SECONDS
        try:
            return os.path.samestat(os.stat(self.path), os.fstat(self.fd))
        except OSError:
            return False

    def size(self) -> int:
        return os.lseek(self.fd, 0, os.SEEK_END)

    def write(self, data: bytes) -> None:
        fd = self.fd
        size = os.lseek(fd, 0, os.SEEK_END)
        # Where our own last record still ends the file, its last byte is known.
        if size != self._end:
            self._is_shared = self._end > 0 or self._is_shared
            if self._is_torn(size):
                data = b"\n" + data
        written = os.write(fd, data)
        if written != len(data):
            # The rest could land after another process's record, so it is not sent.
            # This write names the cause, or else ends the torn line.
            os.write(fd, b"\n")
            raise OSError(errno.EIO, "only part of the record was written")
        self._end = size + written
        if self._is_shared:
            start = os.lseek(fd, 0, os.SEEK_CUR) - written
            if start > size:
                self._part_from_torn_line(start, data)
        if self._fsync:
            os.fsync(fd)

    def _read(self, offset: int, count: int) -> bytes:
        os.lseek(self.fd, offset, os.SEEK_SET)
        return os.read(self.fd, count)

    def _is_torn(self, size: int) -> bool:
        if size == 0 or self._read(size - 1, 1) == b"\n":
            return False
        # Another process may be half way through a record: an empty write waits for it.
        os.write(self.fd, b"")
        if self.size() == size:
            return True
        self._is_shared = True
        return False

    def _part_from_torn_line(self, start: int, data: bytes) -> None:
        """Mend a line that another process tore between our check and our write.

        The last byte of its record, which was never acknowledged, becomes the LF.
        """
        found = self._read(start - 1, 64)
        if b"\n" in found[:2] or not found[1:].startswith(data[:63]):
            return
        with open(self.path, "r+b", buffering=0) as file:
            if os.path.sameopenfile(file.fileno(), self.fd):
                file.seek(start - 1)
                file.write(b"\n")


def _make_folder(folder: str, fsync: bool) -> None:
    existing = folder
    while not os.path.exists(existing) and existing != os.path.dirname(existing):
        existing = os.path.dirname(existing)
    os.makedirs(folder, exist_ok=True)
    while fsync and folder != existing:
        folder = os.path.dirname(folder)
        _sync_folder(folder)


def _sync_folder(folder: str) -> None:
    """A new name survives a power loss only once its folder is synced, where that can be done."""
    try:
        fd = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)
    except OSError:
        return
