"""`to_polars` and `to_pandas`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Unpack

from ..reading.options import Options, ReadOptions
from ..reading.scanning import Scan
from ..reading.sources import Source
from .extras import require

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
    """The records of *source* as a polars frame. Takes `read`'s options."""
    from .columns import Schema

    checked = Options(**options)
    schema = Schema(checked.zone, fields, checked.locate)
    events = list(Scan(source, checked).events())
    schema.observe(events)
    return schema.frame(events)


def to_pandas(
    source: Source,
    *,
    fields: str | Iterable[str] | None = None,
    progress: bool = False,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """`to_polars`, as a pandas frame."""
    require("pandas")
    require("pyarrow")
    return to_polars(source, fields=fields, progress=progress, **options).to_pandas()
