"""Events as the columns of a polars frame, in a schema that is learnt from all of them."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, timezone, tzinfo
from typing import TYPE_CHECKING

from ..extras import require
from ..format.grammar import RECORD_COLUMNS
from ..format.records import Event
from ..format.times import microseconds
from .field_columns import FieldType, FieldValues, column_names, json_text, spread, text_series

if TYPE_CHECKING:
    import polars as pl
else:
    pl = require("polars")

OTHER_FIELDS = "other_fields"
MAX_FIELD_COLUMNS = 256
# Where keys are that many they are data, such as ids, and only the common ones get a column.
_COMMON_SHARE = 0.01

# Times are microseconds since the epoch until the frame is finished.
_OWN_TYPES: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(RECORD_COLUMNS, pl.String),
    "timestamp": pl.Int64,
    "history": pl.Boolean,
}
_LOCATED_TYPES: dict[str, type[pl.DataType]] = {
    **_OWN_TYPES,
    "source_file": pl.String,
    "source_line": pl.Int64,
}


class Schema:
    """The columns of a frame: first `observe` every event, then `frame` any batch of them.

    Args:
        zone: The zone in which times are shown; UTC by default.
        fields: The fields that get a column; all by default.
        locate: Whether events have `source_file` and `source_line`.
    """

    def __init__(
        self,
        zone: tzinfo | None = None,
        fields: str | Iterable[str] | None = None,
        locate: bool = False,
    ) -> None:
        self.zone = zone
        self.fields = _checked_keys(fields)
        self.own_types = _LOCATED_TYPES if locate else _OWN_TYPES
        self.height = 0
        self._types: dict[str, FieldType] = {}

    def observe(self, events: list[Event]) -> None:
        """Learn the names and types of the fields of *events*."""
        self.learn(self._values_of(events), len(events))

    def frame(self, events: list[Event]) -> pl.DataFrame:
        """*events*, which have been observed, as a frame."""
        return self.finish(self.own_columns(events), self._values_of(events))

    def learn(self, values: FieldValues, height: int) -> None:
        self.height += height
        for key, (_, seen) in values.by_key.items():
            self._types.setdefault(key, FieldType()).update(FieldType.of(seen))

    def update(self, other: Schema) -> None:
        """Learn what *other* has."""
        self.height += other.height
        for key, seen in other._types.items():
            self._types.setdefault(key, FieldType()).update(seen)

    def own_columns(self, events: list[Event]) -> pl.DataFrame:
        columns = {name: [event.get(name) for event in events] for name in self.own_types}
        columns["timestamp"] = [at and microseconds(at) for at in columns["timestamp"]]
        columns["history"] = [value is True for value in columns["history"]]
        columns["exception"] = [
            trace if trace is None or type(trace) is str else json_text(trace)
            for trace in columns["exception"]
        ]
        return pl.DataFrame(
            {
                name: text_series(columns[name]) if dtype is pl.String else columns[name]
                for name, dtype in self.own_types.items()
            },
            schema=self.own_types,
        )

    def fields_of(self, event: Event) -> Event:
        """What `own_columns` leaves of *event*."""
        fields = {key: value for key, value in event.items() if key not in self.own_types}
        if not isinstance(event.get("history"), bool | None):
            fields["history"] = event["history"]
        return fields

    def finish(self, own: pl.DataFrame, values: FieldValues) -> pl.DataFrame:
        """The frame for these own columns, and the fields of their rows."""
        keys = self._column_keys()
        columns = []
        for key, name in column_names(keys, self.own_types.keys()).items():
            rows, seen = values.by_key.get(key, ([], []))
            series = self._types.get(key, FieldType()).series(seen)
            columns.append(spread(series, rows, own.height).alias(name))
        if len(keys) < len(self._types):
            columns.append(_other_fields(values, set(keys), own.height))
        times = own["timestamp"].cast(pl.Datetime("us", "UTC"))
        return own.hstack(columns).replace_column(0, _shown_in(times, self.zone))

    def _values_of(self, events: list[Event]) -> FieldValues:
        values = FieldValues(self.fields)
        values.add(range(len(events)), list(map(self.fields_of, events)))
        return values

    def _column_keys(self) -> list[str]:
        types = self._types
        if self.fields is not None:
            return [key for key in self.fields if key in types or key not in self.own_types]
        if len(types) <= MAX_FIELD_COLUMNS:
            return sorted(types)
        least = max(2, self.height * _COMMON_SHARE)
        common = sorted(key for key in types.keys() - {OTHER_FIELDS} if types[key].count >= least)
        return sorted(heapq.nlargest(MAX_FIELD_COLUMNS, common, lambda key: types[key].count))


def _checked_keys(fields: str | Iterable[str] | None) -> list[str] | None:
    if fields is None:
        return None
    keys = list(fields) if isinstance(fields, Iterable) and type(fields) is not str else [fields]
    if not all(isinstance(key, str) for key in keys):
        raise TypeError(f"fields must be a list of field names, not {fields!r}")
    return list(dict.fromkeys(keys))


def _other_fields(values: FieldValues, have_columns: set[str], height: int) -> pl.Series:
    objects: dict[int, Event] = defaultdict(dict)
    for key in sorted(values.by_key.keys() - have_columns):
        for row, value in zip(*values.by_key[key], strict=True):
            objects[row][key] = value
    texts = text_series([json_text(members) for members in objects.values()])
    return spread(texts, list(objects), height).alias(OTHER_FIELDS)


def _shown_in(times: pl.Series, zone: tzinfo | None) -> pl.Series:
    """polars knows zones by name, and offsets of whole hours. Any other stays UTC."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo, pytz
    if isinstance(zone, timezone) and zone != UTC:
        name = timezone(zone.utcoffset(None)).tzname(None).removeprefix("UTC")
    with suppress(pl.exceptions.ComputeError):
        return times.dt.convert_time_zone(name or "UTC")
    return times
