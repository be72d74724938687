import asyncio
import functools
import gc
import inspect
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import Context, copy_context

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.contextvars import bind_contextvars, clear_contextvars, get_contextvars

from structlog_agentrecords import scope

from .probes import caught, here

ALICE = scope(agent="Alice")


def bare_generator(entered=ALICE):
    with entered:
        yield


@given(
    st.lists(
        st.dictionaries(
            st.sampled_from(["agent", "conversation", "episode_state"]),
            st.sampled_from([None, "a", "b", ""]),
        ),
        max_size=6,
    )
)
def test_innermost_wins_none_unbinds_and_leaving_restores(layers):
    def descend(layers, expected):
        assert here() == get_contextvars() == expected
        if layers:
            inner = {k: v for k, v in (expected | layers[0]).items() if v is not None}
            with scope(**layers[0]):
                descend(layers[1:], inner)
            assert here() == expected

    descend(layers, {})


def test_shares_its_keys_with_structlog():
    bind_contextvars(conversation="outer")
    with scope(agent="Alice", conversation="scoped"):
        assert here()["conversation"] == "scoped"
        bind_contextvars(conversation="inner")
        assert here()["conversation"] == "inner"
        assert here(conversation=None) == {"agent": "Alice", "conversation": None}
        clear_contextvars()
        assert here() == {}
    assert here() == {"conversation": "outer"}


def test_one_object_can_be_entered_inside_itself():
    with ALICE:
        with scope(agent="Bob"):
            with ALICE:
                assert here() == {"agent": "Alice"}
            assert here() == {"agent": "Bob"}
        assert here() == {"agent": "Alice"}
    assert here() == {}


def test_one_object_serves_several_threads_at_once():
    inside = threading.Barrier(4, timeout=10)

    def work(name):
        with scope(agent=name):
            with ALICE:
                inside.wait()
            return here()["agent"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, "abcd")) == list("abcd")


def test_one_object_serves_several_tasks_at_once():
    async def work(number):
        with scope(agent=str(number)):
            with ALICE:
                for _ in range(number):
                    await asyncio.sleep(0)
            return here()["agent"]

    async def main():
        return await asyncio.gather(*map(work, [2, 1, 3]))

    assert asyncio.run(main()) == ["2", "1", "3"]


def test_a_scope_ends_through_an_exit_stack_from_any_frame():
    def steps():
        with ExitStack() as stack:
            ALICE.__enter__()
            stack.push(ALICE)
            yield here()

    assert list(steps()) == [{"agent": "Alice"}]
    assert here() == {}


def test_async_with():
    async def main():
        async with ALICE:
            inside = here()
        return inside, here()

    assert asyncio.run(main()) == ({"agent": "Alice"}, {})


def test_leaving_in_another_context_leaves_that_context_alone():
    generator = bare_generator()
    Context().run(next, generator)
    with scope(agent="Bob"):
        before = here()
        generator.close()
        assert here() == before
    assert here() == {}


def test_leaving_in_a_copy_does_not_spoil_leaving_the_original():
    with ALICE:
        copy_context().run(ALICE.__exit__, None, None, None)
        assert here() == {"agent": "Alice"}
    assert here() == {}


def test_an_error_that_leaves_in_another_context_gets_nothing_from_that_context():
    generator = bare_generator()
    Context().run(next, generator)
    with scope(conversation="unrelated"):
        assert here(exc_info=caught(generator.throw, KeyError()))["agent"] == "Alice"
    generator = bare_generator()
    Context().run(next, generator)
    bind_contextvars(conversation="unrelated")
    error = caught(generator.throw, KeyError())
    assert Context().run(here, exc_info=error) == {"agent": "Alice"}


def test_what_an_undecorated_generator_leaks_ends_with_the_scope_around_it():
    generator = bare_generator(scope(agent="Alice", conversation="inner"))
    with scope(conversation="outer"):
        next(generator)
    assert here() == {}
    generator.close()
    assert here() == {}


def test_tasks_that_each_start_the_next_do_not_pile_up_their_scopes():
    class Conversation:
        pass

    def step(conversation):
        with scope(conversation=conversation):
            return copy_context()

    first = Conversation()
    alive = weakref.ref(first)
    context = step(first)
    del first
    for number in range(200):
        context = context.run(step, number)
    gc.collect()
    assert alive() is None
    assert context.run(here) == {"conversation": 199}


def test_decorates_functions_and_methods():
    class Agent:
        @ALICE
        def act(self, depth: int, *, note: str = "") -> dict:
            """Act."""
            return self.act(depth - 1) if depth else here()

    with scope(conversation="c"):
        assert Agent().act(2) == {"agent": "Alice", "conversation": "c"}
        assert here() == {"conversation": "c"}
    assert (Agent.act.__name__, Agent.act.__doc__) == ("act", "Act.")
    assert str(inspect.signature(Agent().act)) == "(depth: int, *, note: str = '') -> dict"


async def look_later():
    await asyncio.sleep(0)
    return here()


class AsyncCallable:
    async def __call__(self):
        return await look_later()


@pytest.mark.parametrize(
    "function", [look_later, functools.partial(look_later), lambda: look_later(), AsyncCallable()]
)
def test_decorates_whatever_gives_a_coroutine(function):
    decorated = ALICE(function)

    async def main():
        return await decorated(), here()

    assert asyncio.run(main()) == ({"agent": "Alice"}, {})
    assert inspect.iscoroutinefunction(decorated) == inspect.iscoroutinefunction(function)


def test_a_decorated_coroutine_closed_by_another_call_of_itself_leaves_that_call_alone():
    @ALICE
    async def act(abandoned=None):
        if abandoned:
            abandoned.close()
        return await look_later()

    abandoned = act()
    Context().run(abandoned.send, None)
    assert asyncio.run(act(abandoned)) == {"agent": "Alice"}


@pytest.mark.parametrize("wrong", [dict, staticmethod(len), classmethod(len), property(len), 3])
def test_refuses_to_decorate_what_it_would_break(wrong):
    with pytest.raises(TypeError, match="decorates functions"):
        ALICE(wrong)
