"""Timing in turns, so that a busy moment of the machine favours no one."""

import gc
from contextvars import Context
from time import perf_counter

ROUNDS = 7


def timed(work, warm_up=lambda: None):
    """The seconds that *work* takes, and its result."""
    gc.collect()
    warm_up()
    start = perf_counter()
    result = work()
    return perf_counter() - start, result


def best_in_turns(contenders, rounds=ROUNDS):
    """Each contender's best time. A contender checks its own output, and returns its seconds."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            # An empty Context, as the variables that one leaves behind would slow the next.
            times[name].append(Context().run(contender))
    return {name: min(seconds) for name, seconds in times.items()}


def check(what, found, expected):
    if found != expected:
        raise SystemExit(f"{what} is incomplete: {found} instead of {expected}")
