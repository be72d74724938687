"""Events as Parquet, with the columns and types that `to_polars` gives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import tzinfo
from itertools import islice
from typing import IO

from ..analysis.schema import Schema
from ..extras import require
from ..format.records import Event
from .spool import spooled


def write_parquet(
    events: Iterable[Event],
    file: IO[bytes],
    spool_folder: str | None,
    *,
    zone: tzinfo | None,
    locate: bool,
) -> None:
    parquet = require("pyarrow.parquet")
    from ..analysis.columns import Batch  # needs polars

    schema = Schema(zone, locate=locate)

    def observed(events: Iterator[Event]) -> Iterator[list[Event]]:
        while batch := list(islice(events, 2000)):
            schema.observe(batch)
            yield batch

    with spooled(observed(iter(events)), spool_folder) as batches:
        types = Batch([], schema).frame(schema).to_arrow().schema
        with parquet.ParquetWriter(file, types, compression="zstd") as writer:
            for batch in batches:
                writer.write_table(Batch(batch, schema).frame(schema).to_arrow())
