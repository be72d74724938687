"""One pass over a source: each of its files as blocks or events, and all merged by time."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any

from ..format.blocks import Block
from ..format.errors import RecordError
from ..format.records import Event
from ..format.times import BEFORE_ALL
from .filters import select
from .given import frame_events, given_events, is_frame
from .opening import chunk_size, read_blocks
from .options import ReadOptions
from .parsing import FileParser
from .sources import Input, Source, find_inputs, places_of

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
        parser, items = self.open(found, len(self.inputs))
        return parser.all_events(items)

    def open(
        self, found: Input, file_count: int = 1
    ) -> tuple[FileParser, Iterator[Block | RecordError]]:
        """A file's parser, and the blocks and problems to give to it."""
        items = read_blocks(found, self.options, file_count=file_count, on_bytes=self.on_bytes)
        return FileParser(found, self.options, chunk_size(file_count)), items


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
