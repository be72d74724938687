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

_SUMMARIES = {
    "show": "print records, merged by time",
    "stats": "count each agent's records, errors and conversations",
    "check": "list every problem as path:line: reason; exit 1 if any",
    "export": "write records as JSON Lines, CSV or Parquet",
    "librefang": "set up the turn log as a LibreFang plugin",
}
_EXAMPLES = {
    "show": [
        "show records --conversation conv-1",
        "show -f records --level warning --since 2h",
        "show - --agent Alice --agent Bob < all.log",
    ],
    "stats": ["stats records", "stats records --since 7d --json"],
    "check": ["check records", "check 'old/*.log.gz' --encoding cp1252"],
    "export": [
        "export records -o records.parquet",
        "export records --format csv --since 2026-10-21 > recent.csv",
    ],
    "librefang": ["librefang install", "librefang install --home /srv/librefang"],
}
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
        examples=[example for examples in _EXAMPLES.values() for example in examples[:2]],
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )

    def add_command(name: str, usage: str = "[options] SOURCE [SOURCE ...]") -> ArgumentParser:
        summary = _SUMMARIES[name]
        return commands.add_parser(
            name,
            help=summary,
            usage=f"%(prog)s {usage}",
            description=f"{summary[0].upper()}{summary[1:]}.",
            examples=_EXAMPLES[name],
        )

    show, stats, check, export = map(add_command, ("show", "stats", "check", "export"))
    show.add_argument("-f", "--follow", action="store_true", help="keep waiting for new records")
    show.add_argument(
        "--color",
        choices=("auto", "always", "never"),
        default="auto",
        help="auto, the default, colours a terminal unless NO_COLOR is set",
    )
    stats.add_argument("--json", action="store_true", help="print JSON in place of the table")
    export.add_argument(
        "--format",
        choices=("jsonl", "csv", "parquet"),
        help="default: FILE's extension, or jsonl on standard output",
    )
    export.add_argument(
        "-o", "--output", default="-", metavar="FILE", help="default: standard output"
    )
    for command in (show, export):
        command.add_argument(
            "--locate", action="store_true", help="add source_file and source_line to each record"
        )
    for command in (show, stats, export):
        _add_filters(command)
    for command in (show, stats, check, export):
        _add_sources(command)
    _add_install(add_command("librefang", "install [--home DIR]"))
    return parser


def _add_filters(command: ArgumentParser) -> None:
    add = command.add_argument_group("filters").add_argument
    add_repeatable = partial(add, action="append", type=flag_values.name)
    add_repeatable("--agent", metavar="NAME", help="of this agent; repeatable")
    add_repeatable("--conversation", metavar="ID", help="in this one, or - for none; repeatable")
    add_repeatable("--episode-state", "--state", metavar="STATE", help="in this state; repeatable")
    add(
        "--level",
        type=flag_values.level,
        help="at least trace, debug, info, warning, error or critical",
    )
    add_time = partial(add, type=flag_values.moment, metavar="TIME")
    add_time("--since", help="from 30m, 2h or 7d ago, or from 2026-10-21T18:00")
    add_time("--until", help="up to, but not at, such a time")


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
        examples=_EXAMPLES["librefang"],
    )
    install.add_argument("--home", metavar="DIR", help="default: $LIBREFANG_HOME or ~/.librefang")
