"""`timeline`: agents' states and errors over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from ..extras import require
from ..reading.options import ReadOptions
from ..reading.sources import Source
from .activity import read_activities

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def timeline(source: Source, **options: Unpack[ReadOptions]) -> Figure:
    """A figure with a lane for each agent, its states as bars and its errors as crosses.

    The bars are the rows of `state_durations`. Conversations that overlap get a row each within
    the lane. The figure is not pyplot's, so it needs no display and no closing. Takes `read`'s
    options.
    """
    require("matplotlib")
    from .drawing import draw

    return draw(*read_activities(source, options))
