"""Telling a file with Windows line ends from one whose messages hold CRs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .blocks import Block
from .errors import RecordError

_SAMPLE_BYTES = 64 * 1024


class Newlines:
    """Holds a file's first blocks until its line end is known, then passes all on with LF."""

    def __init__(self, newline: str | None) -> None:
        self._is_crlf = None if newline is None else newline == "\r\n"
        self._held: list[Block | RecordError] = []
        self._sampled = 0
        self._has_seen_crlf = False

    def feed(self, items: Iterable[Block | RecordError]) -> Iterator[Block | RecordError]:
        for item in items:
            self._held.append(item)
            if self._is_crlf is None and isinstance(item, Block):
                self._sample(item)
            if self._is_crlf is not None:
                yield from self.release()

    def feed_unended(self, items: Iterable[Block | RecordError]) -> Iterator[Block | RecordError]:
        """Take a file's last record, which has no line end to judge by."""
        self._held.extend(items)
        return self.release()

    def release(self) -> Iterator[Block | RecordError]:
        """Give up what is held, by the evidence so far."""
        held, self._held = self._held, []
        is_crlf = self._has_seen_crlf if self._is_crlf is None else self._is_crlf
        for item in held:
            if is_crlf and isinstance(item, Block):
                yield item._replace(data=item.data.replace(b"\r\n", b"\n"))
            else:
                yield item

    def _sample(self, block: Block) -> None:
        for record in block.records():
            if block.is_turns or not record.data.rstrip(b"\n").endswith(b"\r"):
                self._is_crlf = False
                return
            self._has_seen_crlf = True
            self._sampled += len(record.data)
            if self._sampled >= _SAMPLE_BYTES:
                self._is_crlf = True
                return
