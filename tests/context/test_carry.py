import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from structlog.contextvars import bind_contextvars

from structlog_agentrecords import ContextExecutor, carry, episode, scope

from .probes import caught, here

IN_C1 = {"agent": "Alice", "conversation": "c1"}
carry_from_c1 = scope(**IN_C1)(carry)


def test_a_carried_function_has_the_scope_of_its_origin_and_none_of_its_callers():
    with scope(agent="Alice"):
        carried = carry(here)
    with scope(agent="Worker", conversation="other"):
        assert carried(fn=1) == {"agent": "Alice", "fn": 1}
        assert here() == {"agent": "Worker", "conversation": "other"}
    assert inspect.signature(carried) == inspect.signature(here)


def test_one_carried_function_runs_in_several_threads_at_once():
    inside = threading.Barrier(4, timeout=10)

    def work(number):
        bind_contextvars(number=number)
        inside.wait()
        return here()

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(carry_from_c1(work), range(4)))
    assert seen == [IN_C1 | {"number": number} for number in range(4)]


def test_a_carried_function_sees_later_changes_of_state():
    with episode(1, announce=False) as running:
        carried = carry(here)
        running.state = "waiting"
        assert carried() == {"episode_state": "waiting"}


async def look(number):
    bind_contextvars(number=number)
    await asyncio.sleep(0)
    return here()


@pytest.mark.parametrize("function", [look, lambda number: look(number)])
def test_carries_coroutines_to_a_worker_task(function):
    carried = carry_from_c1(function)

    @scope(agent="Worker")
    async def worker():
        return [await carried(0), *await asyncio.gather(carried(1), carried(2)), here()]

    expected = [IN_C1 | {"number": number} for number in range(3)]
    assert asyncio.run(worker()) == [*expected, {"agent": "Worker"}]
    assert inspect.iscoroutinefunction(carried) == inspect.iscoroutinefunction(function)


def test_carries_generators_that_start_after_the_scope_has_ended():
    def steps():
        yield here()

    async def async_steps():
        yield here()

    async def consume(generator):
        return [step async for step in generator]

    assert list(carry_from_c1(steps)()) == [IN_C1]
    assert asyncio.run(consume(carry_from_c1(async_steps)())) == [IN_C1]


def test_an_error_remembers_the_carried_scope_if_there_is_one():
    with ContextExecutor() as pool, scope(**IN_C1):
        future = pool.submit(int, "x")
    assert here(exc_info=future.exception()) == IN_C1
    assert here(exc_info=caught(carry_from_c1(int), "x")) == IN_C1
    assert here(exc_info=caught(scope(**IN_C1)(carry(int)), "x")) == IN_C1


def test_carry_refuses_the_result_of_a_call():
    with pytest.raises(TypeError, match="takes a function"):
        carry(here())


def test_executor_jobs_have_their_submitters_scope_and_leave_nothing_behind():
    with ContextExecutor(1) as pool:
        with scope(**IN_C1):
            pool.submit(bind_contextvars, left="behind").result()
            assert list(pool.map(lambda _: here(), range(2))) == [IN_C1] * 2
        assert pool.submit(here, fn=1).result() == {"fn": 1}


def test_serves_as_the_loops_default_executor():
    async def main():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ContextExecutor())
        with scope(**IN_C1):
            return await loop.run_in_executor(None, here)

    assert asyncio.run(main()) == IN_C1
