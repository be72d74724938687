"""The command line's grammar and its help."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from functools import partial
from textwrap import indent
from typing import Any, NoReturn

from .. import __version__
from . import flag_values
from .conditions import condition

# Each command's summary, and its examples.
_COMMANDS = {
    "conversations": (
        "list the conversations, with their outcome and cost",
        "conversations records --level error",
        "conversations records --sort tokens -n 10",
    ),
    "show": (
        "print records, merged by time",
        "show records --conversation conv-1",
        "show records --grep refund --where 'duration_ms>500' -n 20",
        "show -f records --level warning --since 2h",
        "show - --agent Alice --agent Bob < all.log",
    ),
    "stats": (
        "count records and add up fields, by agent or by any field",
        "stats records --by tool --sum duration_ms",
        "stats records --since 7d --json",
    ),
    "digest": (
        "give a conversation's summary, keywords, mood and tasks",
        "digest records --conversation conv-1",
    ),
    "export": (
        "write records as JSON Lines, CSV, Parquet or a web page",
        "export records -o records.parquet",
        "export records --conversation conv-1 -o run.html",
        "export records --format csv --since 2026-10-21 > recent.csv",
    ),
    "check": (
        "list every problem as path:line: reason; exit 1 if any",
        "check records",
        "check 'old/*.log.gz' --encoding cp1252",
    ),
    "erase": (
        "remove the records that match all the selectors",
        "erase records --conversation conv-1",
        "erase records --before 30d --yes",
    ),
    "lnav": ("print a format file for the log viewer lnav", "lnav > agentrecords.json"),
    "librefang": (
        "set up the turn log as a LibreFang plugin",
        "librefang install",
        "librefang install --home /srv/librefang --persistent",
    ),
}
_SORT_KEYS = (
    "started",
    "ended",
    "duration",
    "messages",
    "tool_calls",
    "errors",
    "tokens",
    "input_tokens",
    "output_tokens",
)
_WESTERN_OFFSET = re.compile(r"-[0-9:]+")


class _Parser(ArgumentParser):
    def __init__(self, *, examples: Sequence[str], **options: Any) -> None:
        super().__init__(
            epilog="examples:\n" + indent("\n".join(examples), "  agentrecords "),
            formatter_class=RawDescriptionHelpFormatter,
            # An abbreviation that works today would break when a flag is added.
            allow_abbrev=False,
            **options,
        )

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see `{self.prog} --help`")


def parse_arguments(argv: Sequence[str]) -> Namespace:
    """Raises `ValueError` for a mistake, and `SystemExit` after `--help` or `--version`."""
    args, rest = _build_parser().parse_known_args(_join_offsets(argv))
    # argparse leaves over the sources that come after a flag.
    if "sources" in args and not any(word.startswith("-") and word != "-" for word in rest):
        args.sources += rest
    elif rest:
        hint = f"see `agentrecords {args.command} --help`"
        raise ValueError(f"unrecognized arguments: {' '.join(rest)}; {hint}")
    return args


def _join_offsets(argv: Sequence[str]) -> list[str]:
    """argparse would take the `-05:00` of `--tz -05:00` for a flag."""
    words: list[str] = []
    for word in argv:
        if words[-1:] == ["--tz"] and _WESTERN_OFFSET.fullmatch(word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="agentrecords",
        description="Read agents' .log, .history and .jsonl record files.",
        examples=[examples[0] for _, *examples in _COMMANDS.values()],
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )
    usages = {"lnav": "", "librefang": "install [--home DIR] [--persistent]"}
    commands = {
        name: subparsers.add_parser(
            name,
            help=summary,
            usage=f"%(prog)s {usages.get(name, '[options] SOURCE [SOURCE ...]')}",
            description=f"{summary[0].upper()}{summary[1:]}.",
            examples=examples,
        )
        for name, (summary, *examples) in _COMMANDS.items()
    }
    _add_conversations(commands["conversations"])
    _add_show(commands["show"])
    _add_stats(commands["stats"])
    _add_digest(commands["digest"])
    _add_export(commands["export"])
    _add_erase(commands["erase"])
    _add_install(commands["librefang"])
    for name in ("conversations", "stats", "digest"):
        commands[name].add_argument("--json", action="store_true", help="print JSON")
    for name in ("show", "export"):
        commands[name].add_argument(
            "--locate", action="store_true", help="add source_file and source_line to each record"
        )
    for name in ("conversations", "show", "stats", "digest", "export"):
        _add_filters(commands[name])
    for name in commands.keys() - usages.keys():
        _add_sources(commands[name])
    return parser


def _add_conversations(command: ArgumentParser) -> None:
    command.add_argument(
        "--sort",
        choices=_SORT_KEYS,
        metavar="KEY",
        help=f"put the greatest or latest first: {', '.join(_SORT_KEYS)}; default: oldest first",
    )
    command.add_argument("-r", "--reverse", action="store_true", help="turn the order round")
    command.add_argument(
        "-n", "--limit", type=flag_values.count, metavar="N", help="print only the first N rows"
    )


def _add_show(command: ArgumentParser) -> None:
    command.add_argument("-f", "--follow", action="store_true", help="keep waiting for new records")
    command.add_argument(
        "-n", "--lines", type=flag_values.count, metavar="N", help="print only the last N records"
    )
    command.add_argument(
        "--wait", action="store_true", help="with -f, also wait for a source that is not there yet"
    )
    command.add_argument("--full", action="store_true", help="do not cut long values")
    command.add_argument(
        "--color",
        choices=("auto", "always", "never"),
        default="auto",
        help="auto, the default, colours a terminal unless NO_COLOR is set",
    )


def _add_stats(command: ArgumentParser) -> None:
    add = partial(command.add_argument, action="append", type=flag_values.name, metavar="FIELD")
    add("--by", help="a row for each value of this field; repeatable; default: agent")
    add("--sum", help="the sum and mean of this field, greatest sum first; repeatable")


def _add_digest(command: ArgumentParser) -> None:
    command.add_argument(
        "--max-chars",
        type=flag_values.count,
        default=500,
        metavar="N",
        help="the summary's greatest length; default: %(default)s",
    )


def _add_export(command: ArgumentParser) -> None:
    command.add_argument(
        "--format",
        choices=("jsonl", "csv", "parquet", "html"),
        help="default: FILE's extension, or jsonl on standard output",
    )
    command.add_argument(
        "-o", "--output", default="-", metavar="FILE", help="default: standard output"
    )


def _add_erase(command: ArgumentParser) -> None:
    command.add_argument("--dry-run", action="store_true", help="count, and change nothing")
    command.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    add = command.add_argument_group("selectors").add_argument
    add_repeatable = partial(add, action="append", type=flag_values.name)
    add_repeatable("--conversation", metavar="ID", help="in this one, by its whole id; repeatable")
    add_repeatable("--agent", metavar="NAME", help="of this agent; repeatable")
    add("--before", type=flag_values.moment, metavar="TIME", help="older than 30d, or 2026-10-21")


def _add_filters(command: ArgumentParser) -> None:
    add = command.add_argument_group("filters").add_argument
    add_repeatable = partial(add, action="append", type=flag_values.name)
    add_repeatable("--agent", metavar="NAME", help="of this agent; repeatable")
    add_repeatable(
        "--conversation",
        metavar="ID",
        help="in this one; a unique prefix will do, and - is none; repeatable",
    )
    add_repeatable("--episode-state", "--state", metavar="STATE", help="in this state; repeatable")
    add_repeatable(
        "--kind", choices=("history", "log", "turn", "message"), help="of this kind; repeatable"
    )
    add(
        "--level",
        type=flag_values.level,
        help="at least trace, debug, info, warning, error or critical",
    )
    add_time = partial(add, type=flag_values.moment, metavar="TIME")
    add_time("--since", help="from 30m, 2h or 7d ago, or from 2026-10-21T18:00")
    add_time("--until", help="up to, but not at, such a time")
    add(
        "--grep",
        dest="text",
        type=flag_values.name,
        help="with this text, in any letter case, in the message, a field's value or the trace",
    )
    add_repeatable(
        "--where",
        type=condition,
        metavar="CONDITION",
        help="such as tool=search, args.city!=Oslo or 'duration_ms>500'; repeatable",
    )


def _add_sources(command: ArgumentParser) -> None:
    command.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a file, archive, folder or glob pattern; - is standard input",
    )
    add = command.add_argument_group("how the files were written").add_argument
    add("--tz", metavar="ZONE", help="such as UTC, Europe/Paris or -05:00; default: local")
    add("--encoding", metavar="NAME", help="default: UTF-8, or what a byte order mark says")
    add("--newline", type=flag_values.newline, metavar="{lf,crlf}", help="default: detected")
    add("--agent-name", type=flag_values.name, metavar="NAME", help="whose logs these are")
    add("--agent-from-file", action="store_true", help="take a log's agent from its file's name")
    add(
        "--max-record-bytes",
        type=flag_values.size,
        default="64M",
        metavar="SIZE",
        help="skip longer records; default: %(default)s",
    )


def _add_install(command: ArgumentParser) -> None:
    actions = command.add_subparsers(
        title="commands", metavar="COMMAND", required=True, prog=command.prog
    )
    install = actions.add_parser(
        "install",
        help="write the plugin, and say how to enable it",
        description="Write a plugin to DIR/plugins that logs each turn to DIR/logs/conversations.",
        examples=_COMMANDS["librefang"][1:],
    )
    install.add_argument("--home", metavar="DIR", help="default: $LIBREFANG_HOME or ~/.librefang")
    install.add_argument(
        "--persistent", action="store_true", help="have one hook process serve every turn"
    )
