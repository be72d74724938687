"""Letting through what a signal handler raises in the middle of a log call."""

from __future__ import annotations

import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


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


@contextmanager
def alarm_deferred() -> Iterator[None]:
    """Run the handler of a `SIGALRM` only after the block, for code that swallows exceptions."""
    handler = signal.getsignal(signal.SIGALRM) if hasattr(signal, "SIGALRM") else None
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    alarms = []
    signal.signal(signal.SIGALRM, lambda *arguments: alarms.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, handler)
        for arguments in alarms:
            handler(*arguments)
