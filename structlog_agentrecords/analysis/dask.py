"""`to_dask`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from ..extras import require
from ..reading.options import FileParser, Options, ReadOptions
from ..reading.sources import Source

if TYPE_CHECKING:
    import dask.dataframe as dd

    from .partitions import Findings
    from .pieces import Piece

T = TypeVar("T")


def to_dask(
    source: Source,
    *,
    blocksize: int | str | None = "64MiB",
    storage_options: dict[str, Any] | None = None,
    fields: str | Iterable[str] | None = None,
    **options: Unpack[ReadOptions],
) -> dd.DataFrame:
    """The rows and columns of `to_pandas` as a Dask frame, file by file. Takes its options.

    The call has the workers read everything once, to learn the fields' types, and reports the
    problems. Records that are appended after it are not in the frame.

    Args:
        source: Paths or fsspec URLs of files, folders or patterns, which workers can reach.
        blocksize: The bytes in a partition, such as `"64MiB"`; `None` for a whole file in each.
        storage_options: Passed to the fsspec file system.
    """
    dataframe = require("dask.dataframe", "dask")
    for module in ("polars", "pyarrow", "fsspec"):
        require(module, "dask")
    from .columns import Schema
    from .partitions import Partition, gather
    from .pieces import cut, find_files

    checked, size = Options(**options), _bytes_of(blocksize)
    schema = Schema(checked.zone, fields, checked.locate)
    for_workers = copy.copy(checked)
    for_workers.on_problem = "raise"  # they report nothing, and a callable may not travel

    files = find_files(source, storage_options or {})
    large = [file for file in files if 0 < size < file.end]
    cuts = iter(_on_workers(partial(cut, file, for_workers, size) for file in large))
    pieces = list(chain(*(next(cuts) if 0 < size < file.end else [file] for file in files)))
    partitions = [Partition(run, for_workers) for run in gather(pieces, size)]
    surveys = _on_workers(partial(partition.survey, schema) for partition in partitions)

    _settle(pieces, [found for survey in surveys for found in survey.pieces], checked)
    for partition, survey in zip(partitions, surveys, strict=True):
        partition.rows = range(schema.height, schema.height + survey.schema.height)
        schema.update(survey.schema)
    empty = Partition([], for_workers)
    filled = [partition for partition in partitions if partition.rows] or [empty]
    # Dask would change the type of text, and with it how a missing value compares.
    with require("dask").config.set({"dataframe.convert-string": False}):
        frame: dd.DataFrame = dataframe.from_map(
            partial(Partition.load, schema=schema),
            filled,
            meta=empty.load(schema),
            divisions=[*(partition.rows.start for partition in filled), max(schema.height - 1, 0)],
            label="agentrecords",
        )
    return frame


def _bytes_of(blocksize: int | str | None) -> int:
    """A `blocksize=` option in bytes, or 0 for none."""
    if blocksize is None:
        return 0
    try:
        size = require("dask.utils").parse_bytes(blocksize) if type(blocksize) is str else blocksize
    except ValueError:
        size = None
    if not isinstance(size, int | float) or isinstance(size, bool) or not size >= 1:
        raise ValueError(f"blocksize must be 1 or more bytes, such as '64MiB', not {blocksize!r}")
    return int(size)


def _on_workers(calls: Iterable[Callable[[], T]]) -> list[T]:
    dask = require("dask")
    return list(dask.compute(*(dask.delayed(call)() for call in calls)))


def _settle(pieces: list[Piece], findings: list[Findings], options: Options) -> None:
    """Give each piece its first line's number and its checksum, and report its problems."""
    for piece, found in zip(pieces, findings, strict=True):
        if piece.start == 0:
            line, parser = 1, FileParser(piece.found, options)
        piece.line, piece.checksum = line, found.checksum
        for problem in found.problems:
            parser.report(
                type(problem)(problem.reason, problem.path, line + (problem.line or 1) - 1)
            )
        line += found.line_count
        if piece.end >= piece.found.size:
            parser.reporter.finish()
