"""One file open for appending, to which a record is added whole and on a line of its own."""

from __future__ import annotations

import errno
import os
from os import SEEK_CUR, SEEK_END, SEEK_SET, lseek
from time import monotonic

from . import replacement
from .disk_errors import reraise_unless_from_disk
from .disk_options import DiskOptions

_FLAGS = (
    os.O_RDWR  # Reading is for the last byte.
    | os.O_APPEND
    | os.O_CREAT
    | getattr(os, "O_BINARY", 0)
    | getattr(os, "O_NONBLOCK", 0)  # A named pipe must not hang the agent.
    | replacement.COOPERATES
)
# select() takes no descriptor from here up.
SELECT_LIMIT = 1024
_COMPARED_BYTES = 64


class OpenFile:
    """It starts closed. Call `refresh` before a write whenever `trusted_until` has passed."""

    def __init__(self, folder: str, name: str, options: DiskOptions) -> None:
        self.name = name
        self.path = os.path.join(folder, name)
        self.fd = -1
        self.refreshed_at = self.trusted_until = 0.0
        self._mode = options.mode
        self._fsync = options.fsync
        self._erase_flag = replacement.flag_path(_real_folder(self.path) or folder)
        self._identity = (0, 0)
        self._end = 0
        self._is_shared = False

    def refresh(self) -> None:
        """Make sure that this is the file at `path` now."""
        self.refreshed_at = monotonic()
        is_erasing = os.access(self._erase_flag, os.F_OK)
        if self.fd < 0 or self.size_at_path() is None:
            self._open()
        if not is_erasing:
            self.trusted_until = self.refreshed_at + replacement.TRUST_SECONDS

    def size_at_path(self) -> int | None:
        """The file's size, or `None` if it was renamed, deleted or replaced."""
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        except OSError as error:
            reraise_unless_from_disk(error)
            return None
        return status.st_size if (status.st_dev, status.st_ino) == self._identity else None

    def _open(self) -> None:
        self.close()
        self._identity, self._end = (0, 0), 0
        folder = os.path.dirname(self.path)
        if not os.access(folder, os.F_OK):
            _make_folder(folder, self._fsync)
        # A signal handler can run after a call, but not after unpacking: this leaks nothing.
        [self.fd] = map(os.open, [self.path], [_FLAGS], [self._mode])
        if self._fsync:
            sync_folder(folder)
        status = os.fstat(self.fd)
        self._identity = (status.st_dev, status.st_ino)

    def move_above_select_limit(self) -> None:
        """Leave the low descriptor to the application, if there is a high one to be had."""
        import fcntl

        low = self.fd
        try:
            [self.fd] = map(fcntl.fcntl, [low], [fcntl.F_DUPFD_CLOEXEC], [SELECT_LIMIT])
        except OSError as error:
            reraise_unless_from_disk(error)
        else:
            os.close(low)

    def close(self) -> None:
        # Forget it first: a child forked in between must not close the number's next owner.
        fd, self.fd, self.trusted_until = self.fd, -1, 0.0
        try:
            if fd >= 0:
                os.close(fd)
        except OSError as error:
            reraise_unless_from_disk(error)

    def write(self, data: bytes) -> bool:
        """Append a record. `False` says that `erase` replaced the file: refresh, and repeat."""
        fd = self.fd
        size = lseek(fd, 0, SEEK_END)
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
            self._end = lseek(fd, 0, SEEK_CUR)
            if self._end - written > size:
                self._repair_line_before(self._end - written, data)
        if self._fsync:
            os.fsync(fd)
        return monotonic() <= self.trusted_until or self._is_record_kept()

    def _is_record_kept(self) -> bool:
        replacement.wait_for_replacement(
            replacement.ready_path(self._erase_flag, self._identity[1])
        )
        if os.fstat(self.fd).st_nlink > 0 or self.size_at_path() is not None:
            return True
        return not replacement.was_left_behind(self.fd, lseek(self.fd, 0, SEEK_CUR))

    def _read(self, offset: int, count: int) -> bytes:
        lseek(self.fd, offset, SEEK_SET)  # Windows has no `pread`.
        return os.read(self.fd, count)

    def _is_torn(self, size: int) -> bool:
        if size == 0 or self._read(size - 1, 1) == b"\n":
            return False
        # Another process may be half way through a record: an empty write waits for it.
        os.write(self.fd, b"")
        if lseek(self.fd, 0, SEEK_END) == size:
            return True
        self._is_shared = True
        return False

    def _repair_line_before(self, start: int, data: bytes) -> None:
        """End a line that another process tore between our check and our write.

        The last byte of its record, which was never acknowledged, becomes the LF.
        """
        found = self._read(start - 1, 1 + _COMPARED_BYTES)
        lseek(self.fd, self._end, SEEK_SET)
        if b"\n" in found[:2] or not found[1:].startswith(data[:_COMPARED_BYTES]):
            return
        with open(self.path, "r+b", buffering=0) as file:
            if os.path.sameopenfile(file.fileno(), self.fd):
                file.seek(start - 1)
                file.write(b"\n")


def _real_folder(path: str) -> str | None:
    """Where the file is, if *path* is a symbolic link. `erase` does its work there."""
    try:
        os.readlink(path)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOENT):
            raise
        return None
    return os.path.dirname(os.path.realpath(path))


def _make_folder(folder: str, fsync: bool) -> None:
    """`os.makedirs` would swallow a signal handler's `TimeoutError`."""
    parent = os.path.dirname(folder)
    if parent != folder and not os.access(parent, os.F_OK):
        _make_folder(parent, fsync)
    try:
        os.mkdir(folder)
    except FileExistsError:
        return
    if fsync:
        sync_folder(parent)


def sync_folder(folder: str) -> None:
    """A new name survives a power loss only once its folder is synced, where that can be done."""
    try:
        [fd] = map(os.open, [folder], [os.O_RDONLY])
        try:
            os.fsync(fd)
        finally:
            os.close(fd)
    except OSError as error:
        reraise_unless_from_disk(error)
