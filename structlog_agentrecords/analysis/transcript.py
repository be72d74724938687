"""`transcript`: records to read, as HTML in a notebook and as text anywhere else."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import tzinfo
from typing import IO, Unpack

from ..atomic import atomic_write
from ..format.records import Event
from ..format.times import shown_in, zone_of
from ..reading.options import ReadOptions
from ..reading.reader import read
from ..reading.sources import Source
from .cutting import Limits, more
from .page import TranscriptHtml
from .record_views import view_of
from .text import view_text


def transcript(
    source: Source,
    *,
    max_records: int | None = 500,
    max_lines: int | None = 40,
    max_chars: int | None = 4000,
    **options: Unpack[ReadOptions],
) -> Transcript:
    """The records of *source* in order, to show in a notebook, to print or to save.

    Args:
        max_records: Show this many, and a count of the rest. `None` lifts a limit.
        max_lines, max_chars: Likewise for each message, field and trace.
        options: As for `read`.
    """
    limits = Limits(max_records, max_lines, max_chars)
    events, zone = list(read(source, **options)), zone_of(options.get("tz"))
    for event in events:
        event["timestamp"] = shown_in(event["timestamp"], zone)
    return Transcript(events, limits)


class Transcript:
    """What `transcript` returns. Its length is the number of records, shown or not."""

    def __init__(self, events: list[Event], limits: Limits) -> None:
        self._events = events
        self._limits = limits

    def __len__(self) -> int:
        return len(self._events)

    def __repr__(self) -> str:
        shown = self._events[: self._limits.max_records]
        records = [_short_text(event, self._limits) for event in shown]
        if rest := len(self) - len(shown):
            records.append(more(rest, "record"))
        return "\n".join(records) or "No records."

    def _repr_html_(self) -> str:
        return "".join(TranscriptHtml(self._events, self._limits, keeps_all=False).fragment())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page. What the limits cut is folded there, not lost."""
        page = TranscriptHtml(self._events, self._limits, keeps_all=True).page()
        with atomic_write(path) as file:
            file.writelines(map(str.encode, page))


def write_page(events: Iterable[Event], file: IO[bytes], zone: tzinfo | None) -> None:
    """Write the page that `Transcript.save` does, with its times in *zone*."""
    shown = [event | {"timestamp": shown_in(event["timestamp"], zone)} for event in events]
    page = TranscriptHtml(shown, Limits(500, 40, 4000), keeps_all=True).page()
    file.writelines(map(str.encode, page))


def _short_text(event: Event, limits: Limits) -> str:
    view = view_of(event)
    fields = [(key, str(limits.cut(value))) for key, value in view.fields[: limits.max_lines]]
    short = view._replace(
        message=str(limits.cut(view.message)),
        speeches=[(role, str(limits.cut(speech))) for role, speech in view.speeches],
        fields=fields,
        trace=view.trace and str(limits.cut_trace(view.trace)),
    )
    return view_text(short, more_fields=len(view.fields) - len(fields))
