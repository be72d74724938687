"""Events, frames and our own export as sources."""

import io
import subprocess
import sys
from datetime import UTC, datetime

import pytest

import structlog_agentrecords as ar

from .helpers import append, record

AT = datetime(2026, 10, 21, 18, tzinfo=UTC)
TURN = '{"timestamp":"2026-10-21T18:00:00Z","agent_id":"A","turn_number":1}\n'


@pytest.fixture
def folder(tmp_path):
    fields = '{"args":{"city":"é","n":[1]},"ms":12,"mixed":1,"id":"7","ok":false,"said":"{ }"}'
    text = (
        record(f"one\n  two\n\t{fields}", 5, conversation="007")
        + record('\n\t{"mixed":"1","exception":[{"type":"E"}],"level":"critical"}', 1)
        + record('x\n\t{"timestamp":"2026-10-21T20:00:06.500000+02:00"}', 6, level="", state="s")
        + record("y\nTraceback (most recent call last):\nE: y", 7)
    )
    append(tmp_path / "records/A.log", text)
    return append(tmp_path / "records/A.jsonl", TURN).parent


def test_events_come_back_as_copies_in_their_order(folder):
    events = list(ar.read(folder, tz=UTC))
    again = list(ar.read(iter(events)))
    assert again == events
    assert again[0] is not events[0]
    assert list(ar.read(events, conversation="007", text="TWO")) == [events[1]]
    assert list(ar.read([])) == []


def test_events_from_elsewhere_get_the_usual_keys():
    given = [
        {"event": 1, "timestamp": "2026-10-21T18:00:00", "conversation": 7, "level": 20, 5: "x"},
        {"event": None, "timestamp": AT.timestamp(), "conversation": "-", "agent": "A"},
    ]
    common = {"timestamp": AT, "episode_state": None}
    assert list(ar.read(given, tz=UTC)) == [
        {**common, "event": "1", "conversation": "7", "agent": "unknown", "level": "20", "5": "x"},
        {**common, "event": "", "conversation": None, "agent": "A"},
    ]


@pytest.mark.parametrize(
    ("source", "error", "cause"),
    [
        ({"event": "x"}, TypeError, "pass a list of events"),
        ([{"event": "x"}, "A.log"], TypeError, "an event is a dict"),
        ([{"role": "user"}], TypeError, "with the key 'event'"),
        ([{"event": "x", "timestamp": "noon"}], ValueError, "must be a time"),
    ],
)
def test_what_is_no_event_is_refused(source, error, cause):
    with pytest.raises(error, match=cause):
        list(ar.read(source))


@pytest.mark.parametrize("load", ["to_polars", "to_pandas"])
def test_a_frame_gives_the_events_that_it_was_made_from(folder, load):
    for module in ("polars", "pandas", "pyarrow"):
        pytest.importorskip(module)
    append(folder / "A.log", record("no time", 99))
    options = {"tz": "Europe/Paris", "on_problem": lambda problem: None}
    frame = getattr(ar, load)(folder, **options)
    assert list(ar.read(frame)) == list(ar.read(folder, **options))
    assert [event["ms"] for event in ar.read(frame, where={"args.city": "é"})] == [12]


def test_a_frames_other_fields_are_fields_again():
    pytest.importorskip("polars")
    events = ar.parse("".join(record(f'x\n\t{{"id{n}":{n}}}') for n in range(300)))
    assert list(ar.read(ar.to_polars(events))) == events


def test_a_frame_of_something_else_is_refused(folder):
    pytest.importorskip("polars")
    frame = ar.to_polars(folder)
    with pytest.raises(ValueError, match="needs the column 'event'"):
        ar.read(frame.drop("event"))
    with pytest.raises(TypeError, match="collect"):
        ar.read(frame.lazy())


def test_parse_is_for_contents_alone():
    with pytest.raises(TypeError, match=r"use read\(\) for files"):
        ar.parse([{"event": "x"}])


def test_an_export_gives_the_events_that_were_exported(folder):
    append(folder / "A.log", record("no time", 99))
    export = folder.parent / "export.jsonl"
    command = [sys.executable, "-m", "structlog_agentrecords", "export", folder, "-o", export]
    subprocess.run(command, check=True, capture_output=True)
    events = list(ar.read(folder, on_problem=lambda problem: None))
    assert list(ar.read(export, tz="Asia/Tokyo")) == events
    assert list(ar.read(io.BytesIO(export.read_bytes()), kind="turn")) == [
        event for event in events if "turn_number" in event
    ]


def test_an_export_that_starts_with_a_turn_does_not_double_its_folder(tmp_path):
    exported = ',"agent":"A","episode_state":null,"conversation":null,"event":"turn"}'
    append(tmp_path / "A.jsonl", TURN)
    export = append(tmp_path / "export.jsonl", TURN.replace("}", exported))
    problems = []
    assert list(ar.read(tmp_path, on_problem=problems.append)) == list(ar.read(export))
    [problem] = problems
    assert "it is an export" in problem.reason
