"""`follow`: reading that keeps waiting for more."""

from __future__ import annotations

import os
import select
import threading
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from time import monotonic
from typing import IO, Any, Unpack

from ..format.records import Event
from ..format.splitter import BLOCK_BYTES
from .opening import MAX_OPEN_FILES
from .options import Options, ReadOptions
from .scanning import Scan, chunk_size, merge_by_time, open_stream, split
from .sources import Identity, Input, Source, list_place, places_of, rotations_of
from .tail import Tail

# Writers go on with a renamed file for up to a second.
_LINGER_SECONDS = 2.0

Listing = dict[Identity | None, Input]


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
    scan = Scan(places, checked)
    if not any(found.is_named and found.identity is None for found in scan.inputs):
        paths = [place for place in places if isinstance(place, str)]
        return _Follower(paths, scan, quiet_time).events(stop, poll_interval)
    if len(scan.inputs) > 1:
        raise ValueError("a pipe or stream can only be followed on its own")
    return _follow_stream(scan.inputs[0], checked, stop, quiet_time)


def _path_or_stream(place: str | IO[Any]) -> str | IO[Any]:
    """A file object on a regular file is followed by its name, as only a name is rotated."""
    name = getattr(place, "name", None)
    return name if isinstance(name, str) and os.path.isfile(name) else place


class _Follower:
    def __init__(self, places: list[str], scan: Scan, quiet_time: float) -> None:
        self._places = places
        self._scan = scan
        self._quiet_time = quiet_time
        self._tails: dict[Identity | None, Tail] = {}
        self._listed = self._list()

    def events(self, stop: threading.Event, poll_interval: float) -> Generator[Event, None, None]:
        unchanging: list[Iterable[Event]] = []
        for found in self._scan.inputs:
            if found.name.is_archive or found.identity is None:
                unchanging.append(self._scan.file_events(found))
            else:
                self._start(found)
        try:
            yield from merge_by_time([*unchanging, *self._poll(self._quiet_time)])
            while not stop.wait(poll_interval):
                yield from merge_by_time(self._poll(self._quiet_time))
            yield from merge_by_time(self._poll(quiet_time=0))
        finally:
            for tail in self._tails.values():
                tail.file.close()

    def _list(self) -> Listing:
        inputs: list[Input] = []
        for place in self._places:
            with suppress(OSError):  # it may be gone for a moment, during a rotation
                inputs += list_place(place)
        folders = tuple(os.path.join(place, "") for place in self._places if os.path.isdir(place))
        # A file can be made and rotated between two looks, and so never be seen by its name.
        inputs += rotations_of(
            found
            for found in self._scan.inputs + inputs
            if not (found.path or "").startswith(folders)
        )
        return {found.identity: found for found in inputs if found.identity is not None}

    def _start(self, found: Input) -> None:
        held = sum(tail.file.stays_open for tail in self._tails.values())
        tail = Tail(found, self._scan.options, stays_open=held < MAX_OPEN_FILES)
        self._tails[found.identity] = tail

    def _poll(self, quiet_time: float) -> list[Iterable[Event]]:
        """What is new in each file, oldest rotation first."""
        before, self._listed = self._listed, self._list()
        families: dict[object, list[Input]] = defaultdict(list)
        for found in self._listed.values():
            families[found.name.family].append(found)
        for identity, found in self._listed.items():
            if identity not in self._tails and _is_news(found, families[found.name.family], before):
                self._start(found)
        for identity, tail in self._tails.items():
            tail.update(self._listed.get(identity))
        return [
            self._events_of(tail, families[tail.found.name.family], quiet_time)
            for tail in sorted(self._tails.values(), key=_oldest_first)
        ]

    def _events_of(self, tail: Tail, family: list[Input], quiet_time: float) -> Iterator[Event]:
        yield from tail.events(chunk_size(len(self._tails)), quiet_time, family)
        if tail.missing_since is not None and monotonic() - tail.missing_since > _LINGER_SECONDS:
            del self._tails[tail.found.identity]
            tail.file.close()
            yield from tail.finish()


def _is_news(found: Input, family: list[Input], before: Listing) -> bool:
    """Whether a file that is not being followed holds records that no other has given."""
    if found.name.is_archive:  # made from a rotated file
        return False
    if not found.name.has_suffix:
        return True
    if found.identity in before and before[found.identity].modified == found.modified:
        return False
    # A rotated file that appears while the live one stays in place is a copy of that one.
    live_files = (one for one in family if not (one.name.has_suffix or one.name.is_archive))
    return not any(before.get(live.identity) == live for live in live_files)


def _oldest_first(tail: Tail) -> tuple[object, ...]:
    return tail.found.name.family, tail.missing_since is None, tail.found.name.age


def _follow_stream(
    found: Input, options: Options, stop: threading.Event, quiet_time: float
) -> Generator[Event, None, None]:
    """A pipe has no rotation, and ends when its writer closes it."""
    with ExitStack() as opened:
        stream = found.stream = found.stream or opened.enter_context(open(found.path or "", "rb"))
        parser, data = open_stream(found, options, BLOCK_BYTES)

        def until_stopped() -> Iterator[bytes]:
            while not stop.is_set():
                chunk = next(data, None) if _has_input(stream, quiet_time) else b""
                if chunk is None:
                    return
                yield chunk

        yield from parser.all_events(split(parser, until_stopped(), found))


def _has_input(stream: IO[Any], seconds: float) -> bool:
    try:
        return bool(select.select([stream], [], [], seconds)[0])
    except (OSError, TypeError, ValueError):  # no descriptor, or Windows: just read
        return True
