"""From an input to its blocks of whole records."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import IO, Any

from ..format.blocks import Block
from ..format.decoding import to_utf8
from ..format.errors import RecordError, UnreadRecordsError
from ..format.splitter import MAX_CHUNK_BYTES, Splitter
from .archives import DamagedArchiveError, Read, unpacked
from .moving_file import MAX_OPEN_FILES, MovingFile
from .options import ReadOptions
from .sources import Input

# A merge holds a chunk of every file.
_MERGED_CHUNK_BYTES = 16 * 1024 * 1024
_MIN_CHUNK_BYTES = 4 * 1024


def chunk_size(file_count: int) -> int:
    return max(_MIN_CHUNK_BYTES, min(MAX_CHUNK_BYTES, _MERGED_CHUNK_BYTES // max(file_count, 1)))


def read_blocks(
    found: Input,
    options: ReadOptions,
    *,
    file_count: int = 1,
    on_bytes: Callable[[int], object] | None = None,
) -> Iterator[Block | RecordError]:
    """A file's blocks, with each problem in its place among them.

    It raises if a file that was named cannot be read, or has text but no record.

    Args:
        file_count: How many files are being read at once, and so share memory and descriptors.
        on_bytes: Is told the size of each read.
    """
    encoding = options.encoding
    if found.stream is not None:
        read, encoding = stream_reader(found.stream, encoding)
        chunks = unpacked(_counted(read, on_bytes), chunk_size(file_count))
    else:
        chunks = _file_chunks(found, file_count, on_bytes)
    return split(found, new_splitter(found, options, encoding), chunks)


def new_splitter(found: Input, options: ReadOptions, encoding: str | None = None) -> Splitter:
    return Splitter(
        path=found.path,
        is_json=found.name.is_json,
        takes_export=not found.is_in_folder,  # beside its records, it would double them
        needs_records=found.is_named,
        encoding=encoding or options.encoding,
        newline=options.newline,
        max_record_bytes=options.max_record_bytes,
    )


def split(
    found: Input, splitter: Splitter, chunks: Iterable[bytes]
) -> Iterator[Block | RecordError]:
    """All of a file's blocks. One that fails part way still gives what it held.

    An empty chunk says that the writer has gone quiet.
    """
    problem: RecordError | None = None
    try:
        for chunk in chunks:
            items = splitter.feed(chunk) if chunk else splitter.flush()
            del chunk  # a file that waits in a merge must not hold its bytes twice
            yield from items
    except DamagedArchiveError as error:
        problem = UnreadRecordsError(str(error), found.path, splitter.line)
    except OSError as error:
        if found.is_named:
            raise
        problem = unreadable(found, error, splitter.line)
    yield from splitter.close()
    if problem is not None:
        yield problem


def unreadable(found: Input, error: OSError, line: int) -> RecordError:
    return UnreadRecordsError(f"cannot be read: {error.strerror or error}", found.path, line)


def stream_reader(stream: IO[Any], encoding: str | None) -> tuple[Read, str | None]:
    """How to read a file object's bytes as they come, and their encoding."""
    if isinstance(stream, io.TextIOWrapper) and _rewind_read_ahead(stream):
        # Text mode would turn a CR in a message into a line end, and so into a forged record.
        stream, encoding = stream.buffer, encoding or stream.encoding
    elif isinstance(stream.read(0), str):
        return lambda size: to_utf8(stream.read(size)), "utf-8"
    return getattr(stream, "read1", stream.read), encoding


def _rewind_read_ahead(stream: io.TextIOWrapper) -> bool:
    """Whether the bytes beneath *stream* now stand where its text does."""
    try:
        if stream.seekable():
            stream.seek(stream.tell())
        else:
            stream.reconfigure(errors=stream.errors)  # refused once it has read ahead
    except OSError:
        return False
    return True


def _file_chunks(
    found: Input, file_count: int, on_bytes: Callable[[int], object] | None
) -> Iterator[bytes]:
    is_pipe, stays_open = found.identity is None, file_count <= MAX_OPEN_FILES
    file = io.FileIO(found.path or "") if is_pipe else MovingFile(found, stays_open=stays_open)
    with closing(file):
        yield from unpacked(_counted(file.read, on_bytes), chunk_size(file_count))


def _counted(read: Read, on_bytes: Callable[[int], object] | None) -> Read:
    def counted_read(size: int) -> bytes:
        data = read(size)
        if on_bytes is not None:
            on_bytes(len(data))
        return data

    return counted_read
