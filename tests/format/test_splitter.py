import io
import tracemalloc
from datetime import UTC
from itertools import chain, pairwise, repeat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import structlog_agentrecords as ar

from ..cases import conformance, with_time
from ..strategies import LOG_LINE, file_bytes

LINE = LOG_LINE.encode()


class Chunks(io.RawIOBase):
    """A file that gives its bytes in the pieces that it was given."""

    def __init__(self, pieces):
        self._pieces = (piece for piece in pieces if piece)
        self._rest = b""

    def read(self, size=-1):
        self._rest = self._rest or next(self._pieces, b"")
        piece, self._rest = self._rest[:size], self._rest[size:]
        return piece


def outcome(pieces, **options):
    """Events, problems and the error, in their order."""
    seen = []
    try:
        for event in ar.read(Chunks(pieces), tz=UTC, on_problem=seen.append, **options):
            seen.append(event)
    except ar.RecordError as error:
        seen.append(("raised", error.line, error.reason))
    return [(one.line, one.reason) if isinstance(one, Exception) else one for one in seen]


def bytewise(data):
    return [data[index : index + 1] for index in range(len(data))]


@conformance("reading.jsonl")
def test_each_form_reads_the_same_byte_by_byte(case):
    seen = outcome(bytewise(case["text"].encode()))
    assert [one for one in seen if isinstance(one, dict)] == [with_time(e) for e in case["events"]]
    assert len(seen) == len(case["events"]) + case["problems"]


@settings(max_examples=settings().max_examples // 2)
@given(file_bytes | st.binary(), st.lists(st.integers(0, 700)), st.sampled_from([60, 120, 10**6]))
def test_any_bytes_in_any_chunks_give_one_result_and_only_our_errors(data, cuts, limit):
    pieces = [data[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    whole = outcome([data], max_record_bytes=limit, locate=True)
    assert outcome(pieces, max_record_bytes=limit, locate=True) == whole
    assert outcome(bytewise(data), max_record_bytes=limit, locate=True) == whole


@pytest.mark.parametrize("start", [b"", LINE, LINE + b"\n  "], ids=["junk", "first", "later"])
def test_a_huge_line_is_passed_over_in_bounded_memory(start):
    pieces = chain([start], repeat(b"x" * 100_000, 400), [LINE, b"\n  more\n", LINE, b"y\n"])
    tracemalloc.start()
    (line, reason), event = outcome(pieces, max_record_bytes=1000, locate=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (line, event["event"], event["source_line"]) == (1, "xy", 3 + start.count(b"\n"))
    assert "max_record_bytes (1000)" in reason
    assert peak < 4_000_000


def test_the_limit_is_on_a_records_bytes_with_its_last_lf():
    data = LINE + b"\n" + LINE + b"y\n" + LINE + b"\n"
    first, problem, last = outcome([data], max_record_bytes=len(LINE) + 1)
    assert (first["event"], problem[0], last["event"]) == ("x", 2, "x")


def test_the_record_after_a_sparse_hole_is_kept():
    problem, event = outcome(chain(repeat(b"\0" * 100_000, 50), [LINE]), max_record_bytes=100)
    assert problem == (1, "NUL bytes at the start of a line")
    assert event["event"] == "x"


def test_only_the_first_64_kib_decide_the_line_end():
    data = (LINE + b"\r\n") * 1300 + LINE + b"\n" + LINE + b"\r\n"
    assert {event["event"] for event in outcome([data])} == {"x"}


def test_a_long_first_message_with_crlf_does_not_make_a_crlf_file():
    [event] = outcome([LINE + b"\r\n  x" * 30_000 + b"\n"])
    assert event["event"] == "x" + "\r\nx" * 30_000


@pytest.mark.parametrize(("newline", "messages"), [("\n", ["x\r", "x\r"]), ("\r\n", ["x", "x"])])
def test_newline_overrides_what_the_file_suggests(newline, messages):
    seen = outcome([(LINE + b"\r\n") * 2], newline=newline)
    assert [event["event"] for event in seen] == messages


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_the_encoding(codec):
    data = f"\ufeff{LOG_LINE}é😀\r\n".encode(codec)
    assert [event["event"] for event in outcome(bytewise(data), encoding="cp1252")] == ["xé😀"]


@pytest.mark.parametrize(("codec", "option"), [("cp1252", "cp1252"), ("utf-16-le", "utf-16")])
def test_a_file_without_a_mark_asks_for_encoding_and_reads_with_it(codec, option):
    data = f"{LOG_LINE}\n  é\n".encode(codec)
    assert "encoding=" in outcome([data])[0][-1]
    assert [event["event"] for event in outcome([data], encoding=option)] == ["x\né"]


@pytest.mark.parametrize(
    "data", [LINE + b"\n  \xff", f"\ufeff{LOG_LINE}\n  ".encode("utf-16-le") + b"x"]
)
def test_invalid_bytes_are_replaced_and_reported_at_their_line(data):
    (line, _), event = outcome([data])
    assert (line, event["event"]) == (2, "x\n\ufffd")


def test_text_without_a_record_is_an_error_that_shows_both_shapes():
    [(raised, line, reason)] = outcome([b"\n21/10/2026 18:00:00 INFO x\nmore\n"])
    assert (raised, line) == ("raised", 2)
    assert "'21/10/2026 18:00:00 INFO x'" in reason
    assert "2026-10-21 18:00:00 INFO  [state] [conversation] name text" in reason


@pytest.mark.parametrize(
    "data", [b"20", b"2026-10-21 18:00:00 IN", b"\0\0\0", b'{"timestamp": "20']
)
def test_a_file_that_holds_only_a_torn_line_is_no_other_format(data):
    [(line, reason)] = outcome([data])
    assert (line, reason[:9]) == (1, "torn line")


@pytest.mark.parametrize(
    "rest",
    [
        b" " + b"[" * 2_000_000,
        b" [" + b"] [" * 700_000,
        b" " * 2_000_000,
        b"." + b"1" * 2_000_000,
        b" [] [] a x" + b"\n  x" * 100_000 + b"\nold",
        b" [] [] a x\n" + b"a.b\n" * 100_000,
        b" [] [] a x\n" + b"a." * 1_000_000,
        b" [] [] a x\n\t{" + b'"a":{' * 200_000,
        b" [] [] a x\n\t{" + b'{"\\"' * 200_000,
        b" [] [] a x" + b"\n" * 300_000,
    ],
    ids=lambda rest: repr(rest[:16]),
)
def test_input_that_would_take_quadratic_time_for_hours_is_read(rest):
    seen = outcome([LINE + b"\n2026-10-21 18:00:00" + rest + b"\n" + LINE + b"!\n"])
    assert seen[-1]["event"] == "x!"


def test_a_first_line_torn_before_its_name_is_torn_with_either_line_end():
    data = LINE + b"\n2026-10-21 18:00:02 INFO  [] [conv] \n" + LINE + b"\n"
    assert outcome(bytewise(data.replace(b"\n", b"\r\n"))) == outcome([data])


def test_the_rest_of_a_skipped_record_is_skipped_as_it_comes():
    data = LINE + b"\n" + b"  more\n" * 30 + LINE + b"y\n"
    (line, reason), event = outcome(bytewise(data), max_record_bytes=100, locate=True)
    assert (line, event["event"], event["source_line"]) == (1, "xy", 32)
    assert "max_record_bytes (100)" in reason
