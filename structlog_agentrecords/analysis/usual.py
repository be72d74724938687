"""The usual record, parsed in columns. `format.parser` defines it, and reads all the others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from ..format import json_load as json_fields
from ..format.blocks import Block
from ..format.grammar import (
    CLOCK,
    DATE,
    FIELDS_START,
    GUARD,
    INDENT,
    LEVEL_COLUMN,
    LEVEL_OF_COLUMN,
    NO_CONVERSATION,
    NO_STATE,
    escape_name,
)
from ..format.records import Event, RecordReader
from ..format.times import MICROSECOND, make_aware
from ..format.values import MAX_DEPTH
from .field_columns import spread, text_series

# A line that starts so is certain to start a record.
_HEAD = (
    rf"^(?P<time>{DATE} {CLOCK}) (?:(?P<level>{LEVEL_COLUMN}) )?"
    r"\[(?P<state>[^\]]*)\] \[(?P<conversation>[^\]]*)\] (?P<word>[^ ]*) "
)
# What a head has besides its level, state, conversation and name.
_FIXED_CHARS = len("2026-10-21 18:00:00 [] [] ")
# polars would also take the year 0 and a leap second, which Python calls impossible.
_EXACT_TIME = (
    r"^[1-9][0-9]{3}-[0-9][0-9]-[0-9][0-9]T[0-9][0-9]:[0-9][0-9]:[0-5][0-9](?:\.[0-9]{6})?"
    r"[+-](?:[01][0-9]|2[0-3]):[0-5][0-9]$"
)
# orjson may read it as a float. Anchored, the search does not start again at each digit.
_LONG_NUMBER = "^.*[0-9]{19}"
_MICROSECONDS_IN_HOUR = timedelta(hours=1) // MICROSECOND


class Text(NamedTuple):
    """Whole records of one file, without the final LF."""

    text: str
    file: int
    line: int
    reader: RecordReader


@lru_cache(maxsize=4096)
def is_plain_name(name: str) -> bool:
    """Whether a name is the same in an event, on its line and in a frame."""
    return name.isprintable() and escape_name(name) == name


class Records:
    """The records of several texts.

    `frame` has a row for each: its own columns, `text` (an index into the texts), `line`,
    `fields` (an index into `self.fields`) and `is_usual`. A row that is not usual holds nothing
    of use, and may stand for several records.
    """

    def __init__(self, texts: Sequence[Text], zone: tzinfo | None, own_keys: Set[str]) -> None:
        self.texts = texts
        self._lines = _lines(texts)
        records, self.fields = _read_fields(self._lines, own_keys)
        records = _split_names(_read_times(records, zone), [text.reader for text in texts])
        state, conversation = pl.col("state"), pl.col("conversation")
        is_log = pl.col("level").is_not_null()
        self.frame = records.select(
            "text",
            "line",
            "fields",
            "timestamp",
            is_usual=pl.col("is_usual") & pl.col("timestamp").is_not_null(),
            level=pl.col("level").replace_strict(LEVEL_OF_COLUMN, default=None),
            episode_state=pl.when(~state.is_in(NO_STATE)).then(state),
            conversation=pl.when(conversation != NO_CONVERSATION).then(conversation),
            agent=pl.coalesce("given_agent", pl.when(is_log).then("owner"), "name"),
            logger=pl.when(is_log).then("name"),
            event=_continued(records["message"], self._lines),
            history=~is_log,
            exception=pl.lit(None, pl.String),
        )

    def unusual(self) -> Iterator[tuple[int, Block]]:
        """Each run of records that are not usual, with its file."""
        is_usual = self.frame["is_usual"]
        if is_usual.all():
            return
        rows = self._lines["row"]
        lines = self._lines.select("text", "line", "content", run=is_usual.rle_id()[rows])
        runs = lines.filter(~is_usual[rows]).group_by("text", "run", maintain_order=True)
        joined = runs.agg(pl.col("line").first(), pl.col("content").str.join("\n"))
        for index, _, line, content in joined.iter_rows():
            yield self.texts[index].file, Block(f"{content}\n".encode(), line, is_turns=False)


def _lines(texts: Sequence[Text]) -> pl.DataFrame:
    """Each line, with its number, its kind, the parts of its head and the row of its record."""
    contents = pl.Series([text.text for text in texts], dtype=pl.String).str.split("\n")
    counts = contents.list.len().cast(pl.Int64)
    first_lines = pl.Series([text.line for text in texts], dtype=pl.Int64)
    lines = pl.DataFrame({"content": contents, "shift": first_lines - (counts.cum_sum() - counts)})
    content, is_first = pl.col("content"), pl.col("is_first")
    return (
        lines.with_row_index("text")
        .explode("content")
        .with_columns(
            line=pl.int_range(pl.len()) + pl.col("shift"), head=content.str.extract_groups(_HEAD)
        )
        .unnest("head")
        .with_columns(is_first=pl.col("time").is_not_null() | pl.col("text").diff().ne_missing(0))
        .with_columns(
            row=is_first.cum_sum() - 1,
            continues=content.str.starts_with(INDENT),
            is_json=content.str.starts_with(FIELDS_START) & is_first.shift(-1, fill_value=True),
        )
    )


def _continued(messages: pl.Series, lines: pl.DataFrame) -> pl.Series:
    """*messages* with their further lines."""
    further = lines.lazy().filter("continues").set_sorted("row")
    more = further.select("row", pl.col("content").str.slice(len(INDENT))).group_by("row").all()
    rows, rest = more.select("row", pl.col("content").list.join("\n")).collect(engine="in-memory")
    return messages.scatter(rows, messages[rows] + "\n" + rest)


def _read_fields(lines: pl.DataFrame, own_keys: Set[str]) -> tuple[pl.DataFrame, list[Event]]:
    """The first lines, with the overrides `given_agent` and `given_time`, and the other fields."""
    rows, texts = lines.select("row", "content").filter(lines["is_json"])
    fields = _load_all(texts.str.slice(len(GUARD)))
    keys = set().union(*fields)
    agents = _take("agent", fields, is_plain_name) if "agent" in keys else []
    times = _take("timestamp", fields, str.isascii) if "timestamp" in keys else []
    records = lines.drop("shift", "row", "continues", "is_json").filter("is_first")
    is_known = lines["is_first"] | lines["continues"] | lines["is_json"]
    is_usual = records["time"].is_not_null().scatter(lines["row"].filter(~is_known), False)
    if not own_keys.isdisjoint(set().union(*fields) if agents or times else keys):
        has_own_key = [not own_keys.isdisjoint(one) for one in fields]
        is_usual = is_usual.scatter(rows.filter(has_own_key), False)
    return records.with_columns(
        is_usual=is_usual,
        fields=spread(pl.int_range(len(fields), eager=True), rows, records.height),
        given_agent=spread(text_series(agents), rows[: len(agents)], records.height),
        given_time=spread(text_series(times), rows[: len(times)], records.height),
    ), fields


def _load_all(texts: pl.Series) -> list[Event]:
    """`load_fields` for each text. Its checks take half its time, and here are made in columns."""
    is_long = texts.str.len_bytes() > MAX_DEPTH
    orjson = json_fields.orjson  # type: ignore[attr-defined]
    if orjson is not None and not (
        texts.str.contains(_LONG_NUMBER).any()
        or (texts.filter(is_long).str.count_matches(r"[\[{]") > MAX_DEPTH).any()
    ):
        with suppress(ValueError):
            return list(map(orjson.loads, texts.to_list()))
    return list(map(_load, texts.to_list()))


def _load(text: str) -> Event:
    try:
        fields: Event = json_fields.load_fields(text)
    except ValueError:
        return {"event": text}  # not usual, so the row parser will report it
    return fields


def _take(key: str, fields: list[Event], is_usual: Callable[[str], bool]) -> list[str | None]:
    """Remove and return the usual values of an override."""
    return [
        one.pop(key) if type(value := one.get(key)) is str and is_usual(value) else None
        for one in fields
    ]


def _read_times(records: pl.DataFrame, zone: tzinfo | None) -> pl.DataFrame:
    """Add `timestamp`, which is null where the row parser must judge."""
    wall = _microseconds(records["time"], "%Y-%m-%d %H:%M:%S")
    hours = wall // _MICROSECONDS_IN_HOUR
    distinct = hours.drop_nulls().unique()
    offsets = pl.Series([_steady_offset(hour, zone) for hour in distinct], dtype=pl.Int64)
    on_line = wall - hours.replace_strict(distinct, offsets, default=None, return_dtype=pl.Int64)
    is_possible = on_line.is_not_null() & ~records["time"].str.ends_with("60")
    given = records["given_time"]
    if given.count():
        exact = _microseconds(given, "%Y-%m-%dT%H:%M:%S%.f%:z")
        is_possible &= given.str.contains(_EXACT_TIME).fill_null(True)
        on_line = exact.zip_with(given.is_not_null(), on_line)
    return records.with_columns(timestamp=pl.when(is_possible).then(on_line))


def _microseconds(texts: pl.Series, shape: str) -> pl.Series:
    return texts.str.to_datetime(shape, time_unit="us", strict=False, cache=False).cast(pl.Int64)


def _steady_offset(hour: int, zone: tzinfo | None) -> int | None:
    """The zone's offset in microseconds, if it has just one during this hour of the wall clock."""
    try:
        start = datetime(1970, 1, 1) + timedelta(hours=hour)
        first = make_aware(start, zone).utcoffset()
        last = make_aware(start.replace(minute=59, second=59), zone).utcoffset()
    except (OverflowError, OSError, ValueError):
        return None
    return first // MICROSECOND if first is not None and first == last else None


def _split_names(records: pl.DataFrame, readers: list[RecordReader]) -> pl.DataFrame:
    """Add `name`, `message` and `owner`, as `split_name` would: a known name, else one word."""

    def by_text(values: list[str | None]) -> pl.Expr:
        return pl.lit(pl.Series(values, dtype=pl.String)[records["text"]])

    known = [pl.col("given_agent")] if records["given_agent"].count() else []
    for index in range(max(len(reader.names) for reader in readers)):
        known.append(by_text([r.names[index] if index < len(r.names) else None for r in readers]))
    start = (
        _FIXED_CHARS
        + (pl.col("level").str.len_bytes() + 1).fill_null(0)
        + pl.col("state").str.len_chars()
        + pl.col("conversation").str.len_chars()
    )
    content = pl.col("content")
    fitting = []
    for name in known:
        found = content.str.slice(pl.col("start"), name.str.len_chars() + 1)
        fitting.append(pl.when((found == name + " ") | (found == name)).then(name))
    return (
        records.with_columns(start=start)
        .with_columns(name=pl.coalesce(*fitting, "word"))
        .with_columns(
            message=content.str.slice(pl.col("start") + pl.col("name").str.len_chars() + 1),
            owner=by_text([reader.owner for reader in readers]),
        )
    )
