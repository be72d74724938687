"""`transcript`: records to read, as HTML in a notebook and as text anywhere else."""

from __future__ import annotations

import os
import pickle
import re
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import Element

from ..atomic import atomic_write
from ..format.errors import counted
from ..format.records import Event
from ..format.times import zone_of
from ..format.values import to_json
from ..format.visible import visible_line
from ..reading.reader import read
from ..reading.scanning import Records
from .conversations import conversations
from .entries import UNKNOWN_ORDER, entries, is_unordered
from .html import NO_MATH, element, to_html
from .page import RecordsHtml, summary_html
from .text import Limits, TextRenderer, more

_RECORDS_AT_ONCE = 256
_MAX_BYTES_IN_MEMORY = 1 << 20
_PAGE_START = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
{title}
<body style="max-width: 58rem; margin: 1.5rem auto; padding: 0 1rem">
"""


def transcript(
    source: Records,
    *,
    max_records: int | None = Limits.max_records,
    max_lines: int | None = Limits.max_lines,
    max_chars: int | None = Limits.max_chars,
    **options: Any,
) -> Transcript:
    """The records of *source* as a conversation, to show in a notebook, to print or to save.

    Args:
        max_records: Show this many, and a count of the rest. `None` lifts a limit.
        max_lines, max_chars: Likewise for each message, field and trace.
        options: As for `read`.
    """
    limits = Limits(max_records, max_lines, max_chars)
    return Transcript(read(source, **options), zone_of(options.get("tz")), limits)


def write_page(events: Iterable[Event], file: IO[bytes], zone: tzinfo | None) -> None:
    """Write the page that `Transcript.save` does, with its times in *zone*."""
    Transcript(events, zone, Limits()).write(file)


class Transcript:
    """What `transcript` returns. Its length is the number of records, shown or not."""

    def __init__(self, events: Iterable[Event], zone: tzinfo | None, limits: Limits) -> None:
        self._zone = zone
        self._limits = limits
        self._shown: list[Event] = []
        self._agents: set[str] = set()
        self._is_unordered = False
        self._all = _Spool(self._noting(events))

    def _noting(self, events: Iterable[Event]) -> Iterator[Event]:
        previous = None
        for event in events:
            if len(self._shown) != self._limits.max_records:
                self._shown.append(event)
            self._agents.add(event["agent"])
            self._is_unordered = self._is_unordered or is_unordered(previous, event)
            previous = event
            yield event

    def __len__(self) -> int:
        return sum(self._all.counts.values())

    def __repr__(self) -> str:
        render = TextRenderer(self._limits, self._limits).render
        lines = [render(entry) for entry in entries(self._shown, self._zone)]
        if rest := len(self) - len(self._shown):
            lines.append(more(rest, "record") + "\n")
        if self._is_unordered:
            lines.append(UNKNOWN_ORDER)
        return "".join(lines).removesuffix("\n") or "No records."

    def _repr_html_(self) -> str:
        html, root = RecordsHtml(self._limits, keeps_all=False), self._root()
        for name, events in _by_conversation(self._shown).items():
            root.append(section := self._section(name, is_open=True))
            section.append(html.build(entries(events, self._zone)))
        if rest := len(self) - len(self._shown):
            root.append(element("div", "ar-more", more(rest, "record")))
        return _style() + to_html(root)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page. What the limits cut is folded there, not lost.

        Like the records, the file is for its owner only.
        """
        is_device = os.path.exists(path) and not os.path.isfile(path)
        with open(path, "wb") if is_device else atomic_write(path) as file:
            self.write(file)

    def write(self, file: IO[bytes]) -> None:
        """Write the page of `save` to a binary file."""
        file.writelines(map(str.encode, self._page()))

    def _page(self) -> Iterator[str]:
        html, size = RecordsHtml(self._limits, keeps_all=True), self._limits.max_records
        yield _PAGE_START.format(title=to_html(element("title", "", self._title()))) + _style()
        yield _opening(self._root())
        for name, count in self._all.counts.items():
            section = self._section(name, is_open=len(self) == len(self._shown))
            remaining = entries(self._all.events(name), self._zone)
            yield _opening(section) + to_html(html.build(islice(remaining, size)))
            if block := list(islice(remaining, size)):
                note = element("summary", "", more(count - (size or 0), "record"))
                yield _opening(element("details", "ar-more", note))
                while block:
                    yield to_html(html.build(block))
                    block = list(islice(remaining, size))
                yield "</details>"
            yield f"</{section.tag}>\n"
        yield "</div>\n</body>\n</html>\n"

    def _root(self) -> Element:
        note = element("div", "ar-note", UNKNOWN_ORDER) if self._is_unordered else None
        title = element("div", "ar-title", self._title())
        return element("div", f"ar-transcript {NO_MATH}", title, note)

    def _title(self) -> str:
        if not len(self):
            return "No records."
        size = f"{counted(len(self), 'record')}, {counted(len(self._agents), 'agent')}"
        named = [name for name in self._all.counts if name is not None]
        if len(named) == len(self._all.counts) == 1:
            return f"Conversation {visible_line(named[0])}: {size}"
        return f"{size}, {counted(len(named), 'conversation')}" if named else size

    def _section(self, name: str | None, *, is_open: bool) -> Element:
        """One of several conversations can be folded under its summary."""
        if len(self._all.counts) == 1:
            return element("div")
        rows = conversations(self._all.events(name), tz=self._zone)
        summary = summary_html(rows[0] if rows else None)
        section = element("details", "ar-conversation", summary)
        if is_open:
            section.set("open", "")
        return section


class _Spool:
    """Events by conversation, in a temporary file once they are many."""

    def __init__(self, events: Iterator[Event]) -> None:
        self.counts: defaultdict[str | None, int] = defaultdict(int)
        self._offsets: defaultdict[str | None, list[int]] = defaultdict(list)
        self._lock = threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        while block := list(islice(events, _RECORDS_AT_ONCE)):
            for name, group in _by_conversation(block).items():
                self.counts[name] += len(group)
                self._offsets[name].append(self._file.tell())
                self._file.write(_pickled(group))

    def events(self, conversation: str | None) -> Iterator[Event]:
        for offset in self._offsets[conversation]:
            with self._lock:
                self._file.seek(offset)
                group = pickle.load(self._file)
            yield from group


def _pickled(events: list[Event]) -> bytes:
    try:
        return pickle.dumps(events)
    except Exception:
        # Events that were never in a file can hold anything.
        return pickle.dumps(
            [to_json(event) | {"timestamp": event["timestamp"]} for event in events]
        )


def _by_conversation(events: list[Event]) -> dict[str | None, list[Event]]:
    groups = defaultdict(list)
    for event in events:
        groups[event["conversation"]].append(event)
    return groups


def _opening(parent: Element) -> str:
    """*parent* without its end tag, so that more can be written into it."""
    return to_html(parent).removesuffix(f"</{parent.tag}>")


@cache
def _style() -> str:
    css = files(__package__).joinpath("transcript.css").read_text(encoding="utf-8")
    return "<style>" + re.sub(r"(?s)/\*.*?\*/", "", css) + "</style>"
