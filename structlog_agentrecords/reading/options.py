"""The options that every way of reading shares, checked once."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from datetime import tzinfo
from itertools import chain
from typing import TypedDict

from ..format.blocks import Block
from ..format.decoding import codec_name
from ..format.errors import RecordError
from ..format.parser import BlockParser
from ..format.preamble import NotRecordsError
from ..format.records import Event, RecordReader
from ..format.splitter import BLOCK_BYTES, MAX_RECORD_BYTES, Splitter
from ..format.times import TimeReader, zone_of
from .filters import Filters, Moment, Values
from .reporting import OnProblem, Reporter
from .sources import Input

# Events take several times the room of their bytes, and should fit the processor's cache.
_PIECES_IN_CHUNK = 8
_SMALLEST_PIECE = 1024


class ReadOptions(TypedDict, total=False):
    """`read`'s keywords, for the functions that pass them on."""

    agent: Values
    conversation: Values
    episode_state: Values
    level: str | int | None
    since: Moment | None
    until: Moment | None
    tz: tzinfo | str | None
    encoding: str | None
    newline: str | None
    agent_name: str | None
    agent_from_file: bool
    locate: bool
    on_problem: OnProblem
    max_record_bytes: int


class Options:
    def __init__(
        self,
        *,
        agent: Values = None,
        conversation: Values = None,
        episode_state: Values = None,
        level: str | int | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        tz: tzinfo | str | None = None,
        encoding: str | None = None,
        newline: str | None = None,
        agent_name: str | None = None,
        agent_from_file: bool = False,
        locate: bool = False,
        on_problem: OnProblem = "warn",
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> None:
        if newline not in (None, "\n", "\r\n"):
            raise ValueError(rf"newline must be '\n', '\r\n' or None, not {newline!r}")
        if not callable(on_problem) and on_problem not in ("warn", "raise"):
            raise ValueError(f"on_problem must be 'warn', 'raise' or callable, not {on_problem!r}")
        if type(max_record_bytes) is not int or max_record_bytes < 1:
            raise ValueError(f"max_record_bytes must be 1 or more, not {max_record_bytes!r}")
        if agent_name is not None and not isinstance(agent_name, str):
            raise TypeError(f"agent_name must be a string, not {agent_name!r}")
        self.zone = zone_of(tz)
        self.times = TimeReader(self.zone)
        self.filters = Filters(
            agent=agent,
            conversation=conversation,
            episode_state=episode_state,
            level=level,
            since=since,
            until=until,
            zone=self.zone,
        )
        self.codec = None if encoding is None else codec_name(encoding)
        self.newline = newline
        self.agent_name = agent_name
        self.agent_from_file = agent_from_file
        self.locate = locate
        self.on_problem = on_problem
        self.max_record_bytes = max_record_bytes


class FileParser:
    """The splitter, parser and reporter for one file. `events` takes the splitter's answers."""

    def __init__(
        self,
        found: Input,
        options: Options,
        codec: str | None = None,
        chunk_size: int = BLOCK_BYTES,
    ) -> None:
        self.chunk_size = chunk_size
        self._is_named = found.is_named
        self._filters = options.filters
        has_name = found.path not in (None, "<stdin>")
        names, owner = found.name.agents if has_name else (), options.agent_name
        if owner is not None:
            names = (owner, *names)
        elif options.agent_from_file and names:
            owner = names[-1]
        self.splitter = Splitter(
            path=found.path,
            is_turns=found.name.is_turns,
            codec=codec or options.codec or "utf-8",
            newline=options.newline,
            max_record_bytes=options.max_record_bytes,
        )
        reader = RecordReader(options.times, names=names, owner=owner)
        self.parser = BlockParser(reader, path=found.path, locate=options.locate)
        self.reporter = Reporter(options.on_problem)

    def events(self, items: Iterable[Block | RecordError]) -> Iterator[list[Event]]:
        """Runs of the events that the filters select. Problems are reported on the way."""
        for item in items:
            if isinstance(item, RecordError):
                self.report(item)
                continue
            size = max(self.chunk_size // _PIECES_IN_CHUNK, _SMALLEST_PIECE)
            for block in self._filters.candidates(item):
                for parsed in chain.from_iterable(map(self.parser.parse, block.pieces(size))):
                    if isinstance(parsed, RecordError):
                        self.report(parsed)
                    else:
                        yield self._filters.select(parsed)

    def all_events(self, items: Iterable[Block | RecordError]) -> Generator[Event, None, None]:
        """The events one by one, and then the count of the problems that got no warning."""
        for run in self.events(items):
            yield from run
        self.reporter.finish()

    def report(self, problem: RecordError) -> None:
        if isinstance(problem, NotRecordsError):
            problem = RecordError(problem.reason, problem.path, problem.line)
            if self._is_named:
                raise problem
        self.reporter.report(problem)
