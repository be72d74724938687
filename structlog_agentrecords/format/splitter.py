"""Cuts a stream of bytes into blocks of whole records, in bounded memory.

It does no I/O: it is fed, and answers with what is certain so far. However the bytes are
divided among calls, the records and the problems are the same.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from .blocks import AT_BOUNDARY, BEFORE_BOUNDARY, Block, record_spans
from .decoding import Decoder
from .errors import RecordError
from .newlines import Newlines
from .preamble import Preamble

BLOCK_BYTES = 256 * 1024
MAX_RECORD_BYTES = 64 * 1024 * 1024

_BEFORE_LAST_BOUNDARY = re.compile(rb"(?s:.*)" + BEFORE_BOUNDARY.pattern)
_NULS_STARTING_A_LINE = re.compile(rb"\n\x00++")

Items = Iterator[Block | RecordError]


class Splitter:
    """Each answer must be used up before the next call."""

    def __init__(
        self,
        *,
        path: str | None = None,
        is_turns: bool | None = None,
        codec: str = "utf-8",
        newline: str | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> None:
        self._path = path
        self._max_record_bytes = max_record_bytes
        self._decoder = Decoder(codec)
        self._newlines = Newlines(newline)
        self._preamble: Preamble | None = Preamble(path, is_turns, max_record_bytes)
        self._is_turns = False
        self._is_skipping_record = False
        self._buffer = bytearray()
        self.line = 1  # the number of the buffer's first line
        self._whole = 0  # how much of the buffer is whole lines

    def feed(self, data: bytes) -> Items:
        return self._newlines.feed(self._split(self._decoder.feed(data)))

    def flush(self) -> Items:
        """The writer has gone quiet: give the last record, unless more of it has begun."""
        unended = self._buffer[self._whole : self._whole + 1]
        if not unended or unended.isdigit():
            yield from self._newlines.feed(self._emit(self._whole))
        yield from self._newlines.release()
        if self._preamble and (problem := self._preamble.take_problem(has_records=False)):
            yield RecordError(problem.reason, problem.path, problem.line)

    def close(self) -> Items:
        """The data has ended."""
        yield from self._newlines.feed(self._split(self._decoder.feed(b"", final=True)))
        if len(self._buffer) > self._whole:
            yield from self._newlines.feed(self._split(b"\n"))
            yield from self._newlines.feed_unended(self._emit(self._whole))
        else:
            yield from self._newlines.feed(self._emit(self._whole))
            yield from self._newlines.release()
        if self._preamble and (problem := self._preamble.take_problem(has_records=False)):
            yield problem

    def _split(self, data: bytes) -> Items:
        for offset in range(0, len(data), BLOCK_BYTES):
            old_size = len(self._buffer)
            self._buffer += self._clip(self._shrink_nuls(data[offset : offset + BLOCK_BYTES]))
            last_lf = self._buffer.rfind(b"\n", old_size)
            if last_lf >= 0:
                scanned, self._whole = self._whole, last_lf + 1
                yield from self._take_lines(scanned)

    def _shrink_nuls(self, piece: bytes) -> bytes:
        """Keep one of the NULs that start a line: truncation can leave gigabytes of them."""
        if b"\0" not in piece:
            return piece
        unended = bytes(self._buffer[self._whole : self._whole + 2])
        if piece.startswith(b"\0") and unended in (b"", b"\0"):
            piece = (b"" if unended else b"\0") + piece.lstrip(b"\0")
        return _NULS_STARTING_A_LINE.sub(b"\n\0", piece)

    def _clip(self, piece: bytes) -> bytes:
        """Keep only enough of a line to show that it is too long, and what it starts."""
        unended = len(self._buffer) - self._whole
        room = max(self._max_record_bytes, BLOCK_BYTES) + 1 - unended
        if len(piece) <= room:
            return piece
        line, lf, rest = piece.partition(b"\n")
        return line[:room] + lf + rest

    def _take_lines(self, scanned: int) -> Items:
        """Deal with the whole lines, of which the first *scanned* bytes are one record."""
        if self._preamble is not None:
            first = self._preamble.find_record(self._buffer, self._whole)
            start, self._is_turns = first or (self._whole, False)
            self._preamble.add(self._buffer, start, self.line)
            self._discard(start)
            if first is None:
                return
            if problem := self._preamble.take_problem(has_records=True):
                yield problem
            self._preamble = None
        if self._is_turns:
            yield from self._emit(self._whole)
            return
        if self._is_skipping_record and not self._skip_to_record():
            return
        if last := _BEFORE_LAST_BOUNDARY.match(self._buffer, max(scanned - 1, 0), self._whole):
            yield from self._emit(last.end())
        if self._whole > self._max_record_bytes:
            self._is_skipping_record = True
            yield self._too_long(self._whole)

    def _skip_to_record(self) -> bool:
        if not AT_BOUNDARY.match(self._buffer, 0, self._whole):
            found = BEFORE_BOUNDARY.search(self._buffer, 0, self._whole)
            self._discard(found.end() if found else self._whole)
        self._is_skipping_record = self._whole == 0
        return not self._is_skipping_record

    def _emit(self, end: int) -> Items:
        """Give up the buffer's first *end* bytes, which are whole records."""
        if end > self._max_record_bytes:
            spans = record_spans(self._buffer, end, self._is_turns)
            too_long = [span for span in spans if span[1] - span[0] > self._max_record_bytes]
            taken = 0
            for start, stop in too_long:
                yield from self._take_block(start - taken)
                yield self._too_long(stop - start)
                taken = stop
            end -= taken
        yield from self._take_block(end)

    def _take_block(self, end: int) -> Items:
        if end:
            with memoryview(self._buffer) as view:
                block = Block(bytes(view[:end]), self.line, self._is_turns)
            self._discard(end)
            yield block

    def _too_long(self, end: int) -> RecordError:
        reason = f"record skipped: longer than max_record_bytes ({self._max_record_bytes})"
        problem = RecordError(reason, self._path, self.line)
        self._discard(end)
        return problem

    def _discard(self, end: int) -> None:
        self.line += self._buffer.count(b"\n", 0, end)
        self._whole -= end
        del self._buffer[:end]
