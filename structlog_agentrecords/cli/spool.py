"""Rows kept on disk until their table's columns are known, since a pipe is read only once."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from typing import IO, Any

_BATCH_BYTES = 2 * 1024 * 1024


class Spool:
    """*file* must be private, like a `TemporaryFile`, so that only our pickles come out of it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._batch_lengths: list[int] = []

    def write(self, rows: Iterable[Any]) -> Iterator[list[Any]]:
        """Store *rows*, and pass them on in batches of bounded size."""
        batch: list[Any] = []
        size = 0
        for row in rows:
            if size >= _BATCH_BYTES:
                self._batch_lengths.append(len(batch))
                yield batch
                batch, size = [], 0
            batch.append(row)
            size += self._file.write(pickle.dumps(row))
        self._batch_lengths.append(len(batch))
        yield batch

    def read(self) -> Iterator[list[Any]]:
        """The same batches again."""
        self._file.seek(0)
        for length in self._batch_lengths:
            yield [pickle.load(self._file) for _ in range(length)]
