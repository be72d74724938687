"""Where on a timeline each conversation goes. A row is 1 high, and y grows downwards."""

from __future__ import annotations

import heapq
from collections import defaultdict
from typing import NamedTuple

from .activity import Activity

# A lane with more rows than this gets thinner rows instead of more height.
_MAX_FULL_ROWS = 12
_MARGIN = 0.15


class Placed(NamedTuple):
    activity: Activity
    start: int
    end: int
    top: float
    height: float


class Lane(NamedTuple):
    agent: str
    top: float
    bottom: float
    placed: list[Placed]


def lay_out(activities: list[Activity]) -> list[Lane]:
    by_agent = defaultdict(list)
    for activity in activities:
        by_agent[activity.agent].append(activity)
    lanes, top = [], 0.0
    for agent in sorted(by_agent):
        rows = _pack(by_agent[agent])
        count = 1 + max((row for *_, row in rows), default=0)
        height = min(1, _MAX_FULL_ROWS / count)
        placed = [
            Placed(activity, start, end, top + _MARGIN + row * height, height)
            for activity, start, end, row in rows
        ]
        lanes.append(Lane(agent, top, top + count * height + 2 * _MARGIN, placed))
        top = lanes[-1].bottom
    return lanes


def _pack(activities: list[Activity]) -> list[tuple[Activity, int, int, int]]:
    """Each activity's start, end and row: the uppermost that is free for all that time."""
    extents = [
        (activity, min(times), max(times))
        for activity in activities
        if (times := [*activity.errors, *(t for s in activity.spans for t in (s.start, s.end))])
    ]
    packed = []
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for activity, start, end in sorted(extents, key=lambda extent: extent[1]):
        while busy and busy[0][0] < start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        row = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (end, row))
        packed.append((activity, start, end, row))
    return packed
