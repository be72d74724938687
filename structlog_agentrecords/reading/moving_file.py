"""Reading a file that may be rotated meanwhile, without holding a descriptor for each file."""

from __future__ import annotations

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from .sources import Input, fingerprint, identity_of

MAX_OPEN_FILES = 32
_MAX_SEARCHES = 5


class MovingFile:
    """A regular file that is found again after a rename, or in its copy after `copytruncate`.

    An inode number alone does not identify a file: a new file can get a deleted one's, and a
    truncated file keeps its own. So the file must also have the fingerprint that it had.
    """

    def __init__(self, found: Input, *, stays_open: bool) -> None:
        self.path = found.path or ""
        self.identity = found.identity
        self.listed_size = found.size
        self.offset = 0
        self.stays_open = stays_open
        self.is_gone = False
        _, self._stem, self._extension = found.name.family
        self._fingerprint = found.fingerprint
        self._seen = found.size if found.fingerprint else 0  # the bytes that it was taken from
        self._file: io.FileIO | None = None

    def read(self, size: int) -> bytes:
        """The next bytes. It raises `FileNotFoundError` if some are known to be lost."""
        data = self._read(size)
        if self.is_gone and self.offset < self.listed_size:
            raise FileNotFoundError(errno.ENOENT, "Removed while it was being read", self.path)
        self.offset += len(data)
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
        if self._file is not None and (data := self._read_if_same(self._file, size)) is not None:
            return data
        self.close()
        for path, may_be_copy in self._candidates():
            with suppress(FileNotFoundError), ExitStack() as opened:
                file = opened.enter_context(io.FileIO(path))
                identity = identity_of(path, os.fstat(file.fileno()))
                if identity != self.identity and not may_be_copy:
                    continue
                if (data := self._read_if_same(file, size)) is not None:
                    self.path, self.identity = path, identity
                    if self.stays_open:
                        self._file = file
                        opened.pop_all()
                    return data
        self.is_gone = True
        return b""

    def _read_if_same(self, file: io.FileIO, size: int) -> bytes | None:
        file.seek(self.offset)
        data = file.read(size)
        seen = max(self._seen, self.offset + len(data))
        longer = fingerprint(file, seen) if seen > self._seen else self._fingerprint
        # The check comes last, as the file can be truncated at any moment.
        if fingerprint(file, self._seen) != self._fingerprint:
            return None
        self._seen, self._fingerprint = seen, longer
        return data

    def _candidates(self) -> Iterator[tuple[str, bool]]:
        """Where the file itself may be, and then the rotations that may be copies of it."""
        yield self.path, False
        for _ in range(_MAX_SEARCHES):  # it can be renamed again while we search
            yield from ((path, False) for path in self._rotations())
        if self._fingerprint:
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
