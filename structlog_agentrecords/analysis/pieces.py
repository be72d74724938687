"""Files on any fsspec file system, cut at record starts into pieces that are read apart."""

from __future__ import annotations

import codecs
import copy
import errno
import io
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from glob import has_magic
from typing import Any

import fsspec

from ..format.blocks import Block
from ..format.decoding import Decoder
from ..format.grammar import FIRST_LINE
from ..format.splitter import BLOCK_BYTES
from ..format.turns import TURN_LINE
from ..reading.file_names import read_file_name
from ..reading.opening import DamagedArchiveError, chunks
from ..reading.options import FileParser, Options
from ..reading.scanning import split
from ..reading.sources import Input, Source, find_inputs, places_of
from .table import File

_REQUEST_BYTES = 8 * 1024 * 1024
_LOOK_BYTES = 64 * 1024
# A parser that begins at such a line reads on as one that had read all before it would.
_START_OF_RECORD = re.compile(f"(?=[0-9]){FIRST_LINE}".encode())
_START_OF_TURN = re.compile(TURN_LINE.encode())


@dataclass
class Piece:
    """Whole records: the bytes of a file from `start` up to `end`."""

    found: Input
    file_system: Any
    path: str
    start: int
    end: int
    newline: str | None = None
    """The file's line end, where a piece alone could not tell."""
    line: int = 1
    checksum: int = 0
    """Of the bytes that have been read."""

    def open(self, options: Options) -> File:
        options = copy.copy(options)
        options.newline = self.newline or options.newline
        parser = FileParser(self.found, options)
        parser.splitter.line = self.line
        return File(self.found.path, parser, split(parser, self._chunks(), self.found))

    def _chunks(self) -> Iterator[bytes]:
        self.checksum = 0
        for chunk in chunks(_reader(self, _REQUEST_BYTES).read, BLOCK_BYTES, None):
            self.checksum = zlib.crc32(chunk, self.checksum)
            yield chunk


class _Bytes(io.RawIOBase):
    """A piece, by requests for ranges: some file systems share one position among open files."""

    def __init__(self, piece: Piece) -> None:
        self._piece = piece
        self._position = piece.start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece, start = self._piece, self._position
        # A file that could not be measured has size 0, and is asked for the sake of the error.
        if start >= piece.end and piece.found.size:
            return 0
        end = min(start + len(buffer), piece.end)
        data = piece.file_system.cat_file(piece.path, start=start, end=end)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _reader(piece: Piece, buffer_size: int = _LOOK_BYTES) -> io.BufferedReader:
    return io.BufferedReader(_Bytes(piece), max(1, min(buffer_size, piece.end - piece.start)))


def find_files(source: Source, storage_options: dict[str, Any]) -> list[Piece]:
    """Each file of *source* once, as a whole piece."""
    files: dict[object, Piece] = {}
    for place in places_of(source):
        if not isinstance(place, str):
            raise TypeError("to_dask takes paths and URLs; use to_pandas for a file object")
        for file in _list_url(place, storage_options) if "://" in place else _list_path(place):
            files.setdefault(file.found.identity or (file.file_system, file.path), file)
    return list(files.values())


def _list_path(place: str) -> Iterator[Piece]:
    local = fsspec.filesystem("file")
    for found in find_inputs([place]):
        if found.is_named and found.identity is None:
            raise ValueError(f"to_dask reads each file twice, so it cannot read the pipe {place}")
        # A worker may have another working directory.
        yield Piece(found, local, os.path.abspath(found.path or ""), 0, found.size)


def _list_url(url: str, storage_options: dict[str, Any]) -> list[Piece]:
    """A file, folder or pattern, by the rules for a local one."""
    system, place = fsspec.core.url_to_fs(url, **storage_options)
    system.invalidate_cache()
    is_pattern = has_magic(place) and not system.exists(place)
    matches = system.glob(place, detail=True) if is_pattern else {place: system.info(place)}
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "No file matches the pattern", url)
    files = []
    for match, details in matches.items():
        is_folder = details["type"] == "directory"
        listing = _list_folder(system, match) if is_folder else {match: details}
        for path, info in listing.items():
            size = len(system.cat_file(path)) if info["size"] is None else info["size"]
            found = Input(system.unstrip_protocol(path), not (is_pattern or is_folder), size=size)
            files.append(Piece(found, system, path, 0, size))
    return sorted(files, key=lambda file: (file.found.name.family, file.found.name.age))


def _list_folder(system: Any, folder: str) -> dict[str, Any]:
    return {
        path: info
        for path, info in system.find(folder, detail=True).items()
        if read_file_name(path).is_turns is not None
        and not any(part.startswith(".") for part in path.removeprefix(folder).split("/"))
    }


def cut(file: Piece, options: Options, size: int) -> list[Piece]:
    """*file* in pieces of about *size*. An archive, or text that is not UTF-8, stays whole."""
    try:
        if options.codec not in (None, "utf-8") or not _is_plain(file):
            return [file]
        return _cut_plain(file, options, size)
    except (OSError, DamagedArchiveError):
        return [file]  # reading it reports the cause


def _is_plain(file: Piece) -> bool:
    """Whether unpacking and decoding leave the file's start as it is."""
    start = _reader(file).read(_LOOK_BYTES).removeprefix(codecs.BOM_UTF8)
    unpacked = next(chunks(_reader(file).read, _LOOK_BYTES, None), b"")
    return start.startswith(Decoder("utf-8").feed(unpacked, final=True))


def _cut_plain(file: Piece, options: Options, size: int) -> list[Piece]:
    first = _first_block(file, options)
    if first is None:
        return [file]
    is_crlf = first != _first_block(replace(file, newline="\n"), options)
    newline = options.newline or ("\r\n" if is_crlf else "\n")
    pattern = _START_OF_TURN if first.is_turns else _START_OF_RECORD
    # What stands before the first record is one problem, so it stays with that record.
    lines = enumerate(_lines_after(file, 0), start=2)
    least = next((start for line, (start, _) in lines if line > first.line), file.end)
    starts = [0]
    while (offset := max(starts[-1] + size, least)) < file.end:
        following = _lines_after(file, offset - 1)
        start = next((at for at, line in following if pattern.match(line.rstrip(b"\r\n"))), None)
        if start is None:
            break
        starts.append(start)
    spans = zip(starts, [*starts[1:], file.end], strict=True)
    return [replace(file, start=start, end=end, newline=newline) for start, end in spans]


def _first_block(file: Piece, options: Options) -> Block | None:
    return next((item for item in file.open(options).items if isinstance(item, Block)), None)


def _lines_after(file: Piece, offset: int) -> Iterator[tuple[int, bytes]]:
    """Where each line that starts after *offset* does, and its beginning."""
    reader = _reader(replace(file, start=offset))
    is_line_start = False
    while part := reader.readline(_LOOK_BYTES):
        if is_line_start:
            yield offset, part
        offset += len(part)
        is_line_start = part.endswith(b"\n")
