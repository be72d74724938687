"""From files' blocks to the events that the filters select, merged by time."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain
from math import inf

from ..format.blocks import Block
from ..format.errors import RecordError
from ..format.parser import BlockParser
from ..format.records import Event
from ..format.splitter import MAX_CHUNK_BYTES
from .filters import select
from .options import ReadOptions
from .reporting import Reporter
from .skipping import candidates, searches_for
from .sources import Input

# Events take several times the room of their bytes, and should fit the processor's cache.
_BLOCKS_IN_CHUNK = 8
_MIN_BLOCK_BYTES = 1024


class FileParser:
    """Parses and filters one file's blocks, and reports its problems."""

    def __init__(
        self, found: Input, options: ReadOptions, chunk_size: int = MAX_CHUNK_BYTES
    ) -> None:
        self.chunk_size = chunk_size
        self._options = options
        names, owner = found.name.agents, options.agent_name
        if owner is not None:
            names = (owner, *names)
        elif options.agent_from_file and names:
            owner = names[-1]
        self._parser = BlockParser(
            options.zone, names=names, owner=owner, path=found.path, locate=options.locate
        )
        self._searches = searches_for(options)
        self._reporter = Reporter(options.on_problem)

    def all_events(self, items: Iterable[Block | RecordError]) -> Iterator[Event]:
        """The selected events in *items*, lazily. Each problem is reported when it is reached."""
        return select(chain.from_iterable(self._parse(items)), self._options)

    def _parse(self, items: Iterable[Block | RecordError]) -> Iterator[list[Event]]:
        size = max(self.chunk_size // _BLOCKS_IN_CHUNK, _MIN_BLOCK_BYTES)
        for item in items:
            if isinstance(item, RecordError):
                self._reporter.report(item)
                continue
            blocks = (part for one in candidates(item, self._searches) for part in one.cut(size))
            for parsed in chain.from_iterable(map(self._parser.parse, blocks)):
                if isinstance(parsed, RecordError):
                    self._reporter.report(parsed)
                else:
                    yield parsed
        self._reporter.finish()


def merge_by_time(files: Iterable[Iterable[Event]]) -> Iterator[Event]:
    """Each file keeps its own order, and of equal times the earlier file's come first.

    An event with no time follows the one before it in its file.
    """
    return iter(heapq.merge(*files, key=_seconds))


def _seconds(event: Event) -> float:
    # Numbers compare several times faster than times that have an offset.
    moment = event["timestamp"]
    return -inf if moment is None else moment.timestamp()
