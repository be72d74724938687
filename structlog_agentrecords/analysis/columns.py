"""Events as the columns of a polars frame."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, timezone, tzinfo
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..extras import require
from ..format.grammar import OTHER_FIELDS
from ..format.json_dump import dump_json
from ..format.json_load import load_fields
from ..format.records import Event
from ..format.times import microseconds
from ..format.values import escape_surrogates
from .schema import FieldType, Schema, values_of

if TYPE_CHECKING:
    import polars as pl
else:
    pl = require("polars")

# Enough to make each call into polars worth its cost, and few enough for the processor's cache.
BATCH_EVENTS = 2000
_DTYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}


class Batch:
    """Some events as columns, which take far less room. It can be pickled.

    A field's final type is known only when all events have been seen, so `frame` settles it.
    """

    def __init__(self, events: Sequence[Event], like: Schema) -> None:
        self.schema = Schema(like.zone, like.fields, like.locate)
        """What these events alone show, for `Schema.update`."""
        dense, self._sparse = self.schema.observe(events)
        self._own = [_own_column(name, values_of(events, name)) for name in like.own_columns]
        self._dense = {key: _series(one, self._stored_as(key)) for key, one in dense.items()}

    def frame(self, schema: Schema, names: dict[str, str] | None = None) -> pl.DataFrame:
        """The frame with the columns of *schema*, which has learnt this batch's.

        Args:
            names: `schema.field_columns()`, which a caller with many batches can ask for once.
        """
        names = schema.field_columns() if names is None else names
        times, *columns = self._own
        for key, name in names.items():
            kind = schema.types.get(key, FieldType()).plain_type
            columns.append(self._column(key, kind).alias(name))
        if len(names) < len(schema.types):
            columns.append(self._other_fields(names))
        return pl.DataFrame([_shown_in(times, schema.zone), *columns])

    def _stored_as(self, key: str) -> type | None:
        """Integers among floats stay JSON text, in case the column has to be that in the end."""
        seen = self.schema.types[key]
        return None if seen.kinds == {"int", "float"} else seen.plain_type

    def _column(self, key: str, kind: type | None) -> pl.Series:
        if key in self._dense and self._stored_as(key) is kind:
            return self._dense[key]
        values: list[Any] = [None] * self.schema.height
        for row, value in self._by_row(key).items():
            values[row] = float(value) if kind is float and value is not None else value
        return _series(values, kind)

    def _by_row(self, key: str) -> dict[int, Any]:
        if key not in self._dense:
            return self._sparse.get(key, {})
        is_json = self._stored_as(key) is None
        rows = enumerate(self._dense[key].to_list())
        return {row: load_fields(one) if is_json else one for row, one in rows if one is not None}

    def _other_fields(self, have_columns: Iterable[str]) -> pl.Series:
        objects: dict[int, Event] = defaultdict(dict)
        for key in sorted(self.schema.types.keys() - have_columns):
            for row, value in self._by_row(key).items():
                if value is not None:
                    objects[row][key] = value
        return _series(list(map(objects.get, range(self.schema.height))), None).alias(OTHER_FIELDS)


def batches(events: Iterable[Event], like: Schema) -> Iterator[Batch]:
    """*events* as batches: at least one, so that there is a frame even of no events."""
    rest = iter(events)
    while True:
        batch = Batch(list(islice(rest, BATCH_EVENTS)), like)
        yield batch
        if batch.schema.height < BATCH_EVENTS:
            return


def join(parts: list[Batch], schema: Schema) -> pl.DataFrame:
    """One frame of *parts*, whose columns *schema* has learnt."""
    names = schema.field_columns()
    return pl.concat([part.frame(schema, names) for part in parts], rechunk=True)


def _own_column(name: str, values: list[Any]) -> pl.Series:
    if name == "timestamp":
        instants = [moment and microseconds(moment) for moment in values]
        return pl.Series(name, instants, pl.Int64).cast(pl.Datetime("us", "UTC"))
    if name == "history":
        return pl.Series(name, [flag is True for flag in values], pl.Boolean)
    if name == "exception":  # structlog can render a trace as a list of dicts.
        values = [one if one is None or type(one) is str else dump_json(one) for one in values]
    return _series(values, int if name == "source_line" else str).alias(name)


def _series(values: list[Any], kind: type | None) -> pl.Series:
    """*values* as a column of that plain type, or else as JSON text."""
    if kind is None:
        kind, values = str, [None if value is None else dump_json(value) for value in values]
    try:
        return pl.Series(values, dtype=_DTYPES[kind])
    except UnicodeEncodeError:
        return pl.Series([text and escape_surrogates(text) for text in values], dtype=pl.String)


def _shown_in(times: pl.Series, zone: tzinfo | None) -> pl.Series:
    """polars knows zones by name, and offsets of whole hours. Any other stays UTC."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo, pytz
    if isinstance(zone, timezone) and zone != UTC:
        name = timezone(zone.utcoffset(None)).tzname(None).removeprefix("UTC")
    with suppress(pl.exceptions.ComputeError):
        return times.dt.convert_time_zone(name) if name else times
    return times
