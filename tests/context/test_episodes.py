import asyncio
import concurrent.futures
import threading
from contextvars import Context

import pytest
import structlog
from structlog.contextvars import clear_contextvars, merge_contextvars
from structlog.testing import LogCapture

from structlog_agentrecords import episode, merge_agent_context, scope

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


@pytest.mark.parametrize(
    ("renderer", "expected"),
    [
        (structlog.processors.JSONRenderer(), '"episode_state": "waiting"'),
        (structlog.processors.LogfmtRenderer(), "episode_state=waiting"),
        (structlog.processors.KeyValueRenderer(), "episode_state=waiting"),
        (structlog.dev.ConsoleRenderer(colors=False), "episode_state=waiting"),
    ],
)
def test_the_state_prints_as_itself_with_plain_merge_contextvars(renderer, expected):
    with episode(1, announce=False) as running:
        running.state = "waiting"
        assert expected in renderer(None, "info", merge_contextvars(None, "info", {"event": "x"}))
