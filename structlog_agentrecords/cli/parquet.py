"""Events as Parquet, with the columns and types that `to_polars` gives."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing
from datetime import tzinfo
from tempfile import TemporaryFile
from typing import IO

from ..extras import require
from ..format.records import Event
from .progress import Progress
from .spool import Spool


def write_parquet(
    events: Iterable[Event],
    file: IO[bytes],
    spool_folder: str | None,
    *,
    zone: tzinfo | None,
    locate: bool,
) -> None:
    parquet = require("pyarrow.parquet")
    from ..analysis.columns import Schema  # needs polars

    schema = Schema(zone, locate=locate)
    with TemporaryFile(dir=spool_folder) as spool_file:
        spool = Spool(spool_file)
        for batch in spool.write(events):
            schema.observe(batch)
        types = schema.frame([]).to_arrow().schema
        with (
            closing(Progress("Writing", schema.height, unit=" records")) as progress,
            parquet.ParquetWriter(file, types, compression="zstd") as writer,
        ):
            for batch in spool.read():
                writer.write_table(schema.frame(batch).to_arrow())
                progress.advance(len(batch))
