"""The time that each adapter adds to a model call, with the files written."""

import asyncio
import gc
from contextlib import nullcontext
from time import process_time

import structlog

import structlog_agentrecords as ar

from ..adapters.kits import KITS
from .timing import check

ROUNDS = 7
TURNS = 10
"""Of one conversation. Each has two model calls and a tool call, and sends the whole history."""


def search():
    return "Rooms 12 and 14 are free on both nights. " * 5


async def converse(kit, agent):
    history = ()
    gc.collect()
    start = process_time()
    for turn in range(TURNS):
        history = await kit.run(agent, f"Is a room free on day {turn}?", "conv-1", history)
    return (process_time() - start) / (2 * TURNS)


def main(folder):
    print(f"\nCPU time for each model call, in conversations of {TURNS} turns")
    for name, kit in KITS.items():
        recorder = ar.Recorder(folder / name)
        structlog.configure(
            processors=[recorder, lambda *_: ""], logger_factory=structlog.ReturnLoggerFactory()
        )
        agent, times = kit.agent("Alice", search), {nullcontext: [], kit.instrument: []}
        for _ in range(ROUNDS):
            for instrument, seconds in times.items():
                with instrument():
                    seconds.append(asyncio.run(converse(kit, agent)))
        recorder.close()
        messages = ar.read_messages(folder / name, conversation="conv-1")
        check(name, len(messages), 4 * TURNS * ROUNDS)
        plain, recorded = (min(seconds) * 1000 for seconds in times.values())
        print(f"  {name:<14}{plain:6.2f} ms alone, {recorded - plain:5.2f} ms added", flush=True)
    structlog.reset_defaults()
