"""A Dask partition, which is read twice: for the schema that all share, and for its rows."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from ..format.errors import RecordError
from ..reading.options import Options
from .columns import Schema
from .frames import as_pandas
from .pieces import Piece
from .table import Table


class Findings(NamedTuple):
    """What the first reading found in one piece."""

    checksum: int
    line_count: int
    problems: list[RecordError]
    """With lines counted from the piece's first."""


class Survey(NamedTuple):
    schema: Schema
    pieces: list[Findings]


class Partition:
    def __init__(self, pieces: list[Piece], options: Options) -> None:
        self.pieces = pieces
        self.rows = range(0)
        self._options = options

    def survey(self, empty: Schema) -> Survey:
        schema = copy.deepcopy(empty)
        pieces, table = self._read(schema)
        schema.learn(table.values, table.height)
        findings = [
            Findings(piece.checksum, file.parser.splitter.line - 1, [])
            for piece, file in zip(pieces, table.files, strict=True)
        ]
        for number, problem in table.problems(table.file_order()):
            if problem is not None:
                findings[number].problems.append(problem)
        return Survey(schema, findings)

    def load(self, schema: Schema) -> pd.DataFrame:
        pieces, table = self._read(schema)
        for surveyed, piece in zip(self.pieces, pieces, strict=True):
            if piece.checksum != surveyed.checksum:
                raise RecordError(
                    "rotated, rewritten or removed since to_dask was called; call it again",
                    piece.found.path,
                )
        frame = as_pandas(table.frame(table.file_order()), schema.zone)
        return frame.set_axis(pd.RangeIndex(self.rows.start, self.rows.stop))

    def _read(self, schema: Schema) -> tuple[list[Piece], Table]:
        pieces = [copy.copy(piece) for piece in self.pieces]  # reading sets their checksums
        return pieces, Table((piece.open(self._options) for piece in pieces), schema, self._options)


def gather(pieces: Iterable[Piece], size: int) -> Iterator[list[Piece]]:
    """Runs of *pieces* of up to *size* bytes, so that small files share a partition."""
    run: list[Piece] = []
    total = 0
    for piece in pieces:
        if run and total + piece.end - piece.start > size:
            yield run
            run, total = [], 0
        run.append(piece)
        total += piece.end - piece.start
    if run:
        yield run
