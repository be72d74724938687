"""From one file's blocks to the events that the filters select."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from itertools import chain

from ..format.blocks import Block
from ..format.errors import RecordError
from ..format.parser import BlockParser
from ..format.records import Event, RecordReader
from ..format.splitter import MAX_CHUNK_BYTES
from ..format.times import TimeReader
from .filters import select
from .options import ReadOptions
from .reporting import Reporter
from .sources import Input

_PIECES_IN_CHUNK = 8
_SMALLEST_PIECE = 1024


class FileParser:
    """The parser and reporter for one file. `events` takes the splitter's answers."""

    def __init__(
        self,
        found: Input,
        options: ReadOptions,
        chunk_size: int = MAX_CHUNK_BYTES,
    ) -> None:
        self.chunk_size = chunk_size
        self._options = options
        names, owner = found.name.agents, options.agent_name
        if owner is not None:
            names = (owner, *names)
        elif options.agent_from_file and names:
            owner = names[-1]
        reader = RecordReader(TimeReader(options.zone), names=names, owner=owner)
        self.parser = BlockParser(reader, path=found.path, locate=options.locate)
        self.reporter = Reporter(options.on_problem)

    def events(self, items: Iterable[Block | RecordError]) -> Iterator[list[Event]]:
        """Runs of the events that the filters select. Problems are reported on the way."""
        for item in items:
            if isinstance(item, RecordError):
                self.report(item)
                continue
            size = max(self.chunk_size // _PIECES_IN_CHUNK, _SMALLEST_PIECE)
            for block in [item]:
                for parsed in chain.from_iterable(map(self.parser.parse, block.pieces(size))):
                    if isinstance(parsed, RecordError):
                        self.report(parsed)
                    else:
                        yield list(select(parsed, self._options))

    def all_events(self, items: Iterable[Block | RecordError]) -> Generator[Event, None, None]:
        """The events one by one, and then the count of the problems that got no warning."""
        for run in self.events(items):
            yield from run
        self.reporter.finish()

    def report(self, problem: RecordError) -> None:
        self.reporter.report(problem)
