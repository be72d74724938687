"""A progress bar for long work."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from time import monotonic
from typing import Any

_QUIET_SECONDS = 0.5


class Progress:
    """Draws on standard error, if that is a terminal, tqdm is installed and the work lasts."""

    def __init__(self, label: str, total: int | None, *, unit: str, wanted: bool = True) -> None:
        self._style = {"desc": label, "total": total, "unit": unit}
        self._is_due = wanted and sys.stderr is not None and sys.stderr.isatty()
        self._start = monotonic()
        self._done = 0
        self._bar: Any = None

    def advance(self, amount: int) -> None:
        self._done += amount
        if self._bar is not None:
            self._bar.update(amount)
        elif self._is_due and monotonic() - self._start >= _QUIET_SECONDS:
            self._is_due = False
            with suppress(ImportError):
                self._bar = self._new_bar()

    def clear(self) -> None:
        """Make room for a line. The bar comes back as the work goes on."""
        if self._bar is not None:
            self._bar.clear()

    def close(self) -> None:
        """Take the bar away for good."""
        if self._bar is not None:
            self._bar.close()
        self._bar, self._is_due = None, False

    def _new_bar(self) -> Any:
        from tqdm import tqdm

        # tqdm draws nothing on a terminal that gives its size as 0, as a container's may.
        columns, rows = os.get_terminal_size(sys.stderr.fileno())
        size = {"ncols": (columns or 80) - 1, "nrows": rows or 24}
        style: dict[str, Any] = self._style | size
        return tqdm(initial=self._done, unit_scale=True, leave=False, **style)
