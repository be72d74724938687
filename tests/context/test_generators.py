import asyncio
import gc
import inspect
import sys
from contextlib import aclosing
from contextvars import Context

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.contextvars import bind_contextvars

from structlog_agentrecords import scope

from .probes import caught, here

ALICE = scope(agent="Alice")
IN_C1 = {"agent": "Alice", "conversation": "c1"}


def echo():
    received = "first"
    while received != "stop":
        try:
            received = yield received
        except KeyError:
            received = "recovered"
    return "result"


async def async_echo():
    received = "first"
    while received != "stop":
        try:
            await asyncio.sleep(0)
            received = yield received
        except KeyError:
            received = "recovered"


MOVES = st.lists(
    st.sampled_from(
        [
            *[("send", value) for value in (None, None, None, 1, "stop")],
            *[("throw", kind) for kind in (KeyError, ValueError, GeneratorExit)],
            ("close",),
        ]
    ),
    max_size=6,
)


def outcome(function, *args):
    try:
        return function(*args)
    except BaseException as error:
        return type(error), error.args


@given(MOVES)
def test_a_decorated_generator_behaves_as_the_plain_one(moves):
    def play(generator):
        return [outcome(getattr(generator, name), *args) for name, *args in moves]

    assert play(ALICE(echo)()) == play(echo())


@given(MOVES)
def test_a_decorated_async_generator_behaves_as_the_plain_one(moves):
    def finish(step):
        while True:
            step.send(None)

    def play(generator):
        return [outcome(finish, getattr(generator, f"a{name}")(*args)) for name, *args in moves]

    assert play(ALICE(async_echo)()) == play(async_echo())


def test_generator_functions_keep_their_kind():
    assert inspect.isgeneratorfunction(ALICE(echo))
    assert inspect.isasyncgenfunction(ALICE(async_echo))
    assert ALICE(async_echo).__name__ == "async_echo"


def test_bindings_inside_last_over_the_steps_and_stay_inside():
    @ALICE
    def steps():
        bind_contextvars(tool="search")
        with scope(conversation="c1"):
            yield here()
            yield here()
        yield here()

    inside = IN_C1 | {"tool": "search"}
    seen = [(step, here()) for step in steps()]
    assert seen == [(inside, {}), (inside, {}), ({"agent": "Alice", "tool": "search"}, {})]


def test_other_keys_come_from_the_first_step_and_stay():
    closed_in = []

    @ALICE
    def steps():
        try:
            while True:
                yield here()
        finally:
            closed_in.append(here())

    generator = steps()
    with scope(conversation="c1"):
        assert next(generator) == IN_C1
    with scope(agent="Bob", conversation="c2"):
        assert next(generator) == IN_C1
        del generator
        assert here() == {"agent": "Bob", "conversation": "c2"}
    assert closed_in == [IN_C1]


def test_an_error_remembers_the_generator_that_raised_it():
    @ALICE
    def steps():
        bind_contextvars(conversation="c1")
        yield
        raise KeyError

    assert here(exc_info=caught(list, steps())) == IN_C1


@ALICE
async def stream(seen, pause=0):
    with scope(conversation="c1"):
        try:
            for number in range(3):
                yield number
                await asyncio.sleep(pause)
                assert here() == IN_C1
        finally:
            await asyncio.sleep(0)
            seen.append(here())


async def exhausted(seen):
    async for _ in stream(seen):
        assert here() == {}


async def closed(seen):
    async with aclosing(stream(seen)) as numbers:
        await anext(numbers)


async def broken_off(seen):
    async for _ in stream(seen):
        break
    while not seen:
        await asyncio.sleep(0)


async def collected_in_a_cycle(seen):
    cycle = [stream(seen)]
    cycle.append(cycle)
    await anext(cycle[0])
    del cycle
    gc.collect()
    while not seen:
        await asyncio.sleep(0)


async def timed_out(seen):
    numbers = stream(seen, pause=60)
    await anext(numbers)
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await anext(numbers)


async def finished_in_another_task(seen):
    numbers = stream(seen)
    await anext(numbers)

    @scope(agent="Bob")
    async def rest():
        return [(number, here()["agent"]) async for number in numbers]

    assert await asyncio.create_task(rest(), context=Context()) == [(1, "Bob"), (2, "Bob")]


async def left_to_the_loop(seen):
    numbers = stream(seen)
    await anext(numbers)
    return numbers


@pytest.mark.parametrize(
    "consume",
    [
        exhausted,
        closed,
        broken_off,
        collected_in_a_cycle,
        timed_out,
        finished_in_another_task,
        left_to_the_loop,
    ],
)
def test_an_async_generator_keeps_its_scope_however_it_ends(consume, caplog):
    seen = []

    async def main():
        hooks = sys.get_asyncgen_hooks()
        async with asyncio.timeout(10):
            kept_alive = await consume(seen)
        assert here() == {}
        assert sys.get_asyncgen_hooks() == hooks
        return kept_alive

    asyncio.run(main())
    assert seen == [IN_C1]
    assert caplog.records == []
