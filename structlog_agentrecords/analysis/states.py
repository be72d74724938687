"""`state_durations`: how long each state lasted. Times here are microseconds since 1970."""

from __future__ import annotations

import heapq
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass, field
from datetime import UTC
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from ..extras import require
from ..format.episodes import episode_mark
from ..format.errors import RecordWarning
from ..format.records import Event
from ..format.times import microseconds, zone_of
from ..format.turns import is_turn
from ..format.values import escape_surrogates
from ..reading.options import ReadOptions
from ..reading.reader import read
from ..reading.scanning import Records
from .entries import episode_id, severity

if TYPE_CHECKING:
    import pandas

_ENDINGS = ("finished", "failed", "cancelled")
_SORT_BUFFER_RECORDS = 1000


def state_durations(source: Records, **options: Any) -> pandas.DataFrame:
    """A row for each stay in a state: `agent`, `conversation`, `state`, `start`, `duration`.

    A state lasts until its episode's first record in another state, or else until its own last
    record. An ending takes no time, and the time between episodes belongs to no state. Records
    with no state or no time are passed over. Takes `read`'s options.
    """
    require("pandas")
    import pandas

    rows = [(track, stay) for track in read_tracks(source, options) for stay in track.stays]
    rows.sort(key=lambda row: row[1].start)

    def texts(values: list[str | None]) -> pandas.Series[str]:
        return pandas.Series([value and escape_surrogates(value) for value in values], dtype="str")

    zone = zone_of(options.get("tz")) or UTC
    starts = pandas.Series([stay.start for _, stay in rows], dtype="int64")
    ends = pandas.Series([stay.end for _, stay in rows], dtype="int64")
    return pandas.DataFrame(
        {
            "agent": texts([track.agent for track, _ in rows]),
            "conversation": texts([track.conversation for track, _ in rows]),
            "state": texts([stay.state for _, stay in rows]),
            "start": starts.astype("datetime64[us]").dt.tz_localize("UTC").dt.tz_convert(zone),
            "duration": (ends - starts).astype("timedelta64[us]"),
        }
    )


@dataclass(slots=True)
class Stay:
    state: str
    start: int
    end: int
    is_ending: bool


@dataclass(slots=True, eq=False)
class Track:
    """One episode, or a stretch of an agent's work that no line announced."""

    agent: str
    conversation: str | None
    open_episode: str | None = None
    """The episode's name, until it ends."""
    stays: list[Stay] = field(default_factory=list)
    errors: list[int] = field(default_factory=list)

    def enter(self, state: str, time: int, is_ending: bool) -> None:
        last = self.stays[-1] if self.stays else None
        if last and not last.is_ending:
            last.end = max(last.end, time)
        if not last or (last.state, last.is_ending) != (state, is_ending):
            self.stays.append(Stay(state, time, time, is_ending))


def read_tracks(
    source: Records, options: dict[str, Any], on_event: Callable[[Event], None] | None = None
) -> list[Track]:
    """Measure *source* in one pass. *on_event* sees the wanted agents' events that have a time."""
    # Other states and other agents can end a stay, so these two filters apply afterwards.
    checked = ReadOptions(**options)
    agents, states = checked.agent, checked.episode_state
    events = read(source, **(options | {"agent": None, "episode_state": None}))
    # A list or a frame is in memory anyway, and can be in any order.
    buffer_size = max(len(source) if isinstance(source, Sized) else 0, _SORT_BUFFER_RECORDS)
    trackers: defaultdict[tuple[str | None, bool], _Tracker] = defaultdict(_Tracker)
    for time, together in groupby(_by_time(events, buffer_size), itemgetter(0)):
        groups = defaultdict(list)
        for _, _, event in together:
            groups[event["conversation"], is_turn(event)].append(event)
            if on_event and (agents is None or event["agent"] in agents):
                on_event(event)
        for key, group in groups.items():
            trackers[key].add(time, group, states)
    tracks = _without_needless_turns(trackers)
    for track in tracks:
        chosen = [stay for stay in track.stays if states is None or stay.state in states]
        if chosen[-1:] != track.stays[-1:]:
            track.open_episode = None  # Its last stay is left out, so nothing marks its end.
        track.stays = chosen
    return [track for track in tracks if agents is None or track.agent in agents]


def _by_time(events: Iterable[Event], buffer_size: int) -> Iterator[tuple[int, int, Event]]:
    """Threads can write a file slightly out of order, which a small buffer puts right."""
    buffer: list[tuple[int, int, Event]] = []
    for number, event in enumerate(events):
        if event["timestamp"] is not None:
            heapq.heappush(buffer, (microseconds(event["timestamp"]), number, event))
            if len(buffer) > buffer_size:
                yield heapq.heappop(buffer)
    yield from sorted(buffer)


def _without_needless_turns(trackers: dict[tuple[str | None, bool], _Tracker]) -> list[Track]:
    """A turn's time may be rounded down, so turns count only where nothing else has a state."""
    tracks: dict[bool, list[Track]] = {True: [], False: []}
    for (_, are_turns), tracker in trackers.items():
        tracks[are_turns] += tracker.tracks
    measured = {(track.agent, track.conversation) for track in tracks[False] if track.stays}
    return tracks[False] + [t for t in tracks[True] if (t.agent, t.conversation) not in measured]


class _Tracker:
    """Sorts one conversation's records into tracks. Where files have no episode ids, the id is
    `None` throughout, and an agent's latest open episode gets its records.
    """

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._latest = -math.inf
        # By episode id, then by agent.
        self._episodes: dict[str | None, dict[str, list[Track]]] = {}
        self._unannounced: dict[str | None, dict[str, Track]] = {}
        # What the episodes' own lines have named so far.
        self._agents: set[str] = set()
        self._states: set[str] = set()

    def add(self, time: int, events: list[Event], states: frozenset[str | None] | None) -> None:
        """Take the records of one *time*. Errors are kept only in *states*, if those are given."""
        if time < self._latest:
            reason = "its records are out of order, so its durations may be wrong"
            place = f"conversation {events[0]['conversation']!r}"
            warnings.warn(RecordWarning(reason, place), stacklevel=4)
        self._latest = time
        groups: defaultdict[str | None, dict[str, list[Event]]] = defaultdict(dict)
        for event in events:
            groups[episode_id(event)].setdefault(event["agent"], []).append(event)
        for id_, by_agent in groups.items():
            episodes = self._episodes.setdefault(id_, {})
            had_episodes = any(episodes.values())
            for agent, group in by_agent.items():
                track = self._current(id_, agent)
                for event in _in_order(group, track.stays[-1].state if track else None):
                    track = self._enter(id_, event, time) or track
                for event in group:
                    is_wanted = states is None or event["episode_state"] in states
                    if is_wanted and severity(event.get("level")) == "error":
                        track = track or self._new_track(event)
                        track.errors.append(time)
            if any(agent in episodes for agent in by_agent):
                is_over = had_episodes and not any(episodes.values())
                self._end_guests(id_, keep=() if is_over else by_agent)

    def _current(self, id_: str | None, agent: str) -> Track | None:
        episodes = self._episodes[id_].get(agent)
        return episodes[-1] if episodes else self._unannounced.get(id_, {}).get(agent)

    def _enter(self, id_: str | None, event: Event, time: int) -> Track | None:
        agent, state, mark = event["agent"], event["episode_state"], episode_mark(event)
        if mark is None:
            track = self._track_of_plain_record(id_, event)
        else:
            self._agents.add(agent)
            self._states.add(state)
            episodes = self._episodes[id_].setdefault(agent, [])
            earlier = self._unannounced.get(id_, {}).pop(agent, None)
            named = [track for track in episodes if track.open_episode == mark.name]
            if mark.kind == "start" or not named:
                # A filter or a rotation can have cut the start off.
                named = [(mark.kind != "start" and earlier) or self._new_track(event)]
                episodes += named
            track = named[-1]
            track.open_episode = None if mark.kind == "end" else mark.name
            if mark.kind == "end":
                episodes.remove(track)
        if track:
            track.enter(state, time, state in _ENDINGS or (mark is not None and mark.kind == "end"))
        return track

    def _track_of_plain_record(self, id_: str | None, event: Event) -> Track | None:
        agent, state = event["agent"], event["episode_state"]
        if episodes := self._episodes[id_].get(agent):
            return episodes[-1]
        if agent in self._agents and state in self._states and self._episodes[id_]:
            return None  # Between its episodes, with its caller's state or a past one.
        unannounced = self._unannounced.setdefault(id_, {})
        last = unannounced[agent].stays[-1] if agent in unannounced else None
        if not last or (last.is_ending and last.state != state):
            unannounced[agent] = self._new_track(event)
        return unannounced[agent]

    def _end_guests(self, id_: str | None, keep: Iterable[str]) -> None:
        """An agent that only borrows its caller's state has stopped once the caller goes on."""
        unannounced = self._unannounced.get(id_, {})
        for agent in unannounced.keys() - keep:
            if unannounced[agent].stays[-1].state in self._states:
                del unannounced[agent]

    def _new_track(self, event: Event) -> Track:
        self.tracks.append(Track(event["agent"], event["conversation"]))
        return self.tracks[-1]


def _in_order(events: list[Event], before: str | None) -> list[Event]:
    """Those of *events* that give a state. They have one time, so two files cannot order them.

    The history announces changes, so it decides. The log adds only states that are new.
    """
    stated = [event for event in events if event["episode_state"] is not None]
    history = [event for event in stated if event.get("history") is True]
    log = [event for event in stated if event.get("history") is not True]
    if not history or not log:
        return stated
    known = {before, *(event["episode_state"] for event in history)}
    new = [event for event in log if event["episode_state"] not in known]
    if log[-1]["episode_state"] in known or history[-1]["episode_state"] in _ENDINGS:
        return [*history[:-1], *new, history[-1]]
    return [*history, *new]
