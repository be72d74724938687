"""Write a file so that it appears whole, or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, mode: int = 0o600) -> Iterator[BinaryIO]:
    """Give a temporary file that replaces *path* when the block ends without an exception.

    The new file has exactly *mode*. If *path* is a symbolic link, its target is replaced.
    """
    target = os.path.realpath(path)
    try:
        # It is hidden, so that no reader takes it for records.
        fd, temporary = tempfile.mkstemp(prefix=".agentrecords-", dir=os.path.dirname(target))
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with open(fd, "wb") as file:
            yield file
            file.flush()
            os.fsync(fd)
        os.chmod(temporary, mode)
        try:
            os.replace(temporary, target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
