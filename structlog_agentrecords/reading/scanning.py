"""One pass over a source: each of its files as blocks or events, and all merged by time."""

from __future__ import annotations

import heapq
import io
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any

from ..format.blocks import Block
from ..format.decoding import codec_name
from ..format.errors import RecordError
from ..format.records import Event
from ..format.splitter import BLOCK_BYTES
from ..format.times import BEFORE_ALL
from .filters import select
from .given import frame_events, given_events, is_frame
from .opening import MAX_OPEN_FILES, DamagedArchiveError, chunks, input_chunks, stream_reader
from .options import ReadOptions
from .parsing import FileParser
from .sources import Input, Source, find_inputs, places_of

# A merge holds a chunk of every file, and the events of a piece of that chunk.
_MERGED_CHUNK_BYTES = 8 * 1024 * 1024
_SMALLEST_CHUNK = 4 * 1024

Records = Source | Iterable[Mapping[str, Any]] | Any
"""Files, events, or a polars or pandas frame."""


class Scan:
    """Finds the files at once, and reads them when asked.

    `on_bytes`, if set, is told of each read from disk; these add up to `total_bytes`.
    """

    def __init__(self, source: Records, options: ReadOptions) -> None:
        self.options = options
        files, self._given = _files_or_events(source)
        self.inputs = find_inputs(places_of(files))
        has_sizes = all(found.identity for found in self.inputs)  # a pipe has none
        self.total_bytes = sum(found.size for found in self.inputs) if has_sizes else None
        self.on_bytes: Callable[[int], object] | None = None

    def events(self) -> Generator[Event, None, None]:
        if self._given is not None:
            return (
                one for one in select(given_events(self._given, self.options.zone), self.options)
            )
        files = [self.file_events(found) for found in self.inputs]
        return files[0] if len(files) == 1 else merge_by_time(files)

    def file_events(self, found: Input) -> Generator[Event, None, None]:
        parser, items = self.open(found, chunk_size(len(self.inputs)))
        return parser.all_events(items)

    def open(
        self, found: Input, size: int = BLOCK_BYTES
    ) -> tuple[FileParser, Iterator[Block | RecordError]]:
        """A file's parser, and the blocks and problems to give to it."""
        if found.stream is None:
            parser = FileParser(found, self.options, chunk_size=size)
            stays_open = len(self.inputs) <= MAX_OPEN_FILES
            data = input_chunks(found, size, stays_open=stays_open, on_bytes=self.on_bytes)
        else:
            parser, data = open_stream(found, self.options, size, self.on_bytes)
        return parser, split(parser, data, found)


def _files_or_events(source: Any) -> tuple[Source, Iterable[object] | None]:
    if is_frame(source):
        return [], frame_events(source)
    if isinstance(source, Mapping):
        raise TypeError("one dict is no source: pass a list of events")
    if (
        isinstance(source, str | bytes)
        or hasattr(source, "read")
        or not isinstance(source, Iterable)
    ):
        return source, None
    rest = iter(source)
    first = list(islice(rest, 1))
    if first and isinstance(first[0], Mapping):
        return [], chain(first, rest)
    return chain(first, rest), None


def open_stream(
    found: Input, options: ReadOptions, size: int, on_bytes: Callable[[int], object] | None = None
) -> tuple[FileParser, Iterator[bytes]]:
    assert found.stream is not None
    read, encoding = stream_reader(found.stream)
    # Text that is decoded already leaves `encoding=` nothing to say.
    is_text = encoding is not None and not isinstance(found.stream, io.TextIOWrapper)
    codec = codec_name(encoding) if is_text or options.codec is None else None
    return FileParser(found, options, codec, size), chunks(read, size, on_bytes)


def split(parser: FileParser, data: Iterable[bytes], found: Input) -> Iterator[Block | RecordError]:
    """All of a file's blocks. One that fails part way still gives what it held.

    An empty chunk says that the writer has gone quiet.
    """

    def answers(chunk: bytes) -> list[Block | RecordError]:
        """All at once, so that a file which waits in a merge does not hold its bytes twice."""
        return list(parser.splitter.feed(chunk) if chunk else parser.splitter.flush())

    problem = None
    try:
        yield from chain.from_iterable(map(answers, data))
    except DamagedArchiveError as error:
        problem = RecordError(str(error), found.path, parser.splitter.line)
    except OSError as error:
        if found.is_named:
            raise
        problem = unreadable(found, error)
    yield from parser.splitter.close()
    if problem is not None:
        yield problem


def unreadable(found: Input, error: OSError) -> RecordError:
    return RecordError(f"cannot be read: {error.strerror}", found.path, 1)


def chunk_size(file_count: int) -> int:
    return max(_SMALLEST_CHUNK, min(BLOCK_BYTES, _MERGED_CHUNK_BYTES // max(file_count, 1)))


def merge_by_time(files: Sequence[Iterable[Event]]) -> Generator[Event, None, None]:
    """Each file keeps its own order, and of equal times the earlier file's come first.

    An event with no time follows the one before it in its file.
    """
    # `heapq.merge`, less its call for each key and its heap step within a file's one second.
    heap: list[tuple[datetime, int, Event, Iterator[Event]]] = []
    for order, events in enumerate(map(iter, files)):
        if event := next(events, None):
            heapq.heappush(heap, (event["timestamp"] or BEFORE_ALL, order, event, events))
    while heap:
        time, order, event, events = heap[0]
        yield event
        for event in events:
            next_time = event["timestamp"]
            if next_time is not time and next_time is not None:
                heapq.heapreplace(heap, (next_time, order, event, events))
                break
            yield event
        else:
            heapq.heappop(heap)
