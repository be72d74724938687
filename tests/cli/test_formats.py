import csv
import io
import json
import os
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import structlog_agentrecords as ar

from .running import ALICE, command_without, record, run

# More than one item of the spool, with a field that comes late and one that changes its type.
LATE = record("x" * 2**20, {"n": 1}) * 3 + record("last", {"n": 0.5, "late": "\ud800"})


@pytest.fixture
def table(cli):
    """The CSV export of a file's text, as rows of cells."""

    def rows(text):
        Path("a.log").write_bytes(text.encode())
        status, out, _ = cli("export", "a.log", "--format", "csv")
        assert status == 0
        limit = csv.field_size_limit(2**22)
        headings, *lines = csv.reader(io.StringIO(out, newline=""), strict=True)
        csv.field_size_limit(limit)
        assert len(set(headings)) == len(headings)
        return [dict(zip(headings, cells, strict=True)) for cells in lines]

    return rows


@pytest.fixture
def polars():
    pytest.importorskip("pyarrow")
    return pytest.importorskip("polars")


def test_jsonl_is_what_read_gives(exported):
    events = [
        {**event, "timestamp": event["timestamp"].isoformat()} for event in ar.read("records")
    ]
    assert exported("records") == events


def test_jsonl_suits_a_strict_parser(cli):
    fields = {"\udc00": ["\ud800", "\\ud800", "\\\ud800", "😀"], "nan": float("nan"), "big": 2**70}
    Path("a.log").write_text(record("", fields, time="2026-02-30 18:00:00"))
    event = json.loads(cli("export", "a.log").out, parse_constant=pytest.fail)
    assert event[r"\udc00"] == [r"\ud800", r"\ud800", r"\\ud800", "😀"]
    assert (event["nan"], event["big"], event["timestamp"]) == ("NaN", 2**70, None)


def test_csv(cli):
    assert cli("export", "records", "--format", "csv", "--conversation", "conv-1").out == (
        "timestamp,level,episode_state,conversation,agent,logger,event,history,exception,tool,ms\r\n"
        "2026-10-21T18:00:00+00:00,info,running,conv-1,Alice,Alice,searching,,,search,-12\r\n"
        "2026-10-21T18:00:01+00:00,,running,conv-1,Bob,,has started episode 1.,true,,,\r\n"
    )


def test_csv_of_no_records_has_its_headings(cli):
    out = cli("export", "records", "--format", "csv", "--agent", "Zed").out
    assert (out[:10], out.count("\n")) == ("timestamp,", 1)


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1+2", "-5", "@SUM(A1)", "\tx", "\r=1", "\n=1", "  =1", "\0=1", "＝1"]
)
def test_a_formula_stays_text_in_cells_and_headings(table, text):
    [row] = table(record("", {text: text, "conversation": text}))
    assert row[f"'{text}"] == row["conversation"] == f"'{text}"


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (-12, "-12"),
        (-0.5, "-0.5"),
        (-(2**70), str(-(2**70))),
        (float("-inf"), "'-Infinity"),
        (False, "false"),
        (None, ""),
        ("a-b=c", "a-b=c"),
        ("\ud800", r"\ud800"),
        ({"k": [1, "é"]}, '{"k":[1,"é"]}'),
    ],
)
def test_cells(table, value, cell):
    assert table(record("", {"value": value}))[0]["value"] == cell


def test_other_separators_and_empty_text_are_quoted(cli):
    Path("a.log").write_text(record("", {"a": "x;=1", "b": "x\t=1", "c": "", "d": None}))
    assert cli("export", "a.log", "--format", "csv").out.endswith(',"x;=1","x\t=1","",\r\n')


def test_a_guarded_heading_does_not_take_anothers_name(table):
    [row] = table(record("", {"=a": 1, "'=a": 2}))
    assert (row["'=a_"], row["'=a"]) == ("1", "2")


def test_csv_keeps_a_late_field(table):
    cells = [(row["n"], row["late"]) for row in table(LATE)]
    assert cells == [("1", "")] * 3 + [("0.5", r"\ud800")]


def test_keys_past_the_thousandth_column_are_kept_as_json(table):
    keys = {"other_fields": -1} | {f"k{n}": n for n in range(992)}
    rows = table(record() + record("", keys) + record("", {"k0": 0}) + record("", {"z": 1}))
    assert [row["other_fields_"] for row in rows] == ["", '{"k990":990,"k991":991}', "", '{"z":1}']
    assert (rows[1]["other_fields"], rows[1]["k989"]) == ("-1", "989")


@settings(max_examples=20)
@given(text=st.text() | st.text("=-'\",;\r\n\t \\ud8\x85\u2028"))
def test_any_text_comes_back(exported, table, text):
    [row] = table(record("", {"value": text}))
    assert row["value"] in (text, f"'{text}")
    assert not row["value"].lstrip().startswith(tuple("=+-@"))
    assert exported("a.log")[0]["value"] == text


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_memory_does_not_grow_with_the_file(cli, output):
    size = 12 * 2**20
    Path("a.log").write_text(record("x" * 2**16) * (size // 2**16))
    tracemalloc.start()
    try:
        assert cli("export", "a.log", "-o", output).status == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < size / 3
    assert os.path.getsize(output) > size


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--locate --tz Europe/Paris", {"locate": True, "tz": "Europe/Paris"}),
        ("--agent Zed", {"agent": "Zed"}),
    ],
)
def test_parquet_is_what_to_polars_gives(cli, polars, flags, options):
    Path("records/late.log").write_text(LATE)
    assert cli("export", "records", "-o", "out.parquet", *flags.split()).status == 0
    written, expected = polars.read_parquet("out.parquet"), ar.to_polars("records", **options)
    assert written.schema == expected.schema
    assert written.equals(expected)


def test_parquet_from_a_pipe_to_a_pipe(polars):
    done = run("export", "-", "--format", "parquet", input=f"junk\n{ALICE}".encode(), check=True)
    assert polars.read_parquet(done.stdout)["ms"].to_list() == [-12, None, None]
    assert done.stderr.count(b"\n") == 1


def test_parquet_is_refused_on_a_terminal(terminal):
    done = run("export", "records", "--format", "parquet", stdout=terminal.device)
    assert (done.returncode, terminal.rest()) == (2, b"")
    assert b"not for a terminal" in done.stderr


@pytest.mark.parametrize("module", ["polars", "pyarrow"])
def test_parquet_says_what_to_install(module):
    done = run("export", "records", "-o", "out.parquet", command=command_without(module))
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"structlog-agentrecords[notebook]" in done.stderr
    assert os.listdir() == ["records"]


@pytest.mark.parametrize("flags", ["-o run.html", "--format html -o run.html"])
def test_html_is_the_transcripts_page(cli, flags):
    Path("records/Eve.log").write_text(record("<script>alert(1)</script>"))
    assert cli("export", "records", *flags.split()) == (0, "", "")
    ar.transcript("records").save("saved.html")
    page = Path("run.html").read_text()
    assert page == Path("saved.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert os.stat("run.html").st_mode & 0o777 == 0o600


def test_csv_of_more_ids_than_are_cached(table):
    ids = [f"id-{number}" for number in range(5000)]
    assert [row["event"] for row in table("".join(map(record, ids)))] == ids
