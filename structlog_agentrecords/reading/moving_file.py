"""Reading a file that may be rotated meanwhile, without holding a descriptor for each file."""

from __future__ import annotations

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from .sources import MARK_BYTES, Input, identity_of

MAX_OPEN_FILES = 32
_MAX_SEARCHES = 5


class MovingFile:
    """A regular file that is found again after a rename, or in its copy after `copytruncate`.

    An inode number alone does not identify a file: a new file can get a deleted one's, and a
    truncated file keeps its own. So the file must also hold the last bytes that were seen in it.
    """

    def __init__(self, found: Input, *, stays_open: bool) -> None:
        self.path = found.path or ""
        self.identity = found.identity
        self.size = found.size
        """How long the file is known to have been."""
        self.offset = 0
        self.stays_open = stays_open
        self.is_gone = False
        _, self._stem, self._extension = found.name.family
        self._mark, self._mark_end = found.mark, found.size if found.mark else 0
        self._file: io.FileIO | None = None

    def read(self, size: int) -> bytes:
        """The next bytes. It raises `FileNotFoundError` if some are known to be lost."""
        data = self._read(size)
        if self.is_gone and self.offset < self.size:
            raise FileNotFoundError(errno.ENOENT, "Removed while it was being read", self.path)
        if (end := self.offset + len(data)) > self._mark_end:
            before = self._mark if self._mark_end == self.offset else b""
            self._mark, self._mark_end = (before + data[-MARK_BYTES:])[-MARK_BYTES:], end
        self.offset = end
        return data

    def locate(self) -> None:
        """Bring `identity` and `is_gone` up to date."""
        self._read(0)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _read(self, size: int) -> bytes:
        if self.is_gone:
            return b""
        if self._file is not None and (data := self._read_if_marked(self._file, size)) is not None:
            return data
        self.close()
        for path, may_be_copy in self._candidates():
            with suppress(FileNotFoundError), ExitStack() as opened:
                file = opened.enter_context(io.FileIO(path))
                identity = identity_of(path, os.fstat(file.fileno()))
                if identity != self.identity and not may_be_copy:
                    continue
                if (data := self._read_if_marked(file, size)) is not None:
                    self.path, self.identity = path, identity
                    if self.stays_open:
                        self._file = file
                        opened.pop_all()
                    return data
        self.is_gone = True
        return b""

    def _read_if_marked(self, file: io.FileIO, size: int) -> bytes | None:
        file.seek(self.offset)
        data = file.read(size)
        # The check comes last, as the file can be truncated at any moment.
        file.seek(self._mark_end - len(self._mark))
        return data if file.read(len(self._mark)) == self._mark else None

    def _candidates(self) -> Iterator[tuple[str, bool]]:
        """Where the file itself may be, and then the rotations that may be copies of it."""
        yield self.path, False
        for _ in range(_MAX_SEARCHES):  # it can be renamed again while we search
            yield from ((path, False) for path in self._rotations())
        if self._mark:
            yield from ((path, True) for path in self._rotations() if path != self.path)

    def _rotations(self) -> list[str]:
        """The files beside it whose names could be its own after a rotation."""
        folder = os.path.dirname(self.path)
        rotation = re.compile(
            rf"{re.escape(self._stem)}(?:[._-][0-9][0-9._T-]*)?(?i:{re.escape(self._extension)}).*"
        )
        with suppress(FileNotFoundError):
            names = sorted(filter(rotation.fullmatch, os.listdir(folder or ".")))
            return list(filter(os.path.isfile, (os.path.join(folder, name) for name in names)))
        return []
