from datetime import UTC, tzinfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

import structlog_agentrecords as ar

from ..strategies import LOG_LINE, PYTHON_OPENING, file_bytes
from .test_splitter import outcome

TURN = '{"timestamp": "2026-03-21T12:34:56Z", "agent_id": "a", "turn_number": 1'


@given(file_bytes, st.sampled_from([None, "Hotel Agent", "Alice x", "a\nb"]))
def test_a_record_reads_the_same_alone_and_among_others(data, agent_name):
    data, options = f"{LOG_LINE}\n".encode() + data, {"agent_name": agent_name, "locate": True}
    assert outcome([data], **options) == outcome(data.splitlines(keepends=True), **options)


def parse_one(text, **options):
    problems = []
    [event] = ar.parse(text, tz=UTC, on_problem=problems.append, **options)
    return event, [(problem.line, problem.reason) for problem in problems]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ('{"event":"y"}', '"event"'),
        ('{"agent":null}', '"agent" is not a string'),
        ('{"conversation":7}', '"conversation" is not a string'),
        ('{"level":[]}', '"level" is not a string'),
        ('{"history":true}', '"history"'),
        ('{"timestamp":"noon"}', "ISO 8601"),
        ('{"a":1} x', "Extra data"),
        ('{"a":' + "1" * 5000 + "}", "digits"),
        ('{"a":' + "[" * 5000 + "]" * 5000 + "}", "nested more than 200 deep"),
        ("", "invalid JSON"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_fields_line_is_reported_and_kept_as_text(fields, cause):
    event, [(line, reason)] = parse_one(f"{LOG_LINE}\n  y\n\t{fields}\n")
    assert (event["event"], event["agent"], line) == (f"x\ny\n\t{fields}", "Alice", 3)
    assert cause in reason


@pytest.mark.parametrize(
    ("word", "line"), [("S", 1), ("C", 1), ("N", 1), ("M", 1), ("K", 2), ("V", 3), ("Q", 5)]
)
def test_an_invalid_byte_in_any_part_is_replaced_and_reported_at_its_line(word, line):
    text = f'2026-10-21 18:00:00 [S] [C] N M\n  K\n\t{{"a":"V"}}\n{PYTHON_OPENING}\nQ\n'
    expected, _ = parse_one(text.replace(word, "\ufffd"))
    event, [(number, reason)] = parse_one(text.encode().replace(word.encode(), b"\xff"))
    assert (event, number) == (expected, line)
    assert "replaced" in reason


def test_a_trace_torn_after_the_fields_line_leaves_the_record_with_its_agent():
    event, [(line, _)] = parse_one(f'{LOG_LINE}\n\t{{"agent":"Bob"}}\nTraceback (mo\n')
    assert (event["agent"], event["event"], line) == ("Bob", "x\nTraceback (mo", 3)


@pytest.mark.parametrize("time", ["2026-02-30 18:00:00", "2026-10-21 25:00:00"])
def test_an_impossible_time_keeps_the_record(time):
    event, problems = parse_one(f"{time} [a] [b] Alice x")
    assert (event["timestamp"], event["event"]) == (None, "x")
    assert problems == [(1, f"impossible time: '{time}'")]


def test_a_fraction_without_a_zone_is_in_the_given_one():
    event, _ = parse_one("2026-10-21 18:00:00.25 [a] [b] Alice x")
    assert event["timestamp"].isoformat() == "2026-10-21T18:00:00.250000+00:00"


def test_a_time_that_the_local_zone_cannot_place_is_impossible(local_zone):
    local_zone("Asia/Tokyo")
    problems = []
    [event] = ar.parse("0001-01-01 00:00:00 [a] [b] Alice x", on_problem=problems.append)
    assert (event["timestamp"], len(problems)) == (None, 1)


@pytest.mark.parametrize(
    ("written", "level"),
    [("Warning", "warning"), ("fatal   ", "critical"), ("CRITICAL", "critical"), (" info", "info")],
)
def test_levels_are_read_in_any_case_and_padding(written, level):
    event, problems = parse_one(f"2026-10-21 18:00:00,5Z {written} [a] [b] Alice x")
    assert (event["level"], event["timestamp"].microsecond, problems) == (level, 500_000, [])


@pytest.mark.parametrize(
    ("rest", "message", "trace"),
    [
        ("a.b.Oops: no\n\tat a.B.c(B.java:1)", "x", "a.b.Oops: no\n\tat a.B.c(B.java:1)"),
        ("a.b.Outer$InnerError", "x", "a.b.Outer$InnerError"),
        ("a.b.Oops: no", "x\na.b.Oops: no", None),
        ("ValueError: no", "x\nValueError: no", None),
        (f"  a\nb\n{PYTHON_OPENING}", "x\n  a\nb", PYTHON_OPENING),
        ("the year is\n2026", "x\nthe year is\n2026", None),
        ("42", "x\n42", None),
        ("\t{}\n\ta\n\n\tb", "x", "a\n\nb"),
    ],
)
def test_unindented_lines_are_message_up_to_a_known_opening(rest, message, trace):
    event, problems = parse_one(f"{LOG_LINE}\n{rest}\n")
    assert (event["event"], event.get("exception"), problems) == (message, trace, [])


def test_each_torn_first_line_is_a_problem_of_its_own():
    event, problems = parse_one(f"{LOG_LINE}\n20\n2026-10-21 18:00:00 WARN  [a] [con\n")
    assert (event["event"], [line for line, _ in problems]) == ("x", [2, 3])


def test_what_follows_nuls_joins_no_earlier_record():
    event, [(line, reason)] = parse_one(f'{LOG_LINE}\n\0\0rest\n\t{{"agent":"Bob"}}\n')
    assert (event["agent"], event["event"], line) == ("Alice", "x", 2)
    assert reason == "NUL bytes at the start of a line, before 'rest'"


def test_files_joined_with_their_byte_order_marks_keep_their_records():
    assert len(ar.parse(f"\ufeff{LOG_LINE}\n" * 2)) == 2


def test_agent_name_says_whose_log_it_is_but_renames_no_one():
    text = f'{LOG_LINE}\n{LOG_LINE}\n\t{{"agent":"Bob"}}\n2026-10-21 18:00:00 [] [-] Carol x\n'
    assert [event["agent"] for event in ar.parse(text, agent_name="Host")] == [
        "Host",
        "Bob",
        "Carol",
    ]


def test_agent_name_splits_a_name_with_spaces():
    event, _ = parse_one("2026-10-21 18:00:00 [] [-] Hotel Agent x y", agent_name="Hotel Agent")
    assert (event["agent"], event["event"]) == ("Hotel Agent", "x y")


def test_a_turn_reads_as_its_keys_with_agent_and_event():
    event, problems = parse_one(f'\ufeff\r\n{TURN}, "conversation": 7, "more": [1]}}\r\n\r\n')
    assert event.pop("timestamp").isoformat() == "2026-03-21T12:34:56+00:00"
    assert event == {
        "agent_id": "a",
        "turn_number": 1,
        "more": [1],
        "agent": "a",
        "event": "turn",
        "conversation": "7",
        "episode_state": None,
    }
    assert problems == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (TURN, "torn or invalid JSON"),
        ("[1]", "not a turn"),
        (TURN + ', "level": 1}', "not a turn"),
        ("\0\0\0", "NUL bytes"),
        ("[" * 1000, "nested"),
        (TURN + f', "a": "{"x" * 2000}"}}', "max_record_bytes"),
    ],
    ids=lambda value: value[-16:],
)
def test_a_bad_turn_line_costs_only_itself(line, cause):
    data = f"{TURN}}}\n{line}\n{TURN}}}".encode()
    first, (number, reason), last = outcome([data], max_record_bytes=1500)
    assert (first["agent"], number, last["agent"]) == ("a", 2, "a")
    assert cause in reason


def test_a_turn_with_odd_values_is_kept():
    event, [(_, reason)] = parse_one(
        '{"timestamp": 5, "agent_id": null, "turn_number": 1, "conversation": "-"}'
    )
    assert (event["timestamp"], event["agent"], event["conversation"]) == (None, "unknown", None)
    assert reason == "impossible time: '5'"


def test_a_time_that_the_platform_refuses_is_impossible():
    class Windows(tzinfo):
        def utcoffset(self, moment):
            raise OSError(22, "Invalid argument")

    with pytest.raises(ar.RecordError, match="impossible time"):
        ar.parse("1960-01-01 00:00:00 [a] [b] Alice x", tz=Windows(), on_problem="raise")
