"""Rotation by size. Writers take turns through a lock on the live file itself."""

from __future__ import annotations

import os
from time import monotonic, sleep

_PATIENCE_SECONDS = 2.0
_POLL_SECONDS = 0.0005


class Rotation:
    def __init__(self, max_bytes: int, backups: int | None) -> None:
        self.max_bytes = max_bytes
        self._backups = backups
        self._stuck_paths: set[str] = set()

    def lock(self, fd: int, path: str) -> bool:
        """Whether we may rotate. A process stopped while it holds the lock delays us once."""
        try:
            import fcntl
        except ImportError:
            return True
        deadline = monotonic() + (0 if path in self._stuck_paths else _PATIENCE_SECONDS)
        while True:
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if monotonic() < deadline:
                    sleep(_POLL_SECONDS)
                    continue
                self._stuck_paths.add(path)
                return False
            self._stuck_paths.discard(path)
            return True

    def unlock(self, fd: int) -> None:
        try:
            import fcntl
        except ImportError:
            return
        fcntl.flock(fd, fcntl.LOCK_UN)

    def rotate(self, path: str) -> None:
        """Make *path* `path.1`, and each older file one higher.

        A crash at any step leaves the files in order. The live file moves last, because
        until then its lock keeps every other writer out.
        """
        paths = [path]
        while os.path.lexists(older := f"{path}.{len(paths)}"):
            paths.append(older)
        for number in reversed(range(len(paths))):
            if self._backups is not None and number >= self._backups:
                os.remove(paths[number])
            else:
                os.rename(paths[number], f"{path}.{number + 1}")
