import re
import shlex
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from structlog_agentrecords.cli import flag_values
from structlog_agentrecords.cli.arguments import parse_arguments
from structlog_agentrecords.reading.options import ReadOptions

from .running import MESSAGES, record


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("", [0, 1, 2, 3]),
        ("--agent Bob", [1]),
        ("--agent Bob --agent Alice", [0, 1, 2, 3]),
        ("--conversation conv-2 --conversation -", [2, 3]),
        ("--episode-state waiting", [2]),
        ("--state waiting --episode-state running", [0, 1, 2, 3]),
        ("--level WARN", [2, 3]),
        ("--level 40", [3]),
        ("--since 2026-10-21T18:00:01 --until '2026-10-21 19:30:04'", [1, 2]),
        ("--since 2026-10-22", []),
        ("--since 99999999999d", [0, 1, 2, 3]),
        ("--tz -05:00 --since 2026-10-22T00:00Z", [3]),
        ("--tz -05:00 --since 2026-10-21T19:00", [3]),
    ],
)
def test_filters(exported, flags, kept):
    events = exported("records", *shlex.split(flags))
    assert [event["event"] for event in events] == [MESSAGES[index] for index in kept]


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("--since 90s", []),
        ("--since 30m", [10]),
        ("--since 2h", [100, 10]),
        ("--since 1h30m", [10]),
        ("--since 1.75h", [100, 10]),
        ("--since 1w --until 1d", [2000]),
    ],
)
def test_a_span_means_that_long_ago(exported, flags, kept):
    now = datetime.now(UTC)
    times = {ago: f"{now - timedelta(minutes=ago):%F %T}" for ago in (20_000, 2000, 100, 10)}
    Path("a.log").write_text("".join(record(ago, time=time) for ago, time in times.items()))
    assert [int(event["event"]) for event in exported("a.log", *flags.split())] == kept


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {"agent": "Alice", "event": "café"}),
        ("--newline LF", {"event": "café\r"}),
        ("--newline crlf", {"event": "café"}),
        ("--agent-name Zoë", {"agent": "Zoë", "logger": "Alice"}),
        ("--agent-from-file", {"agent": "Carol"}),
        ("--locate", {"source_file": "Carol.log", "source_line": 1}),
        ("--tz +02:00", {"timestamp": "2026-10-21T18:00:00+02:00"}),
    ],
)
def test_reading_options(exported, flags, expected):
    Path("Carol.log").write_bytes(record("café\r").encode("cp1252"))
    [event] = exported("Carol.log", "--encoding", "cp1252", *flags.split())
    assert event.items() >= expected.items()


def test_every_option_of_read_is_a_flag():
    options = {option.name for option in fields(ReadOptions) if option.init} - {"on_problem"}
    args = parse_arguments(["export", "records"])
    assert options <= vars(args).keys()
    assert args.max_record_bytes == ReadOptions().max_record_bytes


def test_sources_may_follow_a_flag(exported):
    events = exported("records/Alice.log", "--conversation", "conv-1", "records/*.history")
    assert [event["event"] for event in events] == MESSAGES[:2]


def test_sizes():
    assert list(map(flag_values.size, ["7", "2k", "3M", "1G"])) == [7, 2048, 3 * 2**20, 2**30]


def test_a_name_that_is_not_utf8_is_left_as_it_is():
    assert flag_values.name("caf\udce9") == "caf\udce9"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required: COMMAND"),
        ("tail records", "invalid choice: 'tail'"),
        ("show", "required: SOURCE"),
        ("librefang", "required: COMMAND"),
        ("librefang install here", "unrecognized arguments: here"),
        ("librefang install --home ''", "--home is empty"),
        ("show records --conv x", "unrecognized arguments: --conv x"),
        ("show records '--\x1b[2J\n'", r"--\x1b[2J\n"),
        ("show nowhere", "nowhere: No such file or directory"),
        ("check nowhere records", "nowhere: No such file or directory"),
        ("stats '*.txt'", "*.txt: No file matches the pattern"),
        ("show records --level loud", "unknown level 'loud'"),
        ("show records --since yesterday", "--since: 'yesterday' is neither a span"),
        ("show records --until ''", "--until: '' is neither a span"),
        ("show records --wait", "--wait needs --follow"),
        ("show records -n few", "'few' is not a whole number"),
        ("show records --where duration_ms", "not a condition such as tool=search"),
        ("show records --where 'ms=>5'", "not a condition"),
        ("show records --kind trace", "invalid choice: 'trace'"),
        ("show records --tz Mars", "unknown time zone 'Mars'"),
        ("show records --encoding morse", "unknown text encoding 'morse'"),
        ("show records --newline cr", "neither lf nor crlf"),
        ("show records --max-record-bytes 0", "--max-record-bytes: '0' is not a size"),
        ("show records --max-record-bytes big", "--max-record-bytes: 'big' is not a size"),
        ("export records --format xml", "invalid choice: 'xml'"),
        ("export records -o out.csv.gz", "pass --format"),
        ("export records -o ''", "--output is empty"),
        ("export records -o nowhere/out.csv", "nowhere/out.csv: No such file or directory"),
        ("export records --format csv -o nowhere/", "nowhere/: No such file or directory"),
        ("export records --format csv -o records", "records: Is a directory"),
    ],
)
def test_a_mistake_is_one_line_and_exit_2(cli, line, cause):
    status, out, err = cli(*shlex.split(line))
    assert (status, out) == (2, "")
    assert re.fullmatch(f"agentrecords: .*{re.escape(cause)}.*\n", err)
    assert [path.name for path in Path().iterdir()] == ["records"]


@pytest.mark.parametrize(
    "command",
    [
        *("", "conversations", "show", "stats", "digest", "export", "check", "erase", "lnav"),
        *("librefang", "librefang install"),
    ],
)
def test_help_has_examples_that_parse(cli, command):
    status, out, err = cli(*command.split(), "--help")
    assert (status, err) == (0, "")
    examples = out.partition("examples:\n")[2].splitlines()
    assert examples
    for example in examples:
        program, *words = shlex.split(re.split(" [<>] ", example)[0])
        assert program == "agentrecords"
        assert " ".join(words).startswith(command)
        parse_arguments(words)
