"""Parsing in columns gives what `read` gives."""

import io
import warnings
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import structlog_agentrecords as ar

from ..cases import conformance
from .framing import FILTERS, FOLDERS, OPTIONS, by_rows, medley, with_problems, write

pl = pytest.importorskip("polars")

from polars.testing import assert_frame_equal  # noqa: E402

from structlog_agentrecords.analysis import table  # noqa: E402
from structlog_agentrecords.format import json_load as json_fields  # noqa: E402
from structlog_agentrecords.format.parser import BlockParser  # noqa: E402


def assert_same_as_read(source, **options):
    frame, problems = with_problems(ar.to_polars, source, **options)
    expected, expected_problems = with_problems(by_rows, source, **options)
    assert_frame_equal(frame, expected, check_exact=True)
    assert problems == expected_problems
    return frame


@settings(max_examples=settings().max_examples // 2)
@given(FOLDERS, OPTIONS, st.sampled_from([table.BATCH_BYTES, 200]))
def test_values_order_and_problems_are_reads(tmp_path_factory, contents, options, batch):
    folder = write(tmp_path_factory.mktemp("records"), contents)
    with mock.patch.object(table, "BATCH_BYTES", batch):
        assert_same_as_read(folder, **options)


@pytest.mark.parametrize(
    "options",
    [
        *FILTERS,
        {"locate": True, "tz": "Australia/Lord_Howe"},
        {"agent_from_file": True},
        {"agent_name": "Al é", "max_record_bytes": 80},
    ],
    ids=ascii,
)
def test_a_medley_with_each_option(tmp_path, options):
    write(tmp_path, {"Al.log": medley(1, 600), "Al é.log": medley(2, 600)})
    frame = assert_same_as_read(tmp_path, **options)
    assert frame.is_empty() == (options == {"agent": []})


@conformance("reading.jsonl")
def test_conformance_cases(case, tmp_path):
    (tmp_path / "Alice.log").write_bytes(case["text"].encode(errors="surrogateescape"))
    assert assert_same_as_read(tmp_path, tz="UTC").height == len(case["events"])


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Paris", "2026-03-29"),
        ("Europe/Paris", "2026-10-25"),
        ("Australia/Lord_Howe", "2026-10-04"),
        ("Pacific/Chatham", "2026-09-27"),
        ("Africa/Monrovia", "1972-01-07"),
    ],
)
def test_a_day_on_which_the_clocks_change(zone, day, tmp_path, local_zone):
    times = [f"{day} 0{minute // 60}:{minute % 60:02}:00" for minute in range(0, 300, 5)]
    (tmp_path / "a.log").write_text("".join(f"{time} [] [-] a x\n" for time in times))
    assert assert_same_as_read(tmp_path, tz=zone)["timestamp"].dtype.time_zone == zone
    local_zone(zone)
    assert assert_same_as_read(tmp_path)["timestamp"].dtype.time_zone == "UTC"


@pytest.mark.parametrize("exact_time", [False, True])
def test_what_we_write_needs_no_row_parser(tmp_path, exact_time):
    files = ar.AgentFiles(tmp_path, exact_time=exact_time)
    for agent in ("Alice", "Night Porter"):
        for more in ({}, {"logger": "tools.search"}, {"history": True}, {"ms": 1, "to": ["x"]}):
            files(None, "info", {"event": "one\ntwo", "agent": agent, **more})
    files.close()
    bare = ar.LogRenderer(exact_time=exact_time)(None, "info", {"event": "x", "agent": "A B"})
    (tmp_path / "all.log").write_text(bare + "\n")
    expected = by_rows(tmp_path)
    with mock.patch.object(BlockParser, "parse", side_effect=AssertionError):
        assert_frame_equal(ar.to_polars(tmp_path), expected)
    assert expected.height == 9


@pytest.mark.parametrize("orjson", [json_fields.orjson, None])
def test_values_are_the_same_without_orjson(orjson, monkeypatch):
    monkeypatch.setattr(json_fields, "orjson", orjson)
    text = '2026-10-21 18:00:00 [] [-] a x\n\t{"n":18446744073709551617,"s":"é"}\n'
    assert ar.to_polars(io.StringIO(text)).select("n", "s").rows() == [
        ("18446744073709551617", "é")
    ]


def test_many_blocks_of_usual_and_other_records(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BATCH_BYTES", 1)
    monkeypatch.setattr(table, "_EVENTS_AT_ONCE", 10)
    for name in "ab":
        (tmp_path / f"{name}.log").write_text(
            "".join(
                f"2026-10-21 18:{n // 60 % 60:02}:{n % 60:02} INFO  [] [c{n % 7}] {name} "
                + "x" * 200
                + "\n"
                + (f'\t{{"n":{n}}}\n' if n % 3 else "" if n % 30 else "2026-10\n")
                for n in range(4000)
            )
        )
    assert assert_same_as_read(tmp_path, locate=True).height == 8000


def test_warnings_and_errors_are_reads(tmp_path):
    for name, second in (("a", 5), ("b", 1)):
        good = f"2026-10-21 18:00:0{second} [] [-] {name} x\n"
        (tmp_path / f"{name}.log").write_text(good + "2026-02-30 18:00:00 [] [-] a x\n" * 12)
    said = []
    for load in (ar.to_polars, by_rows):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            load(tmp_path)
        said.append([str(warning.message) for warning in caught])
    assert said[0] == said[1]
    assert len(said[0]) == 22
    with pytest.raises(ar.RecordError, match=r"b\.log:2: impossible time"):
        ar.to_polars(tmp_path, on_problem="raise")


def test_bytes_that_are_not_utf8_are_replaced(tmp_path):
    (tmp_path / "Alice.log").write_bytes(b"2026-10-21 18:00:00 INFO  [] [-] Alice caf\xe9\n")
    assert assert_same_as_read(tmp_path)["event"].to_list() == ["caf\ufffd"]
