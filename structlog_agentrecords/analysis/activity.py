"""What each agent did in each conversation: the states that it was in, and its errors."""

from __future__ import annotations

from collections import defaultdict
from datetime import UTC, tzinfo
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ..format.times import microseconds
from ..reading.options import Options, ReadOptions
from ..reading.reader import read
from ..reading.sources import Source
from .record_views import is_turn, severity_of

ENDINGS = ("finished", "failed", "cancelled")


class Span(NamedTuple):
    """Times here are microseconds since 1970."""

    state: str
    start: int
    end: int


class Activity(NamedTuple):
    agent: str
    conversation: str | None
    spans: list[Span]
    errors: list[int]


class _Sighting(NamedTuple):
    time: int
    state: str
    is_history: bool


class _Seen:
    def __init__(self) -> None:
        self.in_records: list[_Sighting] = []
        self.in_turns: list[_Sighting] = []
        self.errors: list[int] = []


def read_activities(source: Source, options: ReadOptions) -> tuple[list[Activity], tzinfo]:
    """One activity for each agent and conversation, and the zone to show their times in."""
    checked = Options(**options)
    # A state ends at a record of another, so states are chosen only once they are measured.
    wanted = checked.filters.wanted.get("episode_state")
    seen: defaultdict[tuple[str, str | None], _Seen] = defaultdict(_Seen)
    for event in read(source, **(options | {"episode_state": None})):
        if event["timestamp"] is None:
            continue
        time, state = microseconds(event["timestamp"]), event["episode_state"]
        here = seen[event["agent"], event["conversation"]]
        if state is not None:
            sightings = here.in_turns if is_turn(event) else here.in_records
            sightings.append(_Sighting(time, state, event.get("history") is True))
        if severity_of(event.get("level")) == "error" and (wanted is None or state in wanted):
            here.errors.append(time)
    activities = []
    for (agent, conversation), here in seen.items():
        # A turn's time is rounded down, which could put it before the start of its own state.
        spans = _spans(here.in_records or here.in_turns)
        chosen = [span for span in spans if wanted is None or span.state in wanted]
        activities.append(Activity(agent, conversation, chosen, here.errors))
    return activities, checked.zone or UTC


def _spans(sightings: list[_Sighting]) -> list[Span]:
    spans: list[Span] = []
    time_of = attrgetter("time")
    for time, together in groupby(sorted(sightings, key=time_of), time_of):
        for state in _in_order(list(together), spans[-1].state if spans else None):
            if spans and spans[-1].state not in ENDINGS:
                spans[-1] = Span(spans[-1].state, spans[-1].start, time)
            if not spans or state != spans[-1].state:
                spans.append(Span(state, time, time))
    return spans


def _in_order(together: list[_Sighting], before: str | None) -> list[str]:
    """The states of records that have the same time, which two files cannot put in order.

    The history announces changes, so it decides. The log adds only states that are new.
    """
    history = [one.state for one in together if one.is_history]
    log = [one.state for one in together if not one.is_history]
    if not history or not log:
        return history or log
    known = {before, *history}
    new = [state for state in log if state not in known]
    if log[-1] in known or history[-1] in ENDINGS:
        return [*history[:-1], *new, history[-1]]
    return [*history, *new]
