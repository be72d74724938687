"""Fields as columns: their values, their types and their names."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from itertools import compress, repeat
from operator import contains, itemgetter
from typing import TYPE_CHECKING, Any

from ..extras import require
from ..format.records import Event
from ..format.values import escape_surrogates, unique_key

if TYPE_CHECKING:
    import polars as pl
else:
    pl = require("polars")

_FEW_KEYS = 16
_INT64 = range(-(2**63), 2**63)
_EXACT_AS_FLOAT = range(-(2**53), 2**53 + 1)

json_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class FieldValues:
    """For each key, the rows that have it and their values. A row without it costs nothing."""

    def __init__(self, wanted: Iterable[str] | None) -> None:
        self.by_key: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        self._wanted = None if wanted is None else set(wanted)

    def add(self, rows: Sequence[int], fields: list[Event]) -> None:
        keys = set().union(*fields)
        if self._wanted is not None:
            keys &= self._wanted
        if len(keys) <= _FEW_KEYS:  # a pass for each key is then the quicker way
            for key in keys:
                has_key = list(map(contains, fields, repeat(key)))
                key_rows, values = self.by_key[key]
                key_rows += compress(rows, has_key)
                values += map(itemgetter(key), compress(fields, has_key))
            return
        for row, members in zip(rows, fields, strict=True):
            for key in members.keys() & keys:
                key_rows, values = self.by_key[key]
                key_rows.append(row)
                values.append(members[key])


@dataclass(slots=True)
class FieldType:
    """What has been seen of one key's values."""

    count: int = 0
    kinds: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, values: list[Any]) -> FieldType:
        types = set(map(type, values))
        kinds = {kind.__name__ for kind in types - {type(None)}}
        if int in types:
            integers = values if len(types) == 1 else [one for one in values if type(one) is int]
            for extreme in min(integers), max(integers):
                if extreme not in _EXACT_AS_FLOAT:
                    kinds.add("wide int" if extreme in _INT64 else "huge int")
        return cls(len(values), kinds)

    def update(self, other: FieldType) -> None:
        self.count += other.count
        self.kinds |= other.kinds

    def plain_dtype(self) -> type[pl.DataType] | None:
        """The type that holds every value exactly; `None` if only JSON text does."""
        for kinds, dtype in (
            ({"str"}, pl.String),
            ({"bool"}, pl.Boolean),
            ({"int", "wide int"}, pl.Int64),
            ({"int", "float"}, pl.Float64),
        ):
            if self.kinds <= kinds:
                return dtype
        return None

    def series(self, values: list[Any]) -> pl.Series:
        dtype = self.plain_dtype()
        if dtype is None:
            return text_series([None if one is None else json_text(one) for one in values])
        return text_series(values) if dtype is pl.String else pl.Series(values, dtype=dtype)


def text_series(texts: list[str | None]) -> pl.Series:
    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeEncodeError:
        return pl.Series([text and escape_surrogates(text) for text in texts], dtype=pl.String)


def spread(values: pl.Series, rows: Iterable[int] | pl.Series, height: int) -> pl.Series:
    """A column with *values* in *rows*, and null elsewhere."""
    column = values.clear(height)
    return (
        column.scatter(pl.Series(rows, dtype=pl.get_index_type()), values)
        if len(values)
        else column
    )


def column_names(keys: list[str], own: Set[str]) -> dict[str, str]:
    """Each key's column: the key itself where it can be, and never another column's name."""
    taken = {*own, *keys}
    names = {}
    for key in keys:
        name = escape_surrogates(key).replace("\0", r"\x00")  # Arrow ends a name at a NUL
        if name in ("", "*") or (name.startswith("^") and name.endswith("$")):
            name += "_"  # polars would take it for a pattern
        if name != key or key in own:
            name = unique_key(name, taken)
            taken.add(name)
        names[key] = name
    return names
