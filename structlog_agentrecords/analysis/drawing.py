"""Drawing a timeline. Importing this module needs matplotlib."""

from __future__ import annotations

import io
from collections import defaultdict
from datetime import datetime, tzinfo
from functools import cache
from typing import Any

from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from ..format.visible import visible_line
from .activity import ENDINGS, Activity
from .lanes import Lane, Placed, lay_out

_WIDTH, _ROW_HEIGHT, _FRAME_HEIGHT, _MAX_HEIGHT = 10, 0.36, 1.1, 40  # inches
_LABEL_HEIGHT = 0.17
_CHARS_ACROSS = 120
_MAX_LABEL_CHARS = 28
_MAX_CONVERSATION_LABELS = 100
_DAY = 86_400_000_000
_BAR_TOP, _BAR_MIDDLE, _BAR_BOTTOM = 0.42, 0.67, 0.92  # within a row, under its label

_RED, _GREY = "#d11f1f", "#999999"
_COLORS = ("#3b82c4", "#eab040", "#3aa583", "#b07cc6", "#8fd0ea", "#9c6b4a", "#a9c653", "#f0a3c0")
_MARKS: dict[str, dict[str, Any]] = {
    "finished": {"marker": "o", "color": "#444444"},
    "failed": {"marker": "s", "color": _RED},
    "cancelled": {"marker": "D", "color": _GREY},
    "error": {"marker": "X", "color": _RED, "markersize": 9},
}
# Names are text, even with dollar signs in them.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


class TimelineFigure(Figure):
    """A notebook shows a plain `Figure` only after pyplot has been used in it."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def draw(activities: list[Activity], zone: tzinfo) -> Figure:
    lanes = lay_out(activities)
    rows = lanes[-1].bottom if lanes else 1
    row_height = min(_ROW_HEIGHT, _MAX_HEIGHT / rows)
    figure = TimelineFigure((_WIDTH, _FRAME_HEIGHT + rows * row_height), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_ylim(rows, 0)
    _draw_lanes(axes, lanes, _LABEL_HEIGHT / row_height)
    placed = [one for lane in lanes for one in lane.placed]
    if not placed:
        note = "No states or errors." if lanes else "No records."
        axes.text(0.5, 0.5, note, ha="center", va="center", transform=axes.transAxes)
        axes.set_xticks([])
        return figure

    _draw_time_axis(axes, placed, zone)
    _draw_legend(figure, [*_draw_bars(axes, placed), *_draw_marks(axes, placed)])
    if row_height == _ROW_HEIGHT and len(placed) <= _MAX_CONVERSATION_LABELS:
        _name_conversations(axes, placed)
    return figure


def _draw_lanes(axes: Axes, lanes: list[Lane], label_rows: float) -> None:
    stripes = [_box(0, 1, lane.top, lane.bottom) for lane in lanes[::2]]
    axes.add_collection(
        PolyCollection(stripes, facecolor=_GREY, alpha=0.12, transform=axes.get_yaxis_transform()),
        autolim=False,
    )
    middles: list[float] = []
    names = []
    for lane in lanes:
        middle = (lane.top + lane.bottom) / 2
        if not middles or middle - middles[-1] >= label_rows:
            middles.append(middle)
            names.append(_label(lane.agent))
    axes.set_yticks(middles, names, **_LITERAL)
    axes.tick_params(axis="y", length=0)


def _draw_time_axis(axes: Axes, placed: list[Placed], zone: tzinfo) -> None:
    start, end = _x(min(one.start for one in placed)), _x(max(one.end for one in placed))
    margin = (end - start) / 50 or 3 / 86_400
    # matplotlib refuses ticks outside the years 1 to 9999.
    earliest, latest = (_day_number(datetime(year, 7, 1)) for year in (1, 9999))
    axes.set_xlim(
        min(max(start - margin, earliest), latest - 1), max(min(end + margin, latest), earliest + 1)
    )
    ticks = 9 if end - start > 4 / 86_400 else 6  # Fractions of a second make long labels.
    locator = dates.AutoDateLocator(zone, 3, ticks)  # type: ignore[no-untyped-call]
    formatter = dates.ConciseDateFormatter(locator, zone)  # type: ignore[no-untyped-call]
    formatter.formats[5] = formatter.zero_formats[5] = "%H:%M:%S.%f"
    formatter.offset_formats = ["", "%Y", "%Y-%m", *["%Y-%m-%d"] * 3]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(formatter)
    axes.set_xlabel(f"Time ({zone})", **_LITERAL)
    axes.grid(axis="x", color=_GREY, alpha=0.3)
    axes.set_axisbelow(True)


def _draw_bars(axes: Axes, placed: list[Placed]) -> list[tuple[Artist, str]]:
    boxes = defaultdict(list)
    for one in placed:
        top, bottom = (one.top + part * one.height for part in (_BAR_TOP, _BAR_BOTTOM))
        for span in one.activity.spans:
            if span.state not in ENDINGS:
                # A state that took no time is only an outline, taller so that no bar hides it.
                foot = bottom if span.start < span.end else one.top + 1.05 * one.height
                boxes[span.state].append(_box(_x(span.start), _x(span.end), top, foot))
    states = sorted(boxes, key=lambda state: (state != "running", -len(boxes[state]), state))
    groups = [
        (_label(state), color, boxes[state]) for state, color in zip(states, _COLORS, strict=False)
    ]
    if others := states[len(_COLORS) :]:
        groups.append(("other states", _GREY, [box for state in others for box in boxes[state]]))
    return [
        (axes.add_collection(PolyCollection(bars, color=color, linewidth=1, label=name)), name)
        for name, color, bars in groups
    ]


def _draw_marks(axes: Axes, placed: list[Placed]) -> list[tuple[Artist, str]]:
    points: dict[str, list[tuple[float, float]]] = {name: [] for name in _MARKS}
    for one in placed:
        y = one.top + _BAR_MIDDLE * one.height
        points["error"] += [(_x(time), y) for time in one.activity.errors]
        for span in one.activity.spans:
            if span.state in ENDINGS:
                points[span.state].append((_x(span.start), y))
    style: dict[str, Any] = {"linestyle": "none", "markeredgecolor": "white", "markersize": 7}
    return [
        (axes.plot(*zip(*marks, strict=True), label=name, **(style | _MARKS[name]))[0], name)
        for name, marks in points.items()
        if marks
    ]


def _draw_legend(figure: Figure, entries: list[tuple[Artist, str]]) -> None:
    widths = [len(name) + 10 for _, name in entries]
    columns = len(entries) if sum(widths) <= _CHARS_ACROSS else _CHARS_ACROSS // max(widths)
    # The names are set afterwards, since a legend can drop those that start with an underscore.
    legend = figure.legend(
        [artist for artist, _ in entries],
        ["state"] * len(entries),
        loc="outside upper center",
        ncols=columns,
        frameon=False,
    )
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, **_LITERAL)
    more_rows = (len(entries) - 1) // columns
    figure.set_figheight(figure.get_figheight() + more_rows * 1.3 * _LABEL_HEIGHT)


def _name_conversations(axes: Axes, placed: list[Placed]) -> None:
    """Above each, as far as there is room before the next in its row."""
    left, right = axes.get_xlim()
    next_starts: dict[float, float] = {}
    for one in reversed(placed):
        start = _x(one.start)
        room = (next_starts.get(one.top, right) - start) / (right - left) * _CHARS_ACROSS
        next_starts[one.top] = start
        name = one.activity.conversation
        if name is not None and one.height == 1 and room >= min(len(name), 6):
            label = _label(name, min(int(room), _MAX_LABEL_CHARS))
            y = one.top + _BAR_TOP
            axes.text(start, y, label, size=7, va="bottom", clip_on=True, **_LITERAL)


def _label(name: str, most_chars: int = _MAX_LABEL_CHARS) -> str:
    """A long name loses its middle, since numbered names differ at the end."""
    name, half = visible_line(name), most_chars // 2
    return name if len(name) <= most_chars else f"{name[:half]}…{name[len(name) - half :]}"


def _box(left: float, right: float, top: float, bottom: float) -> list[tuple[float, float]]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _day_number(moment: datetime) -> float:
    return float(dates.date2num(moment))  # type: ignore[no-untyped-call]


@cache
def _unix_epoch() -> float:
    return _day_number(datetime(1970, 1, 1))


def _x(time: int) -> float:
    return _unix_epoch() + time / _DAY
