"""One open file as it was at one moment, and which of its bytes are to go.

The reader says on which lines the matching records start, so `erase` chooses what `read` would.
It also normalises what it reads, so the byte ranges are measured here, on the file's own lines.
"""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..format.decoding import codec_of
from ..format.errors import RecordError, UnreadRecordsError
from ..format.grammar import BOUNDARY, CLOCK, EMPTY_LINES, could_be_torn_year, is_torn_first_line
from ..reading.archives import archive_module, unpacked
from ..reading.opening import read_blocks
from ..reading.options import ReadOptions
from ..reading.parsing import FileParser
from ..reading.sources import Input

CHUNK_BYTES = 256 * 1024
# A record starts with one of these while it is being blanked, so that a rerun can finish it.
RECORD_MARK = "\0\x7f"
JSON_MARK = "\0\x1f"
# Seals and blanked records leave at least this many empty lines.
_MIN_PADDING_LINES = 24
_LINE_OR_EMPTY_LINES = re.compile(r"(?<=\n)\n++|.*+\n|.++")
_AT_BOUNDARY = re.compile(BOUNDARY, re.ASCII)
_AT_MARK = re.compile(f"\ufeff?\0*({RECORD_MARK}|{JSON_MARK})")
_JSON_START = re.compile(r"[\ufeff\s]*\{")
_COMPARED_BYTES = 64


class Span(NamedTuple):
    """A range of the unpacked bytes."""

    start: int
    end: int
    mark: str | None
    """The mark for this kind of record. `None` says that the range is padding."""


class Snapshot:
    def __init__(self, fd: int, found: Input, options: ReadOptions, *, is_writable: bool) -> None:
        self.fd = fd
        self._found = found
        self.options = options
        self.status = os.fstat(fd)
        self._is_writable = is_writable
        self.extend()
        self._first_bytes = os.pread(fd, min(self.size, _COMPARED_BYTES), 0)
        self.archive = archive_module(self._first_bytes)
        self._start = self.contents().read(CHUNK_BYTES)
        codec = codec_of(self._start, options.encoding)
        is_wide = "\n".encode(codec) != b"\n"
        # Either way, any text encodes back to the bytes that it came from.
        self._coding = (codec, "surrogatepass") if is_wide else ("utf-8", "surrogateescape")
        self.takes_appends = self.archive is None and not is_wide

    def extend(self) -> None:
        """Take in what has been appended. Only records that began before the snapshot match."""
        if self._is_writable:
            os.write(self.fd, b"")  # This waits for the end of a record that is being written.
        self.size = os.fstat(self.fd).st_size

    def contents(self) -> io.BufferedReader[Any]:
        """The unpacked bytes, from the start."""
        return io.BufferedReader(_Stream(unpacked(self._packed().read, CHUNK_BYTES)), CHUNK_BYTES)

    def _packed(self) -> _Stream:
        return _Stream(self.chunks(0, self.size))

    def chunks(self, start: int, end: int) -> Iterator[bytes]:
        while start < end:
            chunk = os.pread(self.fd, min(CHUNK_BYTES, end - start), start)
            if not chunk:
                raise _truncated()
            start += len(chunk)
            yield chunk

    def check_not_truncated(self) -> None:
        """After logrotate's `copytruncate`, our ranges would be those of other records."""
        pairs = zip(self._first_bytes, os.pread(self.fd, _COMPARED_BYTES, 0), strict=False)
        is_same_or_blanked = all(new in (old, ord("\n")) for old, new in pairs)
        if os.fstat(self.fd).st_size < self.size or not is_same_or_blanked:
            raise _truncated()

    def count(self) -> int:
        """How many records match. This is the pass that reports problems."""
        return sum(span.mark is not None for span in self._spans(self.options))

    def spans(self) -> Iterator[Span]:
        return self._spans(self.options.without_reports())

    def _spans(self, options: ReadOptions) -> Iterator[Span]:
        matches = self._matching_lines(options)
        next_match = next(matches, None)
        record: Span | None = None
        first_line, last_end = "", 0
        for number, start, end, line in self._lines():
            is_padded = start - last_end >= _MIN_PADDING_LINES and self.takes_appends
            if (record or is_padded) and number and self._ends_record(line, record):
                if record:
                    yield record
                if is_padded:
                    yield Span(last_end, start, None)
                record = None
            last_end, mark = end, None
            # NULs before a record are no part of it, and nor is the file's byte order mark.
            text = (line if start else line.removeprefix("\ufeff")).lstrip("\0")
            if number == next_match and text:
                next_match = next(matches, None)
                mark = JSON_MARK if _JSON_START.match(text) else RECORD_MARK
            elif number and text != line and (found := _AT_MARK.match(line)):
                mark, text = found[1], line[found.start(1) :]
            # A record that began after the snapshot may be there only in part.
            if mark and (self.archive or start < self.status.st_size):
                skipped = len(line.removesuffix(text).encode(*self._coding))
                record, first_line = Span(start + skipped, end, mark), text
            elif record and not (number and _may_follow_record(line, first_line)):
                record = Span(record.start, end, record.mark)

    def _ends_record(self, line: str, record: Span | None) -> bool:
        is_json = record.mark == JSON_MARK if record else self._found.name.is_json
        return not line or bool(is_json or _AT_BOUNDARY.match(line))

    def _lines(self) -> Iterator[tuple[int, int, int, str]]:
        """The number, start, end and text of each line that is not empty, and then of "".

        A line that is too long comes in parts, and the parts that start no line have number 0.
        """
        codec, errors = self._coding
        file = io.TextIOWrapper(self.contents(), codec, errors, newline="\n")
        number, start, is_line_start = 1, 0, True
        max_line = self.options.max_record_bytes
        while text := file.read(CHUNK_BYTES) + file.readline(max_line):
            for line in _LINE_OR_EMPTY_LINES.findall(text):
                end = start + len(line.encode(codec, errors))
                if line[0] == "\n" and is_line_start:
                    number += len(line)
                else:
                    yield number if is_line_start else 0, start, end, line
                    is_ended = line[-1] == "\n"
                    number += is_ended
                    is_line_start = is_ended or (is_line_start and not line.strip("\0"))
                start = end
        yield number + 1, start, start, ""

    def _matching_lines(self, options: ReadOptions) -> Iterator[int]:
        """Raise `RecordError` if the reader may have missed a record."""
        stream = io.BufferedReader(self._packed())
        found = replace(self._found, stream=stream, is_named=True, is_in_folder=False)
        parser = FileParser(found, options)

        def blocks() -> Iterator[Any]:
            try:
                for item in read_blocks(found, options):
                    if isinstance(item, UnreadRecordsError):
                        raise item
                    yield item
            except RecordError as problem:
                # A file with no record is a log in another layout if it has times. Otherwise
                # it is like what is left when all the records after a heading are erased.
                has_times = re.search(CLOCK.encode(), self._start.replace(b"\0", b""))
                if has_times or isinstance(problem, UnreadRecordsError):
                    raise
                yield problem

        return (event["source_line"] for event in parser.all_events(blocks()))


def _may_follow_record(line: str, first_line: str) -> bool:
    """Whether *line* belongs to no record if it ends one: it is empty, or a crash tore it."""
    text = line.rstrip("\r\n")
    is_torn_year = could_be_torn_year(text) and first_line.startswith(text)
    return text in EMPTY_LINES or is_torn_year or is_torn_first_line(text)


def _truncated() -> OSError:
    return OSError("truncated during the erase; run it again")


class _Stream(io.RawIOBase):
    """Chunks as a file object."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(chunk))
        buffer[:size], self._rest = chunk[:size], chunk[size:]
        return size
