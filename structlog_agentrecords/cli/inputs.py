"""From a command line's sources and flags to the records, with their problems and progress."""

from __future__ import annotations

import os
import stat
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import IO, Any, Self, cast

from ..format.errors import RecordError, counted
from ..format.records import Event
from ..reading.follow import follow
from ..reading.options import Options, ReadOptions
from ..reading.reporting import MAX_WARNINGS
from ..reading.scanning import Scan
from ..reading.sources import Input
from .progress import Progress
from .terminal import describe, say, stdout_status

_OPTIONS = ReadOptions.__optional_keys__


class Inputs:
    """The files that a command reads. Leaving it ends the bar and counts the unsaid problems."""

    def __init__(
        self,
        args: Namespace,
        *,
        progress: bool = True,
        on_problem: Callable[[RecordError], object] | None = None,
    ) -> None:
        self._places = [_place_of(source) for source in dict.fromkeys(args.sources)]
        flags = {key: value for key, value in vars(args).items() if key in _OPTIONS}
        self._options = cast("ReadOptions", {**flags, "on_problem": on_problem or self._warn})
        self._scan = Scan(self._places, Options(**self._options))
        self._problem_counts: Counter[str | None] = Counter()
        self.files = self._scan.inputs
        self.zone = self._scan.options.zone
        self.progress = Progress("Reading", self._scan.total_bytes, unit="B", wanted=progress)
        self._scan.on_bytes = self.progress.advance
        self.refuse_as_output("standard output", stdout_status())
        if not self.files:
            say(f"agentrecords: no .log, .history or .jsonl files in {', '.join(args.sources)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.progress.close()
        for path, count in self._problem_counts.items():
            if (rest := count - MAX_WARNINGS) > 0:
                say(f"{path}: {counted(rest, 'more problem')}; `agentrecords check` lists them all")

    def by_time(self) -> Generator[Event, None, None]:
        yield from self._scan.events()
        self.progress.close()

    def by_file(self) -> Generator[Event, None, None]:
        for found in self.files:
            yield from self._scan.file_events(found)

    def followed(self, **options: Any) -> Generator[Event, None, None]:
        return follow(self._places, **options, **self._options)

    def refuse_as_output(self, name: str, status: os.stat_result | None) -> None:
        """Raise if the file with *status* is one of the inputs, under whatever name."""
        if status is None or not stat.S_ISREG(status.st_mode):
            return
        for found in self.files:
            if _is_same_file(found, status):
                raise ValueError(f"{name} is also an input ({found.path}); write to another file")

    def _warn(self, problem: RecordError) -> None:
        self._problem_counts[problem.path] += 1
        if self._problem_counts[problem.path] <= MAX_WARNINGS:
            self.progress.clear()
            say(describe(problem))


def _place_of(source: str) -> str | IO[Any]:
    if source != "-":
        return source
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return getattr(sys.stdin, "buffer", sys.stdin)


def _is_same_file(found: Input, status: os.stat_result) -> bool:
    with suppress(OSError):
        where = found.stream.fileno() if found.stream else found.path or ""
        return os.path.samestat(os.stat(where), status)
    return False
