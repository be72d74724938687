import copy
import io
import logging
import sys
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import pytest
import structlog

import structlog_agentrecords as ar
from structlog_agentrecords.format import clock, render

from ..strategies import FIRST_LINE, PYTHON_OPENING

TIME = "2026-10-21 18:00:00"
MOMENT = datetime(2026, 10, 21, 18, tzinfo=UTC)


def rendered(method="info", *, renderer=ar.LogRenderer, options=None, **event):
    """The record after its time."""
    text = renderer(tz=UTC, **options or {})(None, method, {"timestamp": MOMENT, **event})
    assert text.startswith(TIME + " ")
    return text[len(TIME) + 1 :]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("msg", "INFO  [] [-] app "),
        ("warn", "WARN  [] [-] app "),
        ("exception", "ERROR [] [-] app "),
        ("fatal", 'ERROR [] [-] app \n\t{"level":"critical"}'),
        ("level 25", 'INFO  [] [-] app \n\t{"level":"level 25"}'),
    ],
)
def test_the_level_comes_from_the_key_or_else_the_method(method, expected):
    assert rendered(method) == rendered("debug", level=method) == expected


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"logger": "a.b.Planner"}, "[] [-] Planner "),
        ({"logger_name": "a.b", "agent": "A"}, '[] [-] b \n\t{"agent":"A"}'),
        ({"logger": "gpt-4.1", "agent": "gpt-4.1"}, "[] [-] gpt-4.1 "),
        ({"agent": "Hotel Agent"}, '[] [-] Hotel Agent \n\t{"agent":"Hotel Agent"}'),
        ({"agent": "a b", "logger": "a"}, '[] [-] a \n\t{"agent":"a b","logger":"a"}'),
        ({"agent": "[a\n"}, '[] [-] %5Ba%0A \n\t{"agent":"[a\\n"}'),
        ({"conversation": "a]b"}, '[] [a%5Db] app \n\t{"conversation":"a]b"}'),
        ({"episode_state": "-"}, '[-] [-] app \n\t{"episode_state":"-"}'),
        ({"episode_state": 1, "conversation": [2], "agent": 3.0, "event": {4: 5}}, None),
        ({"agent": "\ud800", "event": "\udc00"}, "[] [-] \\ud800 \\udc00"),
        ({"event": "a\r"}, "[] [-] app a\r\n\t{}"),
        ({"history": ["hi"]}, '[] [-] app \n\t{"history":["hi"]}'),
        ({"history": True, "_record": None, "_from_structlog": True}, "[] [-] app "),
    ],
)
def test_the_fields_line_holds_only_what_the_first_line_cannot(event, expected):
    expected = expected or '[1] [[2%5D] 3.0 {4: 5}\n\t{"conversation":"[2]"}'
    assert rendered(**event) == "INFO  " + expected


def test_values_that_are_equal_but_print_differently_do_not_share_a_cached_head():
    renderer = ar.LogRenderer()
    lines = [renderer(None, "info", {"conversation": value}) for value in (1, True, 1.0)]
    assert [line.split()[4] for line in lines] == ["[1]", "[True]", "[1.0]"]


def test_a_key_that_only_prints_as_a_reserved_one_overrides_nothing():
    class Key:
        def __str__(self):
            return "agent"

    [event] = ar.parse(ar.LogRenderer()(None, "info", {"agent": "Alice", Key(): "Bob"}))
    assert (event["agent"], event["agent_"]) == ("Alice", "Bob")


@pytest.mark.parametrize(("value", "rest"), [(False, ""), ("yes", '\n\t{"history_value":"yes"}')])
def test_a_history_record_has_no_level_and_no_logger(value, rest):
    text = rendered(renderer=ar.HistoryRenderer, level="critical", logger="x", history=value)
    assert text == "[] [-] app " + rest


@pytest.mark.parametrize(
    "timestamp",
    [
        MOMENT,
        MOMENT.timestamp() + 0.9,
        int(MOMENT.timestamp()),
        "2026-10-21T18:00:00.123456Z",
        "2026-10-21 20:00:00",
        datetime(2026, 10, 21, 20),
    ],
)
def test_a_timestamp_is_shown_in_the_writers_zone(timestamp, local_zone):
    event = {"timestamp": timestamp}
    assert ar.LogRenderer(tz="Europe/Paris")(None, "info", event).startswith(
        "2026-10-21 20:00:00 I"
    )
    local_zone("Europe/Paris")
    text = ar.LogRenderer()(None, "info", event)
    assert text == "2026-10-21 20:00:00 INFO  [] [-] app "
    assert ar.parse(text)[0]["timestamp"] == MOMENT


@pytest.mark.parametrize("timestamp", ["21.10. 18h", "2026-10-21", "2026-13-01 00:00", 1e300, True])
def test_a_timestamp_that_is_no_time_is_kept_as_text(timestamp):
    before = datetime.now(UTC).replace(microsecond=0)
    [event] = ar.parse(ar.LogRenderer()(None, "info", {"timestamp": timestamp}))
    assert event["timestamp_text"] == str(timestamp)
    assert before <= event["timestamp"] <= datetime.now(UTC)


def test_the_clock_moves_with_each_second_and_back(monkeypatch):
    renderer, shown = ar.LogRenderer(tz="+02:00"), []
    for offset in (0, 0.999, 1, -0.001):
        now = int((MOMENT.timestamp() + offset) * 1e9)
        monkeypatch.setattr(clock, "time_ns", lambda now=now: now)
        shown.append(renderer(None, "info", {})[11:19])
    assert shown == ["20:00:00", "20:00:00", "20:00:01", "19:59:59"]


def test_a_timeout_in_the_clock_gets_through_and_spoils_no_later_record(monkeypatch):
    errors = [TimeoutError]

    class Zone(tzinfo):
        def utcoffset(self, moment):
            if errors:
                raise errors.pop()
            return timedelta()

        def dst(self, moment):
            return timedelta()

    monkeypatch.setattr(clock, "time_ns", lambda: 0)
    renderer = ar.LogRenderer(tz=Zone())
    with pytest.raises(TimeoutError):
        renderer(None, "info", {})
    assert renderer(None, "info", {}).startswith("1970-01-01 00:00:00")


def test_exact_time_tells_the_repeated_hour_apart():
    zone = ZoneInfo("Europe/Paris")
    moments = [datetime(2026, 10, 25, hour, 30, 0, 5, tzinfo=UTC) for hour in (0, 1)]
    renderer = ar.LogRenderer(tz=zone, exact_time=True)
    text = "\n".join(renderer(None, "info", {"timestamp": moment}) for moment in moments)
    assert text.count("2026-10-25 02:30:00") == 2
    assert [event["timestamp"] for event in ar.parse(text, tz=zone)] == moments
    assert '"timestamp":' in renderer(None, "info", {})


def test_local_times_get_the_offset_of_their_own_day(local_zone):
    local_zone("Europe/Paris")
    events = ar.parse("2026-01-01 12:00:00 [] [-] a\n2026-07-01 12:00:00 [] [-] a\n")
    assert [event["timestamp"].utcoffset() / timedelta(hours=1) for event in events] == [1, 2]


def test_a_pytz_zone_gives_its_present_offset():
    zone = pytest.importorskip("pytz").timezone("Europe/Paris")
    assert ar.parse("2026-10-21 20:00:00 [] [-] a", tz=zone)[0]["timestamp"] == MOMENT


def test_each_form_of_exc_info_gives_the_same_plain_trace_without_locals():
    try:
        password = "hunter" + "2"
        raise ValueError(len(password))
    except ValueError as error:
        forms = [{"exc_info": one} for one in (True, 1, error, sys.exc_info())]
        [text] = {rendered(**form) for form in [*forms, {"exception": error}]}
    assert text.startswith(f"INFO  [] [-] app \n{PYTHON_OPENING}\n")
    assert text.endswith("\nValueError: 7")
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"exception": "a.b.Error", "n": 1}, '\t{"n":1}\na.b.Error'),
        ({"exception": f"a.b.Error\n{FIRST_LINE}"}, f"\t{{}}\n\ta.b.Error\n\t{FIRST_LINE}"),
        ({"exception": "a.b.Error: \r"}, '\t{"exception":"a.b.Error: \\r"}'),
        ({"exception": [{"exc_type": "E"}]}, '\t{"exception":[{"exc_type":"E"}]}'),
        ({"exception": "x", "exc_info": KeyError()}, '\t{"exception_value":"x"}\n\tKeyError'),
    ],
)
def test_a_trace_is_plain_only_where_that_is_safe(event, expected):
    assert rendered(**event) == "INFO  [] [-] app \n" + expected


def test_without_fields_only_a_guard_is_written():
    options = {"fields": False}
    assert rendered("critical", options=options, conversation="]", a=1) == "ERROR [] [%5D] app "
    assert rendered(options=options, a=1, exception="x") == "INFO  [] [-] app \n\t{}\n\tx"


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"event": "%s of %d", "positional_args": ("a", 2)}, "a of 2"),
        ({"event": "%(a)s", "positional_args": ({"a": "\n"},)}, "\n  "),
        ({"event": "5%", "positional_args": ()}, "5%"),
        ({"event": "5%s", "positional_args": (1,), "_from_structlog": False}, "5%s"),
        ({"event": "%d", "positional_args": ("a",)}, '%d\n\t{"positional_args":["a"]}'),
    ],
)
def test_positional_arguments_fill_the_message_or_stay_a_field(event, expected):
    assert rendered(**event) == "INFO  [] [-] app " + expected


def test_the_event_is_left_as_it_was_found(tmp_path):
    event = {"event": "%s", "positional_args": (1,), "timestamp": "x", "history": True}
    event |= {"exception": "y", "nested": {1: {2}}, "agent": "a b", "exc_info": None}
    original = copy.deepcopy(event)
    ar.LogRenderer(exact_time=True)(None, "info", event)
    ar.HistoryRenderer()(None, "info", event)
    assert ar.AgentFiles(tmp_path)(None, "info", event) is event
    assert event == original


def test_it_renders_structlogs_and_foreign_records_inside_processor_formatter():
    handler = logging.StreamHandler(io.StringIO())
    chain = [ar.merge_agent_context, structlog.stdlib.add_logger_name]
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[ar.LogRenderer()], foreign_pre_chain=chain, pass_foreign_args=True
        )
    )
    logging.getLogger().addHandler(handler)
    structlog.configure(
        processors=[*chain, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    with ar.scope(agent="Alice"):
        structlog.get_logger("Alice").warning("%d rooms", 2)
        logging.getLogger("Alice").warning("%s", "50%d")
    lines = [line[len(TIME) :] for line in handler.stream.getvalue().splitlines()]
    assert lines == [" WARN  [] [-] Alice 2 rooms", " WARN  [] [-] Alice 50%d"]


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"tz": "Mars/Olympus"}, ValueError, "unknown time zone"),
        ({"tz": 2}, TypeError, "tz must be"),
        ({"fields": ["a"]}, TypeError, "fields must be"),
        ({"exact_time": True, "fields": False}, ValueError, "needs the fields line"),
        ({"default_agent": None}, TypeError, "default_agent"),
        ({"default_agent": ""}, ValueError, "default_agent"),
    ],
)
def test_wrong_options_raise_at_construction(options, error, cause):
    with pytest.raises(error, match=cause):
        ar.LogRenderer(**options)


@pytest.mark.parametrize(
    "big",
    [
        {"event": "é\n" * 90_000},
        {"exception": "x" * 90_000, "result": "\0" * 90_000},
        {"result": [{"n": number} for number in range(20_000)]},
        {"conversation": "]" * 90_000},
        {f"key{number}": number for number in range(20_000)},
        {"k" * 90_000: 1},
    ],
    ids=["message", "trace and field", "list", "id", "many fields", "long key"],
)
@pytest.mark.parametrize("exact_time", [True, False])
def test_a_record_too_long_to_read_is_cut_visibly(monkeypatch, big, exact_time):
    monkeypatch.setattr(render, "MAX_RECORD_BYTES", 50_000)
    event = {"timestamp": MOMENT, "agent": "A", "event": "short", "tool": "search", **big}
    text = ar.LogRenderer(exact_time=exact_time)(None, "warning", event) + "\n"
    [read] = ar.parse(text, max_record_bytes=50_000, on_problem="raise")
    assert (read["timestamp"], read["agent"], read["level"]) == (MOMENT, "A", "warning")
    assert "[cut: the record was too long]" in text
    assert "search" in text
    assert len(text.encode()) > 25_000


def test_the_longest_record_that_is_written_can_be_read(tmp_path):
    ar.AgentFiles(tmp_path)(None, "info", {"event": "x" * 2**26, "tool": "search"})
    [event] = ar.read(tmp_path, on_problem="raise")
    assert (event["event"][-9:], event["tool"]) == ("too long]", "search")
