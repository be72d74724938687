"""Many files' blocks as one table, with the values, order and problems that `read` gives."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import polars as pl

from ..format.blocks import Block
from ..format.errors import RecordError
from ..format.records import Event
from ..format.times import BEFORE_ALL, microseconds
from ..reading.filters import select
from ..reading.options import FileParser, Options
from .columns import Schema
from .field_columns import FieldValues, text_series
from .usual import Records, Text, is_plain_name

# Enough to make each call into polars worth its cost.
BATCH_BYTES = 4 * 1024 * 1024
# polars gives each string operation one core, and lets other threads run meanwhile.
_MAX_THREADS = 4
_EVENTS_AT_ONCE = 10_000
# A place is a file's number times this, plus a line's, and so sorts by file and then by line.
_FILE = 2**40
_BEFORE_ALL = microseconds(BEFORE_ALL)


class File(NamedTuple):
    path: str | None
    parser: FileParser
    items: Iterable[Block | RecordError]


class Table:
    """Reads *files* at once. Problems are kept, as their order depends on that of the rows."""

    def __init__(self, files: Iterable[File], schema: Schema, options: Options) -> None:
        self.files: list[File] = []
        self.values = FieldValues(schema.fields)
        self.height = 0
        self._schema = schema
        self._options = options
        self._frames: list[pl.DataFrame] = []
        self._problems: list[tuple[int, RecordError | None]] = []
        self._events: list[Event] = []
        self._event_places: list[int] = []

        threads = min(pl.thread_pool_size(), _MAX_THREADS)
        own_keys = frozenset(schema.own_types)
        parsing: deque[Future[Records]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for batch in _batches(text for file in files for text in self._texts(file)):
                parsing.append(pool.submit(Records, batch, options.zone, own_keys))
                if len(parsing) > threads:
                    self._add_records(parsing.popleft().result())
            while parsing:
                self._add_records(parsing.popleft().result())
        self._store_events()
        self._own = pl.concat(self._frames)

    def file_order(self) -> pl.Series:
        """The rows, file by file."""
        places = self._own["place"]
        if places.is_sorted():
            return pl.int_range(self.height, dtype=pl.get_index_type(), eager=True)
        return places.arg_sort()

    def time_order(self) -> pl.Series:
        """The rows as `merge_by_time` orders them: by the latest time so far in their file."""
        order = self.file_order()
        if len(self.files) == 1:
            return order
        rows = pl.DataFrame([self._own["place"][order], self._own["timestamp"][order]])
        latest = pl.col("timestamp").fill_null(_BEFORE_ALL).cum_max().over(pl.col("place") // _FILE)
        return order[rows.select(pl.arg_sort_by(latest, maintain_order=True)).to_series()]

    def problems(self, order: pl.Series) -> Iterator[tuple[int, RecordError | None]]:
        """Each problem with its file's number, and `None` at a file's end.

        They come as a lazy merge of the rows in this *order* meets them: it reads on in a file
        when it has given the file's previous event.
        """
        problems = sorted(self._problems, key=lambda problem: problem[0])
        if not any(problem for _, problem in problems):
            return
        rows = self._own.select(pl.col("place").gather(order)).with_row_index("rank")
        previous = pl.DataFrame({"at": [place for place, _ in problems]}).join_asof(
            rows.sort("place"), left_on="at", right_on="place", allow_exact_matches=False
        )
        rank = pl.when(pl.col("place") // _FILE == pl.col("at") // _FILE).then("rank")
        for index in previous.select(pl.arg_sort_by(rank, maintain_order=True)).to_series():
            place, problem = problems[index]
            yield place // _FILE, problem

    def frame(self, order: pl.Series) -> pl.DataFrame:
        frame = self._schema.finish(self._own.drop("place"), self.values)
        return frame if order.is_sorted() else frame[order]

    def _texts(self, file: File) -> Iterator[Text]:
        """What can be parsed in columns. The rest is added on the way."""
        number, reader = len(self.files), file.parser.parser.reader
        self.files.append(file)
        has_plain_names = all(map(is_plain_name, [*reader.names, reader.owner or ""]))
        for block in self._blocks(number):
            try:
                text = block.data[:-1].decode() if has_plain_names and not self._options.has_filter and not block.is_turns else None
            except UnicodeDecodeError:
                text = None
            if text is None:
                self._add_by_rows(number, block)
            else:
                yield Text(text, number, block.line, reader)

    def _blocks(self, number: int) -> Iterator[Block]:
        """A file's blocks that may hold a match. Problems between them get their places."""
        waiting: list[RecordError | None] = []
        for item in self.files[number].items:
            if isinstance(item, RecordError):
                waiting.append(item)
                continue
            self._problems += [(number * _FILE + item.line, problem) for problem in waiting]
            waiting.clear()
            yield item
        self._problems += [((number + 1) * _FILE - 1, problem) for problem in [*waiting, None]]

    def _add_records(self, records: Records) -> None:
        usual = records.frame.filter("is_usual")
        paths = text_series([self.files[text.file].path for text in records.texts])
        numbers = pl.Series([text.file for text in records.texts], dtype=pl.Int64)
        usual = usual.with_columns(
            place=numbers[usual["text"]] * _FILE + usual["line"],
            source_file=paths[usual["text"]],
            source_line="line",
        )
        rows = usual["fields"].is_not_null().arg_true() + self.height
        indexes = usual["fields"].drop_nulls().to_list()
        self.values.add(rows.to_list(), [records.fields[index] for index in indexes])
        self._store(usual.select(*self._schema.own_types, "place"))
        for number, block in records.unusual():
            self._add_by_rows(number, block)

    def _add_by_rows(self, number: int, block: Block) -> None:
        # Only the order of places matters, and a block has at least a line for each event.
        place = number * _FILE + block.line
        for parsed in self.files[number].parser.parser.parse(block):
            if isinstance(parsed, RecordError):
                self._problems.append((place, parsed))
            else:
                events = list(select(parsed, self._options))
                self._events += events
                self._event_places += range(place, place + len(events))
                place += len(events)
        if len(self._events) >= _EVENTS_AT_ONCE:
            self._store_events()

    def _store_events(self) -> None:
        events, places = self._events, pl.Series(self._event_places, dtype=pl.Int64)
        self._events, self._event_places = [], []
        rows = range(self.height, self.height + len(events))
        self.values.add(rows, list(map(self._schema.fields_of, events)))
        self._store(self._schema.own_columns(events).with_columns(place=places))

    def _store(self, own: pl.DataFrame) -> None:
        self._frames.append(own)
        self.height += own.height


def _batches(texts: Iterable[Text]) -> Iterator[list[Text]]:
    batch: list[Text] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text.text)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
