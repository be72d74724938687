import asyncio
import concurrent.futures
import inspect
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context

import pytest
import structlog
from structlog.contextvars import (
    bind_contextvars,
    clear_contextvars,
    get_contextvars,
    merge_contextvars,
)
from structlog.testing import LogCapture

from structlog_agentrecords import Recorder, episode, merge_agent_context, read, scope

from .probes import caught, here


@pytest.fixture
def events():
    capture = LogCapture()
    structlog.configure(processors=[merge_agent_context, capture])
    return capture.entries


def states(events):
    return [event["episode_state"] for event in events]


def test_announces_its_start_each_change_and_its_end(events):
    with scope(conversation="c1"), episode(1, agent="Alice") as running:
        running.state = "waiting"
        running.state = "waiting"
    same = {"agent": "Alice", "conversation": "c1", "history": True, "log_level": "info"}
    assert events == [
        same | {"episode_state": "running", "event": "has started episode 1."},
        same | {"episode_state": "waiting", "event": "has changed state to waiting in episode 1."},
        same | {"episode_state": "finished", "event": "has finished episode 1."},
    ]
    assert here() == {}


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (KeyError(), "failed"),
        (asyncio.CancelledError(), "cancelled"),
        (concurrent.futures.CancelledError(), "cancelled"),
        (KeyboardInterrupt(), "cancelled"),
        (GeneratorExit(), "cancelled"),
        (SystemExit(0), "finished"),
        (SystemExit(2), "failed"),
        (BaseExceptionGroup("", [asyncio.CancelledError()]), "cancelled"),
        (BaseExceptionGroup("", [asyncio.CancelledError(), KeyError()]), "failed"),
    ],
)
def test_the_last_state_tells_how_it_ended(events, error, state):
    with pytest.raises(type(error)), episode("x") as running:
        raise error
    assert running.state == state
    assert (events[-1]["episode_state"], events[-1]["event"]) == (state, f"has {state} episode x.")


def test_a_failure_declared_by_hand_is_not_called_finished(events):
    with episode(1) as running:
        running.state = "failed"
    assert events[-1]["event"] == "has failed episode 1."


def test_changes_count_from_before_the_start_until_the_end(events):
    running = episode(1)
    running.state = "queued"
    with running:
        pass
    running.state = "late"
    assert states(events) == ["queued", "finished"]
    assert running.state == "finished"


def test_a_change_in_one_task_or_thread_is_seen_by_all(events):
    async def watch(changed):
        await changed.wait()
        return here()["episode_state"]

    async def main():
        changed = asyncio.Event()
        with episode(1, state="planning", announce=False) as running:
            watcher = asyncio.create_task(watch(changed))
            await asyncio.to_thread(setattr, running, "state", "waiting")
            changed.set()
            return await watcher, here()["episode_state"]

    assert asyncio.run(main()) == ("waiting", "waiting")
    assert events == []


def test_a_change_from_elsewhere_is_filed_under_the_episode(events):
    with scope(agent="Alice", conversation="c1"), episode(1) as running:
        Context().run(setattr, running, "state", "a")
        with scope(agent="Bob", conversation="c2"), episode(2, announce=False):
            running.state = "b"
        clear_contextvars()
        assert here() == {}
    assert [(e["agent"], e["conversation"]) for e in events] == [("Alice", "c1")] * 4
    assert states(events) == ["running", "a", "b", "finished"]


def test_changes_from_many_threads_are_each_announced_in_their_own_state(events):
    def change(prefix):
        for number in range(50):
            running.state = f"{prefix}{number}"

    with episode(1) as running:
        threads = [threading.Thread(target=change, args=[prefix]) for prefix in "abcd"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert events[-1]["episode_state"] == running.state
    assert len(set(states(events))) == len(events) == 202
    assert all(f" {event['episode_state']} " in event["event"] for event in events[1:])


def test_episodes_nest_and_none_unbinds(events):
    with episode(1, agent="Alice"):
        with episode(2, agent=None, state=None):
            assert here() == {"episode_state": None}
        assert here() == {"agent": "Alice", "episode_state": "running"}


def test_entering_twice_is_refused(events):
    with episode(1) as running:
        assert "entered before" in str(caught(running.__enter__))
    assert "entered before" in str(caught(running.__enter__))
    assert states(events) == ["running", "finished"]


def test_a_broken_chain_is_reported_and_does_not_stop_the_agent(capsys):
    def broken(logger, method_name, event_dict):
        raise OSError("disk full")

    structlog.configure(processors=[broken])
    with episode(1) as running:
        running.state = "waiting"
    assert running.state == "finished"
    assert capsys.readouterr().err.count("OSError: disk full") == 3


def test_the_report_of_a_broken_chain_leaves_out_the_episodes_own_error(capsys):
    structlog.configure(processors=[lambda *_: 1 / 0])
    caught(episode(1)(lambda text: int(text)), "a secret")
    report = capsys.readouterr().err
    assert "ZeroDivisionError" in report
    assert "a secret" not in report


@pytest.mark.parametrize(
    ("renderer", "expected"),
    [
        (structlog.processors.JSONRenderer(), '"episode_state": "waiting"'),
        (structlog.processors.LogfmtRenderer(), "episode_state=waiting"),
        (structlog.processors.KeyValueRenderer(), "episode_state='waiting'"),
        (structlog.dev.ConsoleRenderer(colors=False), "episode_state=waiting"),
    ],
)
def test_the_state_prints_as_itself_with_plain_merge_contextvars(renderer, expected):
    with episode(1, announce=False) as running:
        running.state = "waiting"
        assert expected in renderer(None, "info", merge_contextvars(None, "info", {"event": "x"}))


def test_the_context_variables_are_plain_text():
    with episode(1, agent="Alice", conversation="c1", announce=False):
        bound = get_contextvars()
    assert json.loads(json.dumps(bound)) == bound
    assert set(map(type, bound.values())) == {str}
    assert bound == {"agent": "Alice", "conversation": "c1", "episode_state": "running"}


def test_a_bound_role_does_not_make_messages_of_its_lines(events):
    for role in ("user", "admin"):
        bind_contextvars(role=role)
        episode(1).start()
    assert [event.get("role") for event in events] == [None, "admin"]


def function():
    return [here()]


async def coroutine():
    await asyncio.sleep(0)
    return [here()]


def generator():
    yield here()


async def async_generator():
    yield here()


def result_of(call):
    async def collect():
        return [step async for step in call]

    if inspect.isasyncgen(call):
        return asyncio.run(collect())
    return asyncio.run(call) if inspect.iscoroutine(call) else list(call)


@pytest.mark.parametrize(
    "work", [function, coroutine, generator, async_generator, lambda: coroutine()]
)
def test_as_a_decorator_it_makes_one_episode_for_each_call(events, work):
    decorated = episode("x", agent="Alice", conversation="c1")(work)
    for _ in range(2):
        assert result_of(decorated()) == [
            {"agent": "Alice", "conversation": "c1", "episode_state": "running"}
        ]
    assert states(events) == ["running", "finished"] * 2
    assert here() == {}


def test_a_decorated_generator_that_is_closed_early_is_cancelled(events):
    steps = episode("x")(generator)()
    assert events == []
    next(steps)
    assert here() == {}
    steps.close()
    assert states(events) == ["running", "cancelled"]


def test_async_with(events):
    async def main():
        async with episode("x") as running:
            running.state = "thinking"
            raise KeyError

    caught(asyncio.run, main())
    assert states(events) == ["running", "thinking", "failed"]


def test_start_and_end_bind_nothing_and_come_from_anywhere_in_any_order(events):
    with scope(conversation="c1"):
        first, second = episode(1, agent="Alice").start(), episode(2, agent="Bob").start()
        assert here() == {"conversation": "c1"}
    error = KeyError()
    with ThreadPoolExecutor() as pool:
        pool.submit(first.end, error).result()
    with scope(agent="Carol", conversation="c2"):
        second.end(state="waiting")
        first.end()
        episode("never started").end()
    assert [(e["agent"], e["conversation"], e["episode_state"], e["event"]) for e in events] == [
        ("Alice", "c1", "running", "has started episode 1."),
        ("Bob", "c1", "running", "has started episode 2."),
        ("Alice", "c1", "failed", "has failed episode 1."),
        ("Bob", "c1", "waiting", "has paused episode 2."),
    ]
    assert here(exc_info=error)["agent"] == "Alice"


class NeedsApproval(Exception):
    pass


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (NeedsApproval(), "waiting"),
        (KeyError(), "failed"),
        (BaseExceptionGroup("", [NeedsApproval(), asyncio.CancelledError()]), "waiting"),
        (ExceptionGroup("", [NeedsApproval(), KeyError()]), "failed"),
    ],
)
def test_named_exceptions_end_it_as_waiting(events, error, state):
    @episode("x", waiting_on=NeedsApproval)
    def work():
        raise error

    assert caught(work) is error
    assert states(events) == ["running", state]


def test_a_block_pauses_quietly_by_ending_its_episode(events):
    with episode("x") as running:
        running.end(state="waiting")
    assert states(events) == ["running", "waiting"]


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="waiting_on must be an exception class"):
        episode(1, waiting_on=[KeyError])
    with pytest.raises(ValueError, match="finished, failed, cancelled, waiting, not 'done'"):
        episode(1).end(state="done")
    with pytest.raises(TypeError, match=r"episode\(\) decorates functions"):
        episode(1)(dict)


@pytest.mark.parametrize("before", [[], [merge_contextvars], [merge_agent_context]])
def test_ids_and_errors_reach_the_files_and_not_the_application(tmp_path, before):
    capture = LogCapture()
    structlog.configure(processors=[*before, Recorder(tmp_path), capture])
    log = structlog.get_logger()
    try:
        with episode("outer"), episode("inner"), scope(agent="Bob"):
            log.info("inside")
            with scope(episode_state=None):
                log.info("apart")
            raise TimeoutError("no answer")
    except TimeoutError:
        log.exception("after")
    records = list(read(tmp_path))
    outer, inner = records[0]["episode_id"], records[1]["episode_id"]
    assert outer != inner
    keys = {"episode_id", "parent_episode_id", "error"}
    assert [{key: record[key] for key in keys & record.keys()} for record in records] == [
        {"episode_id": outer},
        {"episode_id": inner, "parent_episode_id": outer},
        {"episode_id": inner},
        {},
        {"episode_id": inner, "error": "TimeoutError: no answer"},
        {"episode_id": outer, "error": "TimeoutError: no answer"},
        {"episode_id": inner},
    ]
    assert all(keys.isdisjoint(event) for event in capture.entries)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_ids_differ_between_forked_processes(tmp_path):
    structlog.configure(processors=[Recorder(tmp_path), LogCapture()])
    child = os.fork()
    episode("x").start()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
    assert len({record["episode_id"] for record in read(tmp_path)}) == 2
