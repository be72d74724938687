"""Telling an exception that interrupted some code from one that the code raised."""

from __future__ import annotations

import signal
import traceback


def reraise_interruption(error: BaseException) -> None:
    """Raise *error* again if a signal handler raised it: a tool's timeout must get through."""
    raisers = {frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)}
    for number in range(1, signal.NSIG):
        handler = signal.getsignal(number)
        handler = getattr(handler, "func", handler)  # It may be a `partial`.
        if callable(handler) and any(
            getattr(function, "__code__", None) in raisers
            for function in (handler, type(handler).__call__)
        ):
            raise error
