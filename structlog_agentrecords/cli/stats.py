"""`agentrecords stats`."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any
from unicodedata import category, east_asian_width

from ..format.grammar import LEVEL_NUMBERS
from ..format.levels import level_number
from ..format.records import Event
from ..format.times import line_time, microseconds, shown_in
from ..format.values import escape_surrogates
from ..format.visible import encodable, visible_line
from .inputs import Inputs

_HEADINGS = ("agent", "records", "errors", "conversations", "first", "last", "span")
_LEFT_ALIGNED = {"agent", "first", "last"}
# One long name must not push every other row off the screen.
_WIDEST_COLUMN = 40


@dataclass
class _Tally:
    records: int = 0
    errors: int = 0
    conversations: set[str | None] = field(default_factory=set)
    first: datetime | None = None
    last: datetime | None = None

    def add(self, event: Event) -> None:
        self.records += 1
        self.errors += level_number(event.get("level")) >= LEVEL_NUMBERS["error"]
        self.conversations.add(event["conversation"])
        if (at := event["timestamp"]) is not None:
            self.first = min(self.first or at, at)
            self.last = max(self.last or at, at)

    def summary(self, agent: str, zone: tzinfo | None) -> dict[str, Any]:
        seconds = None
        if self.first and self.last:
            seconds = (microseconds(self.last) - microseconds(self.first)) / 1e6
        return {
            "agent": escape_surrogates(agent),
            "records": self.records,
            "errors": self.errors,
            "conversations": len(self.conversations - {None}),
            "first": shown_in(self.first, zone),
            "last": shown_in(self.last, zone),
            "span_seconds": seconds,
        }


def run(args: Namespace) -> int:
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    with Inputs(args) as inputs:
        for event in inputs.by_file():
            tallies[event["agent"]].add(event)
    summaries = [tallies[agent].summary(agent, inputs.zone) for agent in sorted(tallies)]
    if args.json:
        print(json.dumps(summaries, indent=2, default=datetime.isoformat))
    else:
        _print_table([_HEADINGS, *map(_cells, summaries)])
    return 0


def _cells(summary: dict[str, Any]) -> tuple[str, ...]:
    agent = encodable(visible_line(summary["agent"]), sys.stdout.encoding)  # as wide as it prints
    counts = (str(summary[key]) for key in ("records", "errors", "conversations"))
    if summary["first"] is None:
        return (agent, *counts, "-", "-", "-")
    times = (line_time(summary[key]) for key in ("first", "last"))
    return (agent, *counts, *times, _span_text(summary["span_seconds"]))


def _span_text(seconds: float) -> str:
    """The two largest units, as `--since` takes them."""
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours:02}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [min(max(map(_width, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for heading, cell, width in zip(_HEADINGS, row, widths, strict=True):
            padding = " " * (width - _width(cell))
            cells.append(cell + padding if heading in _LEFT_ALIGNED else padding + cell)
        print("  ".join(cells))


def _width(text: str) -> int:
    """How many of a terminal's columns *text* takes."""
    spacing = (char for char in text if category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in spacing)
