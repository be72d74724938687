"""Drawing a timeline. Importing this module needs matplotlib. The y axis is in inches."""

from __future__ import annotations

import io
from collections import Counter, defaultdict
from colorsys import hsv_to_rgb
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..format.times import line_time, shown_in
from ..format.visible import visible_line
from .timeline import MODEL_CALL, TOOL_CALL, Group, Item, Layout

_WIDTH, _FRAME_HEIGHT, _MAX_HEIGHT = 10, 1.1, 40
_ROW, _THINNEST_ROW, _HEIGHT_OF_ROWS, _LANE_MARGIN, _LABEL_HEIGHT = 0.34, 0.01, 12, 0.06, 0.17
_CHARS_ACROSS, _MAX_LABEL_CHARS, _MAX_LABELS = 135, 28, 200
_MAX_FINISHED_MARKS = 100
_SECOND, _DAY = 1_000_000, 86_400_000_000
_UNITS = {"h": 3600 * _SECOND, "min": 60 * _SECOND, "s": _SECOND, "ms": 1000}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# There is no background, and this grey is legible on a light notebook and on a dark one.
_INK, _RED, _OTHER_STATES = "#828282", "#e5322d", "#b0b0b0"
_FIXED_COLORS = {
    "running": "#3b82c4",
    "waiting": "#eab040",
    MODEL_CALL: "#9467bd",
    TOOL_CALL: "#2fa37c",
}
_COLORS = ("#8fd0ea", "#a9c653", "#f0a3c0", "#9c6b4a", "#1b6b6b", "#c2459e", "#c9bdf5", "#6b7a1e")
_MAX_COLORED_STATES = 24
# In the order of drawing, so that nothing covers a failure.
_MARKS: dict[str, dict[str, Any]] = {
    "finished": {"marker": "o", "color": _INK},
    "cancelled": {"marker": "D", "color": _INK},
    "paused": {"marker": "o", "color": _INK, "markerfacecolor": "none"},
    "error": {"marker": "x", "color": _RED},
    "unfinished": {"marker": ">", "color": "#f07f13"},
    "failed": {"marker": "s", "color": _RED},
}
# Names are text, even with dollar signs in them.
_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False, "color": _INK}


class TimelineFigure(Figure):
    """A notebook shows a plain `Figure` only after pyplot has been used in it."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def draw(layout: Layout, zone: tzinfo) -> Figure:
    figure = TimelineFigure((_WIDTH, _FRAME_HEIGHT), layout="constrained", facecolor="none")
    if layout.lanes:
        _Drawing(figure, layout, zone).draw()
    else:
        figure.text(0.5, 0.5, "No states, calls or errors.", ha="center", va="center", **_TEXT)
    return figure


class _Drawing:
    def __init__(self, figure: Figure, layout: Layout, zone: tzinfo) -> None:
        self._figure, self._layout, self._zone = figure, layout, zone
        self._axes = figure.add_subplot(facecolor="none", autoscale_on=False)
        rows = [row for lane in layout.lanes.values() for row in lane]
        self._groups = [group for row in rows for group in row]
        self._colors = _colors([item for group in self._groups for item in group.items])
        self._marks: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        self._instants: list[tuple[float, float, str]] = []
        self._row = max(min(_ROW, _HEIGHT_OF_ROWS / len(rows)), _THINNEST_ROW)
        self._has_labels = self._row > 0.8 * _ROW
        self._labels_left = _MAX_LABELS
        longest = max(group.end - group.run_start for group in self._groups)
        self._unit = next((name for name, size in _UNITS.items() if longest > 3 * size), "ms")
        self._zero = 0.0 if layout.is_aligned else _day_number(_EPOCH)

    def draw(self) -> None:
        self._draw_time_axis()
        self._draw_lanes()
        entries: list[tuple[Artist, str]] = [
            (Patch(color=color), "other states" if color == _OTHER_STATES else _label(state))
            for color, state in {color: state for state, color in self._colors.items()}.items()
        ]
        self._draw_legend(entries + self._draw_marks())

    def _x(self, time: int, group: Group) -> float:
        if self._layout.is_aligned:
            return (time - group.run_start) / _UNITS[self._unit]
        return self._zero + time / _DAY

    def _draw_time_axis(self) -> None:
        axes, layout = self._axes, self._layout
        start = min(self._x(group.start, group) for group in self._groups)
        end = max(self._x(group.end, group) for group in self._groups)
        if layout.is_aligned:
            axes.set_xlim(-(end or 1) / 100, (end or 1) * 1.02)
            label = f"Time since each run began ({self._unit}), longest first"
            if layout.runs_left_out:
                label += f": {layout.runs:,} of {layout.runs + layout.runs_left_out:,} runs"
        else:
            self._draw_clock(start, end)
            label = f"Time ({self._zone})"
        axes.set_xlabel(label, **_TEXT)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.spines["bottom"].set_color(_INK)
        axes.tick_params(colors=_INK, left=False)
        axes.grid(axis="x", color=_INK, alpha=0.2)
        axes.set_axisbelow(True)

    def _draw_clock(self, start: float, end: float) -> None:
        margin = (end - start) / 50 or 3 / 86_400
        # matplotlib refuses ticks outside the years 1 to 9999.
        first, last = (_day_number(datetime(year, 7, 1)) for year in (1, 9999))
        self._axes.set_xlim(
            min(max(start - margin, first), last - 1), max(min(end + margin, last), first + 1)
        )
        ticks = 10 if end - start > 4 / 86_400 else 7  # Fractions of a second make long labels.
        locator = dates.AutoDateLocator(self._zone, 3, ticks)  # type: ignore[no-untyped-call]
        locator.intervald |= dict.fromkeys((dates.MINUTELY, dates.SECONDLY), (1, 2, 5, 10, 15, 30))
        formatter = dates.ConciseDateFormatter(locator, self._zone)  # type: ignore[no-untyped-call]
        formatter.formats[5] = formatter.zero_formats[5] = "%H:%M:%S.%f"
        formatter.offset_formats = ["", "%Y", "%Y-%m", *["%Y-%m-%d"] * 3]
        self._axes.xaxis.set_major_locator(locator)
        self._axes.xaxis.set_major_formatter(formatter)

    def _draw_lanes(self) -> None:
        lanes = self._layout.lanes
        heights = [max(len(rows) * self._row, _LABEL_HEIGHT) for rows in lanes.values()]
        total = sum(heights) + 2 * _LANE_MARGIN * len(lanes)
        self._figure.set_figheight(_FRAME_HEIGHT + min(total, _MAX_HEIGHT))
        self._axes.set_ylim(total, 0)
        self._axes.tick_params(labeltop=total > _HEIGHT_OF_ROWS / 2)
        names: dict[float, str] = {}
        top, free = 0.0, 0.0
        for number, (agent, rows) in enumerate(lanes.items()):
            bottom = top + heights[number] + 2 * _LANE_MARGIN
            middle = (top + bottom) / 2
            if number % 2 == 0:
                self._axes.axhspan(top, bottom, color=_INK, alpha=0.09, linewidth=0, zorder=0)
            if middle >= free:
                names[middle] = _label(agent)
                free = middle + _LABEL_HEIGHT * max(total / _MAX_HEIGHT, 1)
            for place, row in enumerate(rows):
                self._draw_row(row, middle + (place - len(rows) / 2) * self._row)
            top = bottom
        self._axes.set_yticks(list(names), list(names.values()), **_TEXT)

    def _draw_row(self, row: list[Group], top: float) -> None:
        """A bar has no outline, so that its share of the pixels is its share of the time."""
        height = self._row * (0.45 if self._has_labels else 0.8 if self._row > 0.04 else 1)
        top += 0.9 * self._row - height
        above, middle, bars, colors = top - height / 6, top + height / 2, [], []
        for group in row:
            for item in group.items:
                track = item.track
                for stay in track.stays:
                    start, end = self._x(stay.start, group), self._x(stay.end, group)
                    if stay.is_ending:
                        name = stay.state if stay.state in _MARKS else "paused"
                        self._marks[name].append((start, middle))
                    elif start == end:
                        self._instants.append((start, top, self._colors[stay.state]))
                    else:
                        bars.append((start, end - start))
                        colors.append(self._colors[stay.state])
                if track.open_episode is not None and not track.stays[-1].is_ending:
                    self._marks["unfinished"].append((self._x(item.end, group), middle))
                self._marks["error"] += [(self._x(time, group), above) for time in track.errors]
        self._axes.broken_barh(bars, (top, height), facecolors=colors, linewidth=0, snap=False)
        if self._has_labels:
            self._name_bars(row, top)

    def _name_bars(self, row: list[Group], top: float) -> None:
        """Above each, as far as there is room before the next in its row."""
        left, right = self._axes.get_xlim()
        char_width, labels = (right - left) / _CHARS_ACROSS, []
        for group in row:
            if group.items[0].kind:
                labels += [(self._x(i.start, group), _label(i.name or "")) for i in group.items]
                continue
            x, name = self._x(group.start, group), _label(group.items[0].track.conversation or "")
            if self._layout.is_aligned:
                began = shown_in(_EPOCH + timedelta(microseconds=group.run_start), self._zone)
                name = f"{name}  {began and line_time(began)}".strip()
            labels.append((x, name))
        x, name = labels.pop()
        labels.append((min(x, right - (len(name) + 1) * char_width), name))
        for (x, name), (end, _) in zip(labels, [*labels[1:], (right, "")], strict=True):
            room = int((end - x) / char_width)
            if name and room >= min(len(name), 6) and self._labels_left:
                self._labels_left -= 1
                text = _label(name, room)
                self._axes.text(x, top - 0.01, text, size=8, va="bottom", clip_on=True, **_TEXT)

    def _draw_marks(self) -> list[tuple[Artist, str]]:
        size = min(max(72 * self._row, 3.5), 6.5)
        if self._instants:
            # A state that took no time is a line behind the bars, and longer than they are high.
            xs, tops, colors = zip(*self._instants, strict=True)
            bottoms = [top + 0.7 * self._row for top in tops]
            self._axes.vlines(xs, tops, bottoms, colors, zorder=0.9)
        if len(self._marks["finished"]) > _MAX_FINISHED_MARKS:
            del self._marks["finished"]  # So many dots would hide the bars.
        style: dict[str, Any] = {"linestyle": "none", "markersize": size, "mew": size / 4.5}
        return [
            (self._axes.plot(*zip(*points, strict=True), label=name, **style, **mark)[0], name)
            for name, mark in _MARKS.items()
            if (points := self._marks.get(name))
        ]

    def _draw_legend(self, entries: list[tuple[Artist, str]]) -> None:
        widths = [len(name) + 8 for _, name in entries]
        columns = len(entries) if sum(widths) <= _CHARS_ACROSS else _CHARS_ACROSS // max(widths)
        # The names are set afterwards, since a legend can drop those that start with an underscore.
        legend = self._figure.legend(
            [artist for artist, _ in entries],
            ["state"] * len(entries),
            loc="outside upper center",
            ncols=columns,
            frameon=False,
            handlelength=1,
            handletextpad=0.5,
            columnspacing=1.4,
        )
        for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=name, **_TEXT)
        more_rows = (len(entries) - 1) // columns
        self._figure.set_figheight(self._figure.get_figheight() + more_rows * 1.3 * _LABEL_HEIGHT)


def _colors(items: list[Item]) -> dict[str, str]:
    """Each state's colour. The commonest get those that differ most, and none is red."""
    stays = (stay for item in items for stay in item.track.stays if not stay.is_ending)
    states = [state for state, _ in Counter(stay.state for stay in stays).most_common()]
    fixed = {state: color for state, color in _FIXED_COLORS.items() if state in states}
    spare = [color for state, color in _FIXED_COLORS.items() if state not in fixed]
    mixed = [
        to_hex(hsv_to_rgb(0.1 + 0.8 * (0.382 * n % 1), *[(0.9, 0.6), (0.35, 0.85)][n % 2]))
        for n in range(_MAX_COLORED_STATES - len(_FIXED_COLORS) - len(_COLORS))
    ]
    free = iter([*reversed(spare), *_COLORS, *mixed])
    return fixed | {state: next(free, _OTHER_STATES) for state in states if state not in fixed}


def _label(name: str, max_chars: int = _MAX_LABEL_CHARS) -> str:
    """A long name loses its middle, since numbered names differ at the end."""
    name, half = visible_line(name), max_chars // 2
    return name if len(name) <= max_chars else f"{name[:half]}…{name[len(name) - half :]}"


def _day_number(moment: datetime) -> float:
    return float(dates.date2num(moment))  # type: ignore[no-untyped-call]
