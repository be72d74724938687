"""One file that is being followed."""

from __future__ import annotations

from collections.abc import Iterator
from time import monotonic, time

from ..format.records import Event
from .opening import MovingFile
from .options import FileParser, Options
from .scanning import unreadable
from .sources import Input

_REMEMBERED_BYTES = 512


class Tail:
    def __init__(self, found: Input, options: Options, *, stays_open: bool) -> None:
        self.found = found
        self.file = MovingFile(found, stays_open=stays_open)
        self.missing_since: float | None = None
        self._options = options
        self._parser = FileParser(found, options)
        self._last_bytes = b""
        self._read_as: tuple[int, float] | None = None
        self._grew_at: float | None = None
        self._has_failed = False

    def update(self, found: Input | None) -> None:
        """Take note of the file as the latest listing has it, if it does."""
        if found is None:
            self.missing_since = self.missing_since or monotonic()
        else:
            self.found, self.missing_since = found, None
            self.file.path = found.path or ""

    def events(self, size: int, quiet_time: float, family: list[Input]) -> Iterator[Event]:
        """What has been added since the last call, read *size* bytes at a time."""
        self._parser.chunk_size = size
        state = (self.found.size, self.found.modified)
        try:
            if state != self._read_as or self.missing_since is not None:
                if not self._continues(self.file):
                    yield from self._start_again(family)
                yield from self._drain(self.file, self.found.size)
                self._read_as = state
            self._has_failed = False
        except FileNotFoundError:
            pass  # the next listing shows where it went, or that it is gone
        except OSError as error:
            if self.found.is_named:
                raise
            if not self._has_failed:
                self._parser.report(unreadable(self.found, error))
            self._has_failed = True
        if self._grew_at is not None and self._is_quiet(self._grew_at, quiet_time, family):
            self._grew_at = None
            yield from self._parser.all_events(self._parser.splitter.flush())

    def finish(self) -> Iterator[Event]:
        """No more will come: give even a record whose last line has no end."""
        return self._parser.all_events(self._parser.splitter.close())

    def _is_quiet(self, grew_at: float, quiet_time: float, family: list[Input]) -> bool:
        # A rotated file's last record must not wait until after its successor's first.
        if self.missing_since or any(other.name.age > self.found.name.age for other in family):
            return True
        is_as_listed = self.file.offset == self.found.size
        return monotonic() - grew_at >= quiet_time or (
            is_as_listed and time() - self.found.modified >= quiet_time
        )

    def _continues(self, file: MovingFile) -> bool:
        """Whether *file* holds what we read last, where we read it. A size would miss regrowth."""
        count = len(self._last_bytes)
        return file.read_at(self.file.offset - count, count) == self._last_bytes

    def _drain(self, file: MovingFile, listed_size: int) -> Iterator[Event]:
        """Read on to about *listed_size*, so that one busy file cannot keep the others waiting."""
        size = self._parser.chunk_size
        # Checked after each read, as the file can be truncated while the consumer is busy.
        while (chunk := file.read_at(self.file.offset, size)) and self._continues(file):
            self.file.offset += len(chunk)
            self._last_bytes = (self._last_bytes + chunk[-_REMEMBERED_BYTES:])[-_REMEMBERED_BYTES:]
            self._grew_at = monotonic()
            for run in self._parser.events(self._parser.splitter.feed(chunk)):
                yield from run
            if self.file.offset >= listed_size and self.missing_since is None:
                return

    def _start_again(self, family: list[Input]) -> Iterator[Event]:
        """The file was truncated. If it was copied first, the copy has what we missed."""
        for other in family:
            copy = MovingFile(other, stays_open=False)
            if other.name.has_suffix and self._continues(copy):
                yield from self._drain(copy, other.size)
                break
        yield from self.finish()
        self._parser = FileParser(self.found, self._options, chunk_size=self._parser.chunk_size)
        self.file.offset = 0
        self._last_bytes = b""
