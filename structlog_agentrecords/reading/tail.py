"""One file that is being followed."""

from __future__ import annotations

from collections.abc import Iterator
from time import monotonic, time

from ..format.problems import RecordError
from ..format.records import Event
from .opening import MovingFile
from .options import FileParser, Options
from .sources import Input

_REMEMBERED_BYTES = 512


class Tail:
    def __init__(self, found: Input, options: Options, *, stays_open: bool) -> None:
        assert found.path is not None
        assert found.identity is not None
        self.found = found
        self.file = MovingFile(found.path, found.identity, stays_open=stays_open)
        self.missing_since: float | None = None
        self._options = options
        self._parser = FileParser(found, options)
        self._last_bytes = b""
        self._read_as: tuple[int, float] | None = None
        self._grew_at: float | None = None
        self._has_failed = False

    def events(self, size: int, quiet: float, siblings: list[Input]) -> Iterator[Event]:
        """What has been added since the last call. *siblings* are its family's files."""
        state = (self.found.size, self.found.modified)
        try:
            if state != self._read_as or self.missing_since is not None:
                if not self._continues(self.file):
                    yield from self._start_again(size, siblings)
                yield from self._drain(self.file, size, self.found.size)
                self._read_as = state
            self._has_failed = False
        except FileNotFoundError:
            pass  # the next listing shows where it went, or that it is gone
        except OSError as error:
            if self.found.is_named:
                raise
            if not self._has_failed:
                self._parser.report(
                    RecordError(f"cannot be read: {error.strerror}", self.found.path)
                )
            self._has_failed = True
        if self._grew_at is not None and self._is_quiet(self._grew_at, quiet):
            self._grew_at = None
            for run in self._parser.events(self._parser.splitter.flush()):
                yield from run
            self._parser.reporter.finish()

    def finish(self) -> Iterator[Event]:
        """No more will come: give even a record whose last line has no end."""
        for run in self._parser.events(self._parser.splitter.close()):
            yield from run
        self._parser.reporter.finish()

    def _is_quiet(self, grew_at: float, quiet: float) -> bool:
        # A rotated file's last record must not wait until after its successor's first.
        if self.found.name.has_suffix or self.missing_since is not None:
            return True
        is_read_whole = self.file.offset == self.found.size
        return monotonic() - grew_at >= quiet or (
            is_read_whole and self._read_as is not None and time() - self.found.modified >= quiet
        )

    def _continues(self, file: MovingFile) -> bool:
        """Whether *file* holds what we read last, where we read it. A size would miss regrowth."""
        count = len(self._last_bytes)
        return file.read_at(self.file.offset - count, count) == self._last_bytes

    def _drain(self, file: MovingFile, size: int, listed_size: int) -> Iterator[Event]:
        """Read on to about *listed_size*, so that one busy file cannot keep the others waiting."""
        while chunk := file.read_at(self.file.offset, size):
            self.file.offset += len(chunk)
            self._last_bytes = (self._last_bytes + chunk[-_REMEMBERED_BYTES:])[-_REMEMBERED_BYTES:]
            self._grew_at = monotonic()
            for run in self._parser.events(self._parser.splitter.feed(chunk)):
                yield from run
            if self.file.offset >= listed_size and self.missing_since is None:
                return
            if not self._continues(file):  # truncated while the consumer was busy
                return

    def _start_again(self, size: int, siblings: list[Input]) -> Iterator[Event]:
        """The file was truncated. If it was copied first, the copy has what we missed."""
        for sibling in siblings:
            if sibling.path and sibling.identity not in (None, self.found.identity):
                assert sibling.identity is not None
                copy = MovingFile(sibling.path, sibling.identity, stays_open=False)
                if self._continues(copy):
                    yield from self._drain(copy, size, sibling.size)
                    break
        yield from self.finish()
        self._parser = FileParser(self.found, self._options)
        self.file.offset = 0
        self._last_bytes = b""
