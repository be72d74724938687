"""No forgery, logback's bytes, and the round trip, under hostile text."""

import tempfile
from datetime import UTC
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import structlog_agentrecords as ar

from .strategies import events, moments, texts

# Events are slow to draw.
_fewer = settings(max_examples=settings().max_examples // 3)


def as_read(event, *, exact_time=False):
    """The event less what is lost by design."""
    expected = dict(event)
    if not exact_time:
        expected["timestamp"] = event["timestamp"].replace(microsecond=0)
    if event["conversation"] == ar.NO_CONVERSATION:
        expected["conversation"] = None
    if "level" in event:
        logger = event.get("logger", event["agent"])
        expected["logger"] = logger if logger == event["agent"] else logger.rpartition(".")[2]
    return expected


def render(event, **options):
    renderer = ar.HistoryRenderer if event.get("history") else ar.LogRenderer
    return renderer(tz=UTC, **options)(None, "info", event) + "\n"


@_fewer
@given(st.lists(events(), max_size=3), st.booleans())
def test_rendered_events_come_back_and_nothing_else_does(written, exact_time):
    text = "".join(render(event, exact_time=exact_time) for event in written)
    read = ar.parse(text.encode(), tz=UTC, on_problem="raise")
    assert read == [as_read(event, exact_time=exact_time) for event in written]
    assert "".join(render(event, exact_time=exact_time) for event in read) == text


@_fewer
@given(events())
def test_events_come_back_from_an_agents_file(event):
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        ar.AgentFiles(first, tz=UTC)(None, "info", event)
        [read] = ar.read(first, tz=UTC, on_problem="raise")
        assert read == as_read(event)
        ar.AgentFiles(second, tz=UTC)(None, "info", read)
        [original], [copy] = Path(first).iterdir(), Path(second).iterdir()
        assert (copy.name, copy.read_bytes()) == (original.name, original.read_bytes())


@_fewer
@given(st.lists(events(), max_size=3))
def test_the_bare_grammar_forges_no_record_either(written):
    text = "".join(render(event, fields=False) for event in written)
    read = ar.parse(text, tz=UTC, on_problem="raise")
    assert [event["timestamp"] for event in read] == [as_read(e)["timestamp"] for e in written]
    assert [event.get("exception") for event in read] == [e.get("exception") for e in written]


_unescaped = st.text(st.characters(codec="utf-8", exclude_characters="]\r\n[ .-"), min_size=1)


@given(moments, _unescaped, _unescaped, _unescaped, texts.filter(lambda t: not t.endswith("\r")))
def test_an_event_without_fields_is_what_the_logback_pattern_gives(
    moment, state, conversation, agent, message
):
    event = {"timestamp": moment, "episode_state": state, "conversation": conversation}
    event |= {"agent": agent, "event": message}
    time, rest = f"{moment:%Y-%m-%d %H:%M:%S}", f"[{state}] [{conversation}] {agent} "
    rest += message.replace("\n", "\n  ") + "\n"
    assert render(event) == f"{time} INFO  {rest}"
    assert render({**event, "history": True}) == f"{time} {rest}"
