"""`follow`: reading that keeps waiting for more."""

from __future__ import annotations

import os
import select
import threading
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from time import monotonic
from typing import IO, Any, Unpack

from ..format.records import Event
from ..format.splitter import BLOCK_BYTES
from .opening import MOST_OPEN_FILES
from .options import Options, ReadOptions
from .scanning import Scan, chunk_size, merge_by_time, open_stream
from .sources import Input, Source, find_inputs, list_place, places_of, rotations_of
from .tail import Tail

# Writers go on with a renamed file for up to a second.
_LINGER_SECONDS = 2.0


def follow(
    source: Source,
    *,
    stop: threading.Event | None = None,
    poll_interval: float = 0.1,
    quiet_time: float = 0.5,
    **options: Unpack[ReadOptions],
) -> Generator[dict[str, Any], None, None]:
    """Read *source* from its start, then yield what is appended. Takes `read`'s options.

    It follows rotation, truncation and new files. Leave the loop or call `.close()` to end it.

    Args:
        stop: Set it, from any thread, to end the iteration after what has been written so far.
        poll_interval: Seconds between looks at the files.
        quiet_time: Seconds without a write after which a file's last record counts as whole.
    """
    for option, seconds in (("poll_interval", poll_interval), ("quiet_time", quiet_time)):
        if not isinstance(seconds, int | float) or not seconds > 0:
            raise ValueError(f"{option} must be a number of seconds above 0, not {seconds!r}")
    if stop is not None and not (hasattr(stop, "is_set") and hasattr(stop, "wait")):
        raise TypeError(f"stop must be a threading.Event, not {stop!r}")
    checked, stop = Options(**options), stop or threading.Event()
    places = [_path_or_stream(place) for place in places_of(source)]
    inputs = find_inputs(places)
    if not any(found.is_named and found.identity is None for found in inputs):
        return _Follower(places, inputs, checked, quiet_time).events(stop, poll_interval)
    if len(inputs) > 1:
        raise ValueError("a pipe or stream can only be followed on its own")
    return _follow_stream(inputs[0], checked, stop, quiet_time)


def _path_or_stream(place: str | IO[Any]) -> str | IO[Any]:
    """A file object on a regular file is followed by its name, as only a name is rotated."""
    with suppress(AttributeError, OSError, TypeError):
        name = place.name  # type: ignore[union-attr]
        if isinstance(name, str) and os.path.isfile(name):
            return name
    return place


class _Follower:
    def __init__(
        self, places: list[Any], inputs: list[Input], options: Options, quiet_time: float
    ) -> None:
        self._places: list[str] = places
        self._options = options
        self._quiet_time = quiet_time
        self._first_inputs = inputs
        self._tails: dict[object, Tail] = {}
        self._listed = {found.identity: found for found in self._list()}

    def events(self, stop: threading.Event, poll_interval: float) -> Generator[Event, None, None]:
        try:
            scan = Scan([], self._options)
            archives = [found for found in self._first_inputs if _is_read_once(found)]
            scan.inputs = self._first_inputs
            for found in self._first_inputs:
                if not _is_read_once(found):
                    self._start(found)
            once = [scan.file_events(found, chunk_size(len(scan.inputs))) for found in archives]
            is_last = False
            while not is_last:
                is_last = stop.is_set()
                yield from merge_by_time([*once, *self._look(is_last)])
                once = []
                stop.wait(poll_interval)
        finally:
            for tail in self._tails.values():
                tail.file.close()

    def _list(self) -> list[Input]:
        inputs: list[Input] = []
        for place in self._places:
            with suppress(OSError):  # it may be gone for a moment, during a rotation
                inputs += list_place(place)
        known = [*self._first_inputs, *inputs]
        folders = tuple(os.path.join(place, "") for place in self._places if os.path.isdir(place))
        outside = [found for found in known if not (found.path or "").startswith(folders)]
        return [found for found in inputs + rotations_of(outside) if found.identity is not None]

    def _start(self, found: Input) -> None:
        stays_open = sum(tail.file.stays_open for tail in self._tails.values()) < MOST_OPEN_FILES
        self._tails[found.identity] = Tail(found, self._options, stays_open=stays_open)

    def _look(self, is_last: bool) -> Iterator[Iterable[Event]]:
        """What is new in each file, oldest rotation first."""
        before, self._listed = self._listed, {found.identity: found for found in self._list()}
        families: dict[object, list[Input]] = defaultdict(list)
        for found in self._listed.values():
            families[found.name.family].append(found)
        for identity, found in self._listed.items():
            was_seen = identity in before and before[identity].name.family == found.name.family
            tail = self._tails.get(identity)
            is_new = tail is None and not (was_seen and found.name.has_suffix)
            if is_new and not _is_copy(found, families[found.name.family], before):
                self._start(found)
        for identity, tail in self._tails.items():
            if identity in self._listed:
                tail.found, tail.missing_since = self._listed[identity], None
                tail.file.path = tail.found.path or ""
            else:
                tail.missing_since = tail.missing_since or monotonic()
        size = chunk_size(len(self._tails))
        for tail in sorted(self._tails.values(), key=_oldest_first):
            yield self._events_of(tail, size, families[tail.found.name.family], is_last)

    def _events_of(
        self, tail: Tail, size: int, siblings: list[Input], is_last: bool
    ) -> Iterator[Event]:
        # At the stop, a record that is still being written is left out and not cut short.
        yield from tail.events(size, 0 if is_last else self._quiet_time, siblings)
        if tail.missing_since is not None and monotonic() - tail.missing_since > _LINGER_SECONDS:
            del self._tails[tail.found.identity]
            tail.file.close()
            yield from tail.finish()


def _is_read_once(found: Input) -> bool:
    return found.name.is_archive or found.identity is None


def _is_copy(found: Input, family: list[Input], before: dict[Any, Input]) -> bool:
    """Whether a new file holds only what was, or will be, read from another.

    An archive is made from a rotated file. A rotated file that appears while the live one
    stays in place is logrotate's `copytruncate`.
    """
    return found.name.is_archive or (
        found.name.has_suffix
        and any(
            not live.name.has_suffix
            and not live.name.is_archive
            and before.get(live.identity) == live
            for live in family
        )
    )


def _oldest_first(tail: Tail) -> tuple[object, ...]:
    return tail.found.name.family, tail.missing_since is None, tail.found.name.age


def _follow_stream(
    found: Input, options: Options, stop: threading.Event, quiet_time: float
) -> Generator[Event, None, None]:
    """A pipe has no rotation, and ends when its writer closes it."""
    if found.stream is None:
        with open(found.path or "", "rb") as pipe:
            yield from _follow_stream(
                Input(found.path, True, stream=pipe), options, stop, quiet_time
            )
        return
    stream = found.stream
    parser, data = open_stream(found, options, BLOCK_BYTES)
    while not stop.is_set():
        if _has_input(stream, quiet_time):
            chunk = next(data, None)
            if chunk is None:
                break
            items = parser.splitter.feed(chunk)
        else:
            items = parser.splitter.flush()
        for run in parser.events(items):
            yield from run
    for run in parser.events(parser.splitter.flush() if stop.is_set() else parser.splitter.close()):
        yield from run
    parser.reporter.finish()


def _has_input(stream: IO[Any], seconds: float) -> bool:
    try:
        return bool(select.select([stream], [], [], seconds)[0])
    except (OSError, TypeError, ValueError):  # no descriptor, or Windows: just read
        return True
