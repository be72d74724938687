"""`to_polars` and `to_pandas`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timezone, tzinfo
from typing import TYPE_CHECKING, Unpack

from ..extras import require
from ..format.times import zone_of
from ..reading.options import Options, ReadOptions
from ..reading.scanning import Scan
from ..reading.sources import Source

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def to_polars(
    source: Source,
    *,
    fields: str | Iterable[str] | None = None,
    progress: bool = False,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """What `read` gives, as a polars frame. Takes `read`'s options.

    The record's own columns come first, then a column for each field. A field of mixed or
    nested types is JSON text. Times are shown in `tz`, or else in UTC.

    Args:
        fields: The fields that get a column, in this order. By default all do, unless there
            are more than 256: then the rare ones are kept as JSON text in `other_fields`.
        progress: Show a progress bar.
    """
    require("polars")
    from .columns import Schema
    from .table import File, Table

    checked = Options(**options)
    schema = Schema(checked.zone, fields, checked.locate)
    scan = Scan(source, checked)
    if not scan.inputs:
        events = list(scan.events())
        schema.observe(events)
        return schema.frame(events)
    with _progress_bar(scan, progress):
        files = (File(found.path, *scan.open(found)) for found in scan.inputs)
        table = Table(files, schema, checked)
    order = table.time_order()
    for number, problem in table.problems(order):
        parser = table.files[number].parser
        if problem is None:
            parser.reporter.finish()
        else:
            parser.report(problem)
    schema.learn(table.values, table.height)
    return table.frame(order)


def to_pandas(
    source: Source,
    *,
    fields: str | Iterable[str] | None = None,
    progress: bool = False,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """What `read` gives, as a pandas frame. Takes `to_polars`'s options, and has its columns.

    Fields of integers and of booleans have pandas's nullable types, so a gap changes no value.
    """
    require("pandas")
    require("pyarrow")
    frame = to_polars(source, fields=fields, progress=progress, **options)
    return as_pandas(frame, zone_of(options.get("tz")))


def as_pandas(frame: pl.DataFrame, zone: tzinfo | None) -> pd.DataFrame:
    """*frame* with types that do not depend on whether a column has gaps."""
    import pandas as pd
    import pyarrow as pa

    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    converted: pd.DataFrame = frame.to_arrow().to_pandas(types_mapper=nullable.get)
    converted["history"] = converted["history"].astype(bool)
    # pandas knows more kinds of zone than polars, but takes one it does not know for a fixed one.
    if isinstance(zone, timezone) or type(zone).__module__.startswith("dateutil."):
        converted["timestamp"] = converted["timestamp"].dt.tz_convert(zone)
    return converted


@contextmanager
def _progress_bar(scan: Scan, is_shown: bool) -> Iterator[None]:
    if not is_shown:
        yield
        return
    with require("tqdm.auto").tqdm(total=scan.total_bytes, unit="B", unit_scale=True) as bar:
        scan.on_bytes = bar.update
        yield
