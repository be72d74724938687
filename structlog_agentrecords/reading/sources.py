"""From what a user names to the files that it stands for."""

from __future__ import annotations

import errno
import glob
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any, Protocol, cast

from .file_names import FileName, read_file_name


class Readable(Protocol):
    def read(self, size: int = ..., /) -> str | bytes: ...


Place = str | os.PathLike[str]
Source = Place | Readable | Iterable[Place | Readable]
Identity = tuple[int, int] | str

_MAX_LISTINGS = 10


@dataclass
class Input:
    """One file to read."""

    path: str | None
    is_named: bool
    """Named by the user, and not just found: that it cannot be read is then an error."""
    identity: Identity | None = None
    """Stays with a regular file when rotation renames it."""
    stream: IO[Any] | None = None
    size: int = field(default=0, compare=False)
    modified: float = field(default=0, compare=False)
    name: FileName = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.name = read_file_name(self.path or "")


def identity_of(path: str, status: os.stat_result) -> Identity:
    # Some network file systems number no inodes.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.abspath(path)


def places_of(source: Source) -> list[str | IO[Any]]:
    """*source* as a list of paths and file objects."""
    is_one = isinstance(source, str | bytes | os.PathLike) or hasattr(source, "read")
    places: list[str | IO[Any]] = []
    for place in source if not is_one and isinstance(source, Iterable) else [source]:
        if isinstance(place, str | os.PathLike):
            places.append(os.path.expanduser(os.fsdecode(place)))
        elif hasattr(place, "read"):
            places.append(cast("IO[Any]", place))
        else:
            raise TypeError(
                "a source is a path, a pattern, a file object or a list of them, "
                f"not {type(place).__name__}; use parse() for the records' own text or bytes"
            )
    return places


def find_inputs(places: Iterable[str | IO[Any]]) -> list[Input]:
    """Each file once, in the order that settles ties in time: as named, oldest rotation first."""
    inputs: dict[object, Input] = {}
    for place in places:
        for found in list_place(place) if isinstance(place, str) else [_stream_input(place)]:
            inputs.setdefault(found.identity or id(found), found)
    ranks: dict[object, int] = {}
    for found in inputs.values():
        ranks.setdefault(found.name.family, len(ranks))
    return sorted(inputs.values(), key=lambda found: (ranks[found.name.family], found.name.age))


def list_place(place: str) -> list[Input]:
    return _steady(lambda: _list_once(place))


def _steady(list_files: Callable[[], Iterable[Input]]) -> list[Input]:
    """A listing made during a rotation can miss a file, so two in a row must agree."""
    listing = list(list_files())
    for _ in range(_MAX_LISTINGS):
        previous, listing = listing, list(list_files())
        if listing == previous:
            break
    return listing


def rotations_of(inputs: Iterable[Input]) -> list[Input]:
    """The files that rotation has made of *inputs*, beside them."""
    families = {found.name.family for found in inputs}

    def list_rotations() -> Iterator[Input]:
        for folder in sorted({folder for folder, _, _ in families}):
            with suppress(OSError):
                for path in sorted(
                    os.path.join(folder, name) for name in os.listdir(folder or ".")
                ):
                    name = read_file_name(path)
                    if name.has_suffix and name.family in families:
                        yield from _found_file(path)

    return _steady(list_rotations)


def _stream_input(stream: IO[Any]) -> Input:
    name = getattr(stream, "name", None)
    path = os.fsdecode(name) if isinstance(name, str | os.PathLike) and name else None
    return Input(path, is_named=True, stream=stream)


def _list_once(place: str) -> Iterator[Input]:
    if os.path.isdir(place):
        os.scandir(place).close()  # a folder that was named must be readable
        yield from _list_folder(place)
    elif os.path.lexists(place) or glob.escape(place) == place:
        yield _file_input(place, os.stat(place), is_named=True)
    elif matches := sorted(glob.glob(place, recursive=True)):
        for match in matches:
            yield from _list_folder(match) if os.path.isdir(match) else _found_file(match)
    else:
        raise FileNotFoundError(errno.ENOENT, "No file matches the pattern", place)


def _list_folder(folder: str) -> Iterator[Input]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        yield Input(folder, is_named=False)  # reading it reports the cause
        return
    for entry in entries:
        # No agent's file is hidden; editors' and notebooks' copies of them are.
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _list_folder(entry.path)
        elif read_file_name(entry.name).is_turns is not None:
            yield from _found_file(entry.path)


def _found_file(path: str) -> Iterator[Input]:
    try:
        status = os.stat(path)
    except OSError:
        yield Input(path, is_named=False)
        return
    if stat.S_ISREG(status.st_mode):  # a pipe would keep us waiting
        yield _file_input(path, status, is_named=False)


def _file_input(path: str, status: os.stat_result, *, is_named: bool) -> Input:
    identity = identity_of(path, status) if stat.S_ISREG(status.st_mode) else None
    return Input(path, is_named, identity, size=status.st_size, modified=status.st_mtime)
