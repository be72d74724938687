"""Telling a file with Windows line ends from one whose messages hold CRs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .blocks import Block
from .diagnosis import MIXED_NEWLINES
from .errors import RecordError
from .grammar import BOUNDARY

_SAMPLE_BYTES = 64 * 1024
# logback lets a message end in CR, so a few such records in a row prove nothing.
_LONG_RUN = 50
# No message can put a CR at the end of a fields line.
_FIELDS_WITH_CRLF = re.compile(rb".*+\n(?:  .*+\n)*+\t\{.*\}\r\n\Z")
_CRLF_END = re.compile(rf"\r\n++(?={BOUNDARY}|\Z)".encode())
_LF_END = re.compile(rf"\n(?<!\r\n)(?={BOUNDARY}|\Z)".encode())


@dataclass
class _Run:
    """Records in a row that end alike."""

    has_crlf: bool | None
    line: int
    length: int = 0


class Newlines:
    """Holds a file's first blocks until its line end is known, then passes all on with LF."""

    def __init__(self, path: str | None, newline: str | None) -> None:
        self.is_crlf = None if newline is None else newline == "\r\n"
        self._path = path
        self._is_watching = newline is None
        self._held: list[Block | RecordError] = []
        self._sampled = 0
        self._run = _Run(None, 0)
        self._has_crlf_fields = False
        self._long_runs: set[bool] = set()

    @property
    def seems_crlf(self) -> bool:
        return self._sampled > 0 if self.is_crlf is None else self.is_crlf

    def add(self, item: Block | RecordError, *, is_ended: bool = True) -> None:
        """Take a block or a problem. A file's last record may have no line end to judge by."""
        if isinstance(item, RecordError) or not is_ended or not self._is_watching:
            self._held.append(item)
            return
        start, line = 0, item.line
        if mixed := self._find_mix(item):
            # The problem goes before its record, wherever the chunks happened to end.
            start, line = mixed
            self._held += [item._replace(data=item.data[:start])] if start else []
            self._held.append(RecordError(MIXED_NEWLINES, self._path, self._run.line))
            self._is_watching = False
        self._held.append(Block(item.data[start:], line, item.is_turns))

    def take(self, *, force: bool = False) -> Iterator[Block | RecordError]:
        """What is held, if the line end is known. *force* goes by the evidence so far."""
        if self.is_crlf is None and not force:
            return
        held, self._held = self._held, []
        for item in held:
            if self.seems_crlf and isinstance(item, Block):
                yield item._replace(data=item.data.replace(b"\r\n", b"\n"))
            else:
                yield item

    def _find_mix(self, block: Block) -> tuple[int, int] | None:
        """Judge each record's end. Give the offset and line of one that proves both kinds."""
        if block.is_turns:  # JSON takes a CR for white space
            self.is_crlf = self._is_watching = False
            return None
        start = 0
        has_searched = False
        for record in block.records():
            # A run that is long already, and of the file's own kind, can prove nothing new.
            is_settled = self._run.has_crlf is self.is_crlf and self.is_crlf in self._long_runs
            if is_settled and not has_searched:
                if not _has_end(block.data, start, crlf=not self.is_crlf):
                    break
                has_searched = True
            if self._proves_mix(record):
                return start, record.line
            start += len(record.data)
        return None

    def _proves_mix(self, record: Block) -> bool:
        if not (text := record.data.rstrip(b"\n")):
            return False
        has_crlf = text.endswith(b"\r")
        if self.is_crlf is None:
            self._sampled += len(record.data)
            if not has_crlf or self._sampled >= _SAMPLE_BYTES:
                self.is_crlf = has_crlf
        if has_crlf != self._run.has_crlf:
            self._run = _Run(has_crlf, record.line)
        self._run.length += 1
        if self._run.length >= _LONG_RUN:
            self._long_runs.add(has_crlf)
        if has_crlf and _FIELDS_WITH_CRLF.match(record.data):
            self._has_crlf_fields = True
        return len(self._long_runs) > 1 or (self._has_crlf_fields and self.is_crlf is False)


def _has_end(data: bytes, start: int, *, crlf: bool) -> bool:
    """Whether a record from *start* on may end in CRLF, or else in LF alone."""
    if crlf:
        return b"\r" in data and _CRLF_END.search(data, start) is not None
    return _LF_END.search(data, start) is not None
