"""How files are written: the options that every writer shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class DiskOptions:
    """Checked when made, so that a wrong option never fails a log call. See `AgentFiles`."""

    max_bytes: int | None = None
    backups: int | None = None
    fsync: bool = False
    mode: int = 0o600
    on_error: Callable[[Exception], object] | None = None

    def __post_init__(self) -> None:
        if self.max_bytes is not None:
            _check_whole_number("max_bytes", self.max_bytes, minimum=1)
        if self.backups is not None:
            _check_whole_number("backups", self.backups, minimum=0)
            if self.max_bytes is None:
                raise ValueError("backups needs max_bytes: without it no file is rotated")
        if not isinstance(self.fsync, bool):
            raise TypeError(f"fsync must be True or False, not {self.fsync!r}")
        if not isinstance(self.mode, int):
            raise TypeError(f"mode must be a number such as 0o640, not {self.mode!r}")
        if self.mode & ~0o777 or self.mode & 0o600 != 0o600:
            raise ValueError(
                f"mode must let the owner read and write, as 0o640 does, not {self.mode:#o}"
            )
        if self.on_error is not None and not callable(self.on_error):
            raise TypeError(f"on_error must be callable, not {self.on_error!r}")


def _check_whole_number(option: str, value: object, *, minimum: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{option} must be a whole number, not {value!r}")
    if value < minimum:
        raise ValueError(f"{option} must be at least {minimum}, not {value}")
