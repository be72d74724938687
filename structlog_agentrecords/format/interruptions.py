"""Letting through what a signal handler raises in the middle of a log call.

The LibreFang hook loads this module, so it imports nothing that is slow to load.
"""

from __future__ import annotations

import signal


def reraise_interruption(error: BaseException) -> None:
    """Raise *error* again if a signal handler raised it: a tool's timeout must get through."""
    raisers, step = set(), error.__traceback__
    while step is not None:
        raisers.add(step.tb_frame.f_code)
        step = step.tb_next
    for number in range(1, signal.NSIG):
        handler = signal.getsignal(number)
        handler = getattr(handler, "func", handler)  # It may be a `partial`.
        if callable(handler) and any(
            getattr(function, "__code__", None) in raisers
            for function in (handler, type(handler).__call__)
        ):
            raise error
