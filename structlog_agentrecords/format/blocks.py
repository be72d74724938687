"""Runs of whole records, and where in them each record starts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .grammar import BOUNDARY, INNER_BOUNDARY

AT_BOUNDARY = re.compile(BOUNDARY.encode())
BEFORE_BOUNDARY = re.compile(INNER_BOUNDARY.pattern.encode())
_LINE_END = re.compile(b"\n")


class Block(NamedTuple):
    data: bytes
    """Whole records in UTF-8, ending in LF."""
    line: int
    """The number of its first line in the file."""
    is_turns: bool
    """Whether it is JSON Lines, and not the line grammar."""

    def records(self) -> Iterator[Block]:
        """Each record as a block of its own."""
        line = self.line
        for start, end in record_spans(self.data, len(self.data), self.is_turns):
            yield Block(self.data[start:end], line, self.is_turns)
            line += self.data.count(b"\n", start, end)

    def pieces(self, size: int) -> Iterator[Block]:
        """Blocks of about *size* bytes each."""
        data, line, is_turns = self
        before_record = _LINE_END if is_turns else BEFORE_BOUNDARY
        start = 0
        while found := before_record.search(data, start + size, len(data) - 1):
            yield Block(data[start : found.end()], line, is_turns)
            line += data.count(b"\n", start, found.end())
            start = found.end()
        yield Block(data[start:], line, is_turns)

    def records_with(self, needles: Sequence[bytes]) -> Iterator[Block]:
        """The runs of records in which one of *needles* occurs."""
        data = self.data
        runs: list[list[int]] = []
        for start, end in sorted(span for needle in needles for span in self._spans_with(needle)):
            if runs and start <= runs[-1][1]:
                runs[-1][1] = end
            else:
                runs.append([start, end])
        line, counted = self.line, 0
        for start, end in runs:
            line += data.count(b"\n", counted, start)
            counted = start
            yield Block(data[start:end], line, self.is_turns)

    def _spans_with(self, needle: bytes) -> Iterator[tuple[int, int]]:
        data = self.data
        if needle[0] not in data:  # one byte is searched for many times sooner than several
            return
        end = 0
        while (found := data.find(needle, end)) >= 0:
            start = data.rfind(b"\n", 0, found) + 1
            while start > 0 and not AT_BOUNDARY.match(data, start):
                start = data.rfind(b"\n", 0, start - 1) + 1
            following = BEFORE_BOUNDARY.search(data, found)
            end = following.end() if following else len(data)
            yield start, end


def record_spans(data: bytes | bytearray, end: int, is_turns: bool) -> Iterator[tuple[int, int]]:
    """The start and end of each record in `data[:end]`, which is whole records."""
    start = 0
    for line_end in (_LINE_END if is_turns else BEFORE_BOUNDARY).finditer(data, 0, end):
        yield start, line_end.end()
        start = line_end.end()
    if start < end:
        yield start, end
