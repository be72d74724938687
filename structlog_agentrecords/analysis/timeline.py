"""`timeline`: what goes in which row of the picture. Times are microseconds since 1970."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..extras import require
from ..format.messages import is_message
from ..format.records import Event
from ..format.times import microseconds, zone_of
from ..reading.scanning import Records
from .entries import EntryReader
from .states import Stay, Track, read_tracks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MODEL_CALL, TOOL_CALL = "model call", "tool call"
# A run that is a smaller part of the picture's width is too narrow to read.
_MIN_RUN_WIDTH = 0.02
_MAX_ALIGNED_ROWS = 2000
# A few agents read best in order of appearance; many are easier to find by name.
_MAX_UNSORTED_LANES = 10


def timeline(source: Records, *, align: bool | None = None, **options: Any) -> Figure:
    """A figure with a lane for each agent, its states as bars and its errors as crosses.

    The bars are the rows of `state_durations`. Conversations that overlap get a row each within
    the lane, and a single conversation also shows its model and tool calls. The figure is not
    pyplot's, so it needs no display and no closing.

    Args:
        align: Draw each run of a conversation from its own start, and not by the clock. By
            default that is done when the runs would otherwise be too narrow to read.
        options: As for `read`.
    """
    require("matplotlib")
    from .drawing import draw

    if not isinstance(align, bool | None):
        raise TypeError(f"align must be True, False or None, not {align!r}")
    calls = _Calls()
    tracks = read_tracks(source, options, calls.add)
    items = [_item(track) for track in tracks if track.stays or track.errors] + calls.items
    return draw(_lay_out(_runs(items), align), zone_of(options.get("tz")) or UTC)


class Item(NamedTuple):
    start: int
    end: int
    track: Track
    kind: str = ""
    """`MODEL_CALL` or `TOOL_CALL`, if it is a call."""
    name: str | None = None


@dataclass
class Group:
    """Items of one conversation: a whole run of it, or the part of a run that shares a row."""

    start: int
    end: int
    items: list[Item]
    run_start: int


class Layout(NamedTuple):
    lanes: dict[str, list[list[Group]]]
    """Each agent's rows."""
    is_aligned: bool
    runs: int
    runs_left_out: int


Span = TypeVar("Span", Item, Group)


class _Calls:
    """Collects model and tool calls for as long as there is only one conversation."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self._conversations: set[str | None] = set()
        self._reader = EntryReader(UTC)

    def add(self, event: Event) -> None:
        if len(self._conversations) > 1:
            return
        if event["conversation"] is not None:
            self._conversations.add(event["conversation"])
        if len(self._conversations) > 1:
            self.items.clear()
        elif is_message(event) and event["role"] in ("assistant", "tool"):
            self.items.append(self._call(event))

    def _call(self, event: Event) -> Item:
        """A message is recorded when its call has ended."""
        entry = self._reader.read(event)
        start = end = microseconds(event["timestamp"])
        if entry.duration_ms is not None:
            start -= round(entry.duration_ms * 1000)
        elif entry.answers and entry.answers.timestamp:
            start = min(microseconds(entry.answers.timestamp), end)
        kind = TOOL_CALL if entry.role == "tool" else MODEL_CALL
        track = Track(event["agent"], event["conversation"], stays=[Stay(kind, start, end, False)])
        return Item(start, end, track, kind, entry.name)


def _item(track: Track) -> Item:
    times = [*track.errors, *(time for stay in track.stays for time in (stay.start, stay.end))]
    return Item(min(times), max(times), track)


def _runs(items: list[Item]) -> list[Group]:
    """Each conversation, split wherever none of its agents is at work."""
    runs = []
    latest: dict[str | None, Group] = {}
    for item in sorted(items, key=lambda item: item.start):
        run = latest.get(item.track.conversation)
        # An error is often logged just after its episode has ended.
        if run is None or item.start - run.end > (run.end - run.start) / 10:
            run = latest[item.track.conversation] = Group(item.start, item.end, [], item.start)
            runs.append(run)
        run.items.append(item)
        run.end = max(run.end, item.end)
    return runs


def _lay_out(runs: list[Group], align: bool | None) -> Layout:
    is_aligned = _are_too_narrow(runs) if align is None else align
    agents = list(dict.fromkeys(item.track.agent for run in runs for item in run.items))
    shown = _longest_first(runs) if is_aligned else runs
    groups: defaultdict[str, list[Group]] = defaultdict(list)
    for run in shown:
        for row in _rows_by_kind(run.items):
            groups[row[0].track.agent].append(Group(row[0].start, row[-1].end, row, run.start))
    lanes = {
        agent: [[group] for group in lane] if is_aligned else _rows_by_kind(lane)
        for agent in (agents if len(agents) <= _MAX_UNSORTED_LANES else sorted(agents))
        if (lane := groups.get(agent))
    }
    return Layout(lanes, is_aligned, len(shown), len(runs) - len(shown))


def _longest_first(runs: list[Group]) -> list[Group]:
    """As many as have room. Those that went wrong are the last to be left out."""
    kept, rows = [], 0
    for run in sorted(runs, key=lambda run: (not _went_wrong(run), run.start - run.end)):
        if rows >= _MAX_ALIGNED_ROWS:
            break
        kept.append(run)
        rows += len(_rows_by_kind(run.items))
    return sorted(kept, key=lambda run: run.start - run.end)


def _went_wrong(run: Group) -> bool:
    tracks = [item.track for item in run.items]
    has_failed = any(stay.state == "failed" for track in tracks for stay in track.stays)
    return has_failed or any(track.errors or track.open_episode for track in tracks)


def _are_too_narrow(runs: list[Group]) -> bool:
    lengths = [run.end - run.start for run in runs if run.start < run.end]
    if not lengths:
        return False
    width = max(run.end for run in runs) - min(run.start for run in runs)
    return median(lengths) < _MIN_RUN_WIDTH * width and max(lengths) < width / 2


def _rows_by_kind(spans: Iterable[Span]) -> list[list[Span]]:
    """Rows of one agent and kind each: its states first, then its model and its tool calls."""
    kinds = defaultdict(list)
    for span in spans:
        item = span if isinstance(span, Item) else span.items[0]
        kinds[item.track.agent, item.kind].append(span)
    return [row for key in sorted(kinds) for row in _pack(kinds[key])]


def _pack(spans: list[Span]) -> list[list[Span]]:
    """Put each span in the uppermost row that is free for all its time."""
    rows: list[list[Span]] = []
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for span in sorted(spans, key=lambda span: span.start):
        while busy and busy[0][0] < span.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        row = heapq.heappop(free) if free else len(rows)
        if row == len(rows):
            rows.append([])
        rows[row].append(span)
        heapq.heappush(busy, (span.end, row))
    return rows
