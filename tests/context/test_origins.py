import asyncio
import copy
import copyreg
import gc
import json
import pickle
import sys
import traceback
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from structlog.contextvars import bind_contextvars

from structlog_agentrecords import episode, scope

from .probes import caught, here

IN_C1 = {"agent": "Alice", "conversation": "c1"}
IN_C2 = {"agent": "Alice", "conversation": "c2"}


def fail(error, agent="Alice", conversation="c1"):
    with scope(agent=agent, conversation=conversation):
        raise error


def failed(agent="Alice", conversation="c1"):
    return caught(fail, KeyError(), agent, conversation)


def test_every_form_of_exc_info_finds_the_scope():
    try:
        fail(KeyError())
    except KeyError as error:
        for exc_info in (True, error, sys.exc_info()):
            assert here(exc_info=exc_info) == IN_C1
        for exc_info in (False, None, (None, None, None), ValueError()):
            assert here(exc_info=exc_info) == {}


def test_only_keys_that_are_otherwise_unbound_are_filled():
    with scope(agent="Supervisor"):
        assert here(exc_info=failed()) == {"agent": "Supervisor", "conversation": "c1"}
    assert here(exc_info=failed(), conversation=None) == {"agent": "Alice", "conversation": None}


def test_the_innermost_scope_counts_with_what_it_unbound():
    outer = scope(agent="Outer", conversation="outer")
    assert here(exc_info=caught(outer(fail), KeyError(), "Alice", None)) == {"agent": "Alice"}
    assert here(exc_info=caught(outer(fail), KeyError(), None, None)) == {}


def test_remembers_later_bindings_and_the_state_at_that_time():
    def work():
        with episode(1, agent="Alice", announce=False) as running:
            bind_contextvars(conversation="c1")
            running.state = "waiting"
            raise KeyError

    error = caught(scope(conversation=None)(work))
    assert here(exc_info=error) == IN_C1 | {"episode_state": "waiting"}


def test_raising_it_on_from_an_outer_handler_keeps_the_scope():
    @scope(agent="Outer")
    def outer():
        try:
            fail(KeyError())
        except KeyError as error:
            raise error

    assert here(exc_info=caught(outer)) == IN_C1


@pytest.mark.parametrize("forget_traceback", [False, True])
def test_one_object_raised_again_belongs_to_its_new_scope(forget_traceback):
    error = KeyError()
    for conversation, job in [("c1", fail), ("c2", fail), ("c3", lambda *args: fail(*args))]:
        caught(job, error, "Alice", conversation)
        assert here(exc_info=error)["conversation"] == conversation
        if forget_traceback:
            error.__traceback__ = None


def test_a_task_awaited_in_an_unrelated_scope_keeps_its_own():
    async def work():
        fail(KeyError())

    async def main():
        task = asyncio.create_task(work())
        with scope(agent="Supervisor"):
            await task

    assert here(exc_info=caught(asyncio.run, main())) == IN_C1


def test_a_threads_result_taken_in_an_unrelated_scope_keeps_its_own():
    @scope(agent="Supervisor")
    def supervise():
        with ThreadPoolExecutor() as pool:
            pool.submit(fail, KeyError()).result()

    assert here(exc_info=caught(supervise)) == IN_C1


def test_a_future_that_failed_earlier_keeps_its_scope_until_the_error_is_raised_anew():
    with ThreadPoolExecutor() as pool:
        future = pool.submit(fail, KeyError())
    assert here(exc_info=caught(scope(agent="Supervisor")(future.result))) == IN_C1
    assert here(exc_info=caught(fail, future.exception(), "Alice", "c2")) == IN_C2


def test_a_failure_shared_by_conversations_is_each_ones_in_turn():
    async def fetch():
        raise KeyError

    async def converse(shared, conversation):
        try:
            with scope(agent="Alice", conversation=conversation):
                await shared
        except KeyError:
            return here(exc_info=True)

    async def main():
        shared = asyncio.create_task(fetch())
        return await asyncio.gather(converse(shared, "c1"), converse(shared, "c2"))

    assert asyncio.run(main()) == [IN_C1, IN_C2]


def test_an_error_that_left_no_scope_takes_that_of_its_cause_but_not_of_its_context():
    def wrap():
        raise ValueError from failed()

    def stumble():
        try:
            fail(KeyError())
        finally:
            raise ValueError

    assert here(exc_info=caught(wrap)) == IN_C1
    assert here(exc_info=caught(scope(agent="Outer")(wrap))) == {"agent": "Outer"}
    assert here(exc_info=caught(stumble)) == {}


def test_a_cycle_of_causes_has_no_scope():
    error = KeyError()
    error.__cause__ = error
    assert here(exc_info=error) == {}


@pytest.mark.parametrize(
    ("leaf", "expected"),
    [
        (failed, IN_C1),
        (lambda: failed(conversation="c2"), {"agent": "Alice"}),
        (lambda: failed(conversation=None), {"agent": "Alice"}),
        (lambda: failed("Bob", "c2"), {}),
        (KeyError, {}),
    ],
)
def test_a_group_has_the_keys_on_which_its_leaves_agree(leaf, expected):
    group = ExceptionGroup("outer", [failed(), ExceptionGroup("inner", [failed(), leaf()])])
    assert here(exc_info=group) == expected


def test_leaves_keep_their_scopes_through_a_task_group_and_except_star():
    async def scoped():
        fail(KeyError(), conversation="c2")

    async def inheriting():
        raise ValueError

    async def main():
        with scope(**IN_C1):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(scoped())
                tasks.create_task(inheriting())

    seen = []
    try:
        asyncio.run(main())
    except* KeyError:
        seen.append(here(exc_info=True))
    except* ValueError:
        seen.append(here(exc_info=True))
    assert seen == [IN_C2, IN_C1]


@dataclass(frozen=True)
class FrozenError(Exception):
    code: int


class DetailedError(Exception):
    def __init__(self, code):
        self.code = code


@pytest.mark.parametrize("kind", [FrozenError, DetailedError])
def test_an_exception_of_ones_own_class_gains_no_attribute(kind):
    error = caught(fail, kind(7))
    assert here(exc_info=error) == IN_C1
    assert vars(error) == {"code": 7}


@pytest.mark.parametrize("kind", [KeyError, OSError, DetailedError])
def test_its_attributes_stay_plain_data_and_a_copy_remembers_nothing(kind, monkeypatch):
    yaml = pytest.importorskip("yaml")
    # Importing Dask's cluster replaces the pickling of every exception class.
    monkeypatch.delitem(copyreg.dispatch_table, kind, raising=False)
    error = caught(episode(1, announce=False)(fail), kind(7), "Alice", uuid.UUID(int=1))
    assert here(exc_info=error)["conversation"] == str(uuid.UUID(int=1))
    assert yaml.safe_load(yaml.safe_dump(vars(error))) == json.loads(json.dumps(vars(error)))
    assert traceback.format_exception_only(error) == traceback.format_exception_only(kind(7))
    assert b"agentrecords" not in pickle.dumps(error)
    for clone in (pickle.loads(pickle.dumps(error)), copy.copy(error), copy.deepcopy(error)):
        assert repr(clone) == repr(error)
        assert here(exc_info=clone) == {}


def test_what_an_exception_remembers_ends_with_it():
    for _ in range(20):
        caught(fail, DetailedError(7))
    gc.collect()
    # Some of these lie at the addresses of the old ones.
    assert all(here(exc_info=error) == {} for error in [DetailedError(7) for _ in range(1000)])


def test_the_scope_is_found_after_an_exception_renderer_has_run():
    try:
        fail(KeyError())
    except KeyError:
        assert here(exception="Traceback ...\nKeyError").items() >= IN_C1.items()
        assert "agent" not in here(exception="Traceback ...\nValueError")


def test_a_kept_exception_holds_no_frames_but_its_tracebacks():
    class Large:
        pass

    def work(large):
        fail(KeyError())

    large = Large()
    alive = weakref.ref(large)
    error = caught(work, large).with_traceback(None)
    del large
    gc.collect()
    assert alive() is None
    assert here(exc_info=error) == IN_C1
