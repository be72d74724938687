"""`state_durations`: how long each state lasted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from ..extras import require
from ..format.values import escape_surrogates
from ..reading.options import ReadOptions
from ..reading.sources import Source
from .activity import read_activities

if TYPE_CHECKING:
    import pandas


def state_durations(source: Source, **options: Unpack[ReadOptions]) -> pandas.DataFrame:
    """A row for each stay in a state: `agent`, `conversation`, `state`, `start`, `duration`.

    A state lasts until the first record of that agent and conversation in another state, or else
    until its own last record. `finished`, `failed` and `cancelled` take no time. Records with no
    state or no time are passed over. Takes `read`'s options.
    """
    require("pandas")
    import pandas

    activities, zone = read_activities(source, options)
    stays = [(activity, span) for activity in activities for span in activity.spans]
    stays.sort(key=lambda stay: stay[1].start)

    def texts(values: list[str | None]) -> pandas.Series[str]:
        spelt = [value and escape_surrogates(value) for value in values]
        return pandas.Series(spelt, dtype="str")

    starts = pandas.Series([span.start for _, span in stays], dtype="int64")
    ends = pandas.Series([span.end for _, span in stays], dtype="int64")
    return pandas.DataFrame(
        {
            "agent": texts([activity.agent for activity, _ in stays]),
            "conversation": texts([activity.conversation for activity, _ in stays]),
            "state": texts([span.state for _, span in stays]),
            "start": starts.astype("datetime64[us]").dt.tz_localize("UTC").dt.tz_convert(zone),
            "duration": (ends - starts).astype("timedelta64[us]"),
        }
    )
