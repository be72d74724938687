"""Timing in turns, so that a busy moment of the machine favours no one."""

import gc
from contextvars import Context
from time import perf_counter

ROUNDS = 7


def timed(work):
    """The seconds that *work* takes, and its result."""
    gc.collect()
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


def report(work, times, count, peers):
    """Print how much faster than each peer we are, beside the target if there is one."""
    ours, plain = times["fast"], times.get("plain")
    without = f", {plain / count * 1e6:.2f} µs without `fast`" if plain else ""
    print(f"\n{work}: {ours / count * 1e6:.2f} µs{without}")
    for peer, target in peers.items():
        ratio = times[peer] / ours
        line = f"  {peer:<34}{times[peer] / count * 1e6:10.2f} µs {ratio:6.2f}x"
        if plain:
            line += f" {times[peer] / plain:6.2f}x without"
        if target:
            line += f"   target {target}x: {'met' if ratio >= target else 'MISSED'}"
        print(line, flush=True)


def without_orjson(contender):
    """The contender as it runs without the `fast` extra. The peers keep orjson."""
    from structlog_agentrecords.format import json_dump as fields

    def run():
        orjson, fields.orjson = fields.orjson, None
        try:
            return contender()
        finally:
            fields.orjson = orjson

    return run
