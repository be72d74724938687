import enum
import tempfile
import uuid
from contextlib import nullcontext
from contextvars import Context
from pathlib import Path
from unittest import mock

import pytest
import structlog
from hypothesis import example, given
from hypothesis import strategies as st

import structlog_agentrecords as ar
from structlog_agentrecords.format import render, times
from structlog_agentrecords.writing.bound_logger import AgentLogger
from structlog_agentrecords.writing.shortcut import no_shortcut

from ..strategies import fields, names, texts
from .helpers import contents


class State(str, enum.Enum):  # noqa: UP042 - equal to "a", but not printed so
    A = "a"


KEYS = ["agent", "conversation", "episode_state"]
ODD = [None, 1, True, 1.0, float("nan"), 2**70, "\ud800", "a", State.A, uuid.UUID(int=1), ["a"]]
values = names | st.sampled_from(ODD)
special_keys = st.sampled_from(sorted(render.INTERPRETED_KEYS - {"event"} | {"turn", "request"}))
calls = st.fixed_dictionaries(
    {
        "bound": st.dictionaries(st.sampled_from([*KEYS * 5, "request", "level"]), values),
        "episode": st.none() | st.tuples(st.none() | names),
        "logger": st.none() | values,
        "level": st.sampled_from([5, 10, 20, 25, 30, 40, 50]),
        "message": texts | texts | values,
        "args": st.just(()) | st.just(()) | st.tuples(values),
        "keys": fields
        | st.dictionaries(st.sampled_from(["n", State.A]), values)
        | st.dictionaries(special_keys, values, max_size=1),
    }
)
USUAL = {
    "bound": {"agent": "A", "episode_state": "a"},
    "episode": None,
    "logger": None,
    "level": 20,
    "message": "hello",
    "args": (),
    "keys": {},
}


def make_call(bound, episode, logger, level, message, args, keys):
    structlog.contextvars.bind_contextvars(**bound)
    with ar.episode(1, state=episode[0], announce=False) if episode else nullcontext():
        for _ in range(2):  # the first call may meet a variable that is not known yet
            structlog.get_logger(logger).bind(**keys).log(level, message, *args)


def written(calls, *, has_shortcut, **options):
    stopped_clock = mock.patch.object(times, "time", return_value=1e9)
    with tempfile.TemporaryDirectory() as folder, stopped_clock:
        files = ar.configure(folder, console=False, stdlib=False, level=1, **options)
        if not has_shortcut:
            AgentLogger.shortcut = no_shortcut
        for call in calls:
            Context().run(make_call, **call)
        files.close()
        assert files.failures == 0
        paths = (path for path in Path(folder).iterdir() if path.suffix != ".jsonl")
        return {path.name: path.read_bytes() for path in paths}


@given(st.lists(calls, min_size=1, max_size=4), st.booleans())
@example([USUAL, USUAL | {"bound": {"agent": "A", "episode_state": State.A}}], True)
@example([USUAL | {"message": message} for message in ("a\r", "\ud800", "a\nb")], True)
@example([USUAL | {"keys": {"n": value}} for value in ODD], True)
def test_the_shortcut_writes_the_chains_bytes(calls, fields):
    quick = written(calls, has_shortcut=True, fields=fields)
    assert quick == written(calls, has_shortcut=False, fields=fields)


def test_a_usual_record_takes_it(tmp_path):
    ar.configure(tmp_path, console=False)

    def work():
        log = structlog.get_logger("a.b").bind(run=1)
        no_chain = mock.patch.object(render.RecordRenderer, "render", side_effect=AssertionError)
        with ar.scope(conversation=uuid.UUID(int=1)), ar.episode(1, agent="A"), no_chain:
            log.info("found %d", 2, ms=1.5)

    Context().run(work)
    assert contents(tmp_path)["A.log"] == ["found 2"]


@pytest.mark.parametrize("option", ["console", "redact", "exact_time"])
def test_options_that_need_the_chain_get_it(tmp_path, option):
    ar.configure(tmp_path, console=False)
    log = structlog.get_logger().bind()
    ar.configure(tmp_path, **{"console": False, option: True})
    with mock.patch.object(render.RecordRenderer, "render", return_value=("by chain", "A.log")):
        Context().run(log.info, "hello")
    assert (tmp_path / "A.log").read_text() == "by chain\n"


def test_a_chain_that_the_application_changed_is_run(tmp_path):
    ar.configure(tmp_path, console=False)
    log = structlog.get_logger()
    with structlog.testing.capture_logs() as captured:
        Context().run(log.info, "captured")
    structlog.get_config()["processors"].insert(0, lambda *call: {**call[2], "agent": "B"})
    Context().run(log.info, "changed")
    assert [event["event"] for event in captured] == ["captured"]
    assert contents(tmp_path) == {"B.log": ["changed"]}
