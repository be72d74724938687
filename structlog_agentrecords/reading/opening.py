"""An input's bytes, unpacked if it is an archive, without a descriptor held for each file."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, cast

from ..format.decoding import to_utf8
from .sources import Input, identity_of

MAX_OPEN_FILES = 32
_MAX_SEARCHES = 5
_MAGIC_BYTES = 6

Read = Callable[[int], bytes]


class DamagedArchiveError(Exception):
    pass


class MovingFile:
    """A regular file that is found again if rotation renames it between two reads."""

    def __init__(self, found: Input, *, stays_open: bool) -> None:
        self.path = found.path or ""
        self.offset = 0
        self.stays_open = stays_open
        self._identity = found.identity
        self._file: io.FileIO | None = None

    def read(self, size: int) -> bytes:
        data = self.read_at(self.offset, size)
        self.offset += len(data)
        return data

    def read_at(self, offset: int, size: int) -> bytes:
        file = self._file = self._file or self._open()
        try:
            file.seek(offset)
            return file.read(size)
        finally:
            if not self.stays_open:
                self.close()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _open(self) -> io.FileIO:
        for path in self._candidates():
            with suppress(FileNotFoundError):
                file = io.FileIO(path)
                if identity_of(path, os.fstat(file.fileno())) == self._identity:
                    self.path = path
                    return file
                file.close()
        raise FileNotFoundError(errno.ENOENT, "Removed while it was being read", self.path)

    def _candidates(self) -> Iterator[str]:
        yield self.path
        folder = os.path.dirname(self.path) or "."
        for _ in range(_MAX_SEARCHES):
            for name in os.listdir(folder):
                path = os.path.join(folder, name)
                with suppress(OSError):
                    if identity_of(path, os.stat(path)) == self._identity:
                        yield path


def stream_reader(stream: IO[Any]) -> tuple[Read, str | None]:
    """How to read a file object's bytes as they come, and their encoding if it is known."""
    encoding = None
    if isinstance(stream, io.TextIOWrapper) and _rewind_read_ahead(stream):
        # Text mode would turn a CR in a message into a line end, and so into a forged record.
        stream, encoding = stream.buffer, stream.encoding
    elif isinstance(stream.read(0), str):
        return lambda size: to_utf8(stream.read(size)), "utf-8"
    return getattr(stream, "read1", stream.read), encoding


def _rewind_read_ahead(stream: io.TextIOWrapper) -> bool:
    """Whether the bytes beneath *stream* now stand where its text does."""
    try:
        if stream.seekable():
            stream.seek(stream.tell())
        else:
            stream.reconfigure(errors=stream.errors)  # refused once it has read ahead
    except OSError:
        return False
    return True


def input_chunks(
    found: Input, size: int, *, stays_open: bool, on_bytes: Callable[[int], object] | None
) -> Iterator[bytes]:
    """The unpacked bytes of a file on disk."""
    is_pipe = found.identity is None
    file = io.FileIO(found.path or "") if is_pipe else MovingFile(found, stays_open=stays_open)
    try:
        yield from chunks(file.read, size, on_bytes)
    finally:
        file.close()


def chunks(read: Read, size: int, on_bytes: Callable[[int], object] | None) -> Iterator[bytes]:
    """All that *read* gives, unpacked if it starts as an archive does."""
    raw = _Peeked(read, size, on_bytes)
    archive = _open_archive(raw)
    if archive is None:
        yield from iter(lambda: raw.read(size), b"")
        return
    with archive:
        while True:
            try:
                data = archive.read1(size)
            except Exception as error:  # each codec has errors of its own
                raise DamagedArchiveError(f"the archive is cut off or damaged: {error}") from None
            if not data:
                return
            yield data


class _Peeked:
    def __init__(self, read: Read, size: int, on_bytes: Callable[[int], object] | None) -> None:
        self._read = read
        self._on_bytes = on_bytes
        self.start = bytearray()  # drops its front without a copy; gzip reads byte by byte
        while len(self.start) < _MAGIC_BYTES and (more := read(size)):
            self.start += more

    def read(self, size: int) -> bytes:
        data = bytes(self.start[:size]) or self._read(size)
        del self.start[:size]
        if self._on_bytes is not None:
            self._on_bytes(len(data))
        return data


def _open_archive(raw: _Peeked) -> io.BufferedIOBase | None:
    """Python can be built without these modules, so each is loaded only when needed."""
    file = cast("IO[bytes]", raw)
    if raw.start.startswith(b"\x1f\x8b"):
        import gzip

        return gzip.GzipFile(fileobj=file, mode="rb")
    if raw.start.startswith(b"BZh") and raw.start[3:4].isdigit():
        import bz2

        return bz2.BZ2File(file)
    if raw.start.startswith(b"\xfd7zXZ\0"):
        import lzma

        return lzma.LZMAFile(file)
    return None
