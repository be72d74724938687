"""A transcript as HTML. Record text goes between tags only, never into an attribute."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from html import escape
from importlib.resources import files
from itertools import pairwise

from ..format.errors import counted
from ..format.records import Event
from ..format.visible import visible_line, visible_text
from .cutting import Cut, Limits, more
from .record_views import RecordView, json_line, severity_of, view_of

_HUES = (212, 145, 280, 28, 182, 325, 80, 248)
_MAX_SUMMARY_CHARS = 120
_PAGE_START = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<body style="max-width: 64rem; margin: 1.5rem auto; padding: 0 1rem">
"""


class TranscriptHtml:
    """With *keeps_all*, what is over the limits is folded; without, it is only counted."""

    def __init__(self, events: list[Event], limits: Limits, *, keeps_all: bool) -> None:
        self._events = events
        self._limits = limits
        self._keeps_all = keeps_all
        # By first appearance, since hashed names would share colours even in a small cast.
        agents = dict.fromkeys(event["agent"] for event in events)
        self._hues = {agent: _hue(index) for index, agent in enumerate(agents)}
        self._conversations = {event["conversation"] for event in events}

    def page(self) -> Iterator[str]:
        yield _PAGE_START.format(title=escape(self._title()))
        yield from self.fragment()
        yield "</body>\n</html>\n"

    def fragment(self) -> Iterator[str]:
        yield f"<style>{_style()}</style>\n"
        # Jupyter would otherwise set the text between two dollar signs as mathematics.
        yield '<div class="ar-transcript tex2jax_ignore mathjax_ignore">\n'
        yield _div("ar-title", escape(self._title()))
        shown = self._events[: self._limits.max_records]
        yield from map(self._record, shown)
        if rest := self._events[len(shown) :]:
            yield from self._rest(more(len(rest), "record"), map(self._record, rest))
        yield "</div>\n"

    def _title(self) -> str:
        if not self._events:
            return "No records."
        size = f"{counted(len(self._events), 'record')}, {counted(len(self._hues), 'agent')}"
        named = self._conversations - {None}
        if len(named) == len(self._conversations) == 1:
            return f"Conversation {visible_line(named.pop())}: {size}"
        return f"{size}, {counted(len(named), 'conversation')}" if named else size

    def _record(self, event: Event) -> str:
        view = view_of(event, _field_text)
        parts = [self._head(view), self._text(self._limits.cut(view.message))]
        if view.speeches:
            parts.append(self._pairs(view.speeches))
        if view.fields:
            parts.append(self._fields(view.fields))
        if view.trace is not None:
            trace = self._text(self._limits.cut_trace(view.trace))
            parts.append(_folded(f"trace: {_error_line(view.trace)}", trace))
        return (
            f'<div class="ar-record ar-{severity_of(view.level)}"'
            f' style="--ar-agent: hsl({self._hues[event["agent"]]} 70% 48%)">'
            f"{''.join(parts)}</div>\n"
        )

    def _head(self, view: RecordView) -> str:
        labels = {
            "ar-agent": view.agent,
            "ar-level": view.level,
            "ar-state": view.state,
            "ar-conversation ar-quiet": view.conversation if len(self._conversations) > 1 else None,
            "ar-time ar-quiet": view.time,
        }
        return _div(
            "ar-head",
            " ".join(
                f'<span class="{kind}">{escape(label)}</span>'
                for kind, label in labels.items()
                if label is not None
            ),
        )

    def _fields(self, fields: list[tuple[str, str]]) -> str:
        shown = fields[: self._limits.max_lines]
        html = self._pairs(shown)
        if rest := fields[len(shown) :]:
            html += "".join(self._rest(more(len(rest), "field"), map(self._pairs, [rest])))
        return _folded("fields: " + ", ".join(key for key, _ in shown), html)

    def _pairs(self, pairs: list[tuple[str, str]]) -> str:
        rows = (
            _div("ar-quiet", escape(key)) + self._text(self._limits.cut(text))
            for key, text in pairs
        )
        return _div("ar-pairs", "".join(rows))

    def _text(self, cut: Cut) -> str:
        html = escape(cut.start)
        if cut.hidden:
            # The fold is a block, and so stands for the line breaks next to it.
            hidden = map(escape, [cut.hidden.removeprefix("\n")])
            html += "".join(self._rest(cut.note, hidden)) + escape(cut.end)
        return _div("ar-text", html)

    def _rest(self, note: str, html: Iterator[str]) -> Iterator[str]:
        if self._keeps_all:
            yield f"<details><summary>{note}</summary>"
            yield from html
            yield "</details>"
        else:
            yield _div("ar-note", note)


@cache
def _style() -> str:
    css = files(__package__).joinpath("transcript.css").read_text(encoding="utf-8")
    return re.sub(r"(?s)/\*.*?\*/", "", css)


def _hue(index: int) -> int:
    """Each further round of the hues is shifted a little."""
    rounds, place = divmod(index, len(_HUES))
    return (_HUES[place] + 17 * rounds) % 360


def _field_text(value: object) -> str:
    """JSON, except for a text of several lines, which is easier to read with them."""
    return visible_text(value) if isinstance(value, str) and "\n" in value else json_line(value)


def _error_line(trace: str) -> str:
    """The line of a trace that names the error."""
    lines = trace.strip().split("\n")
    if not lines[0].startswith("Traceback"):
        return lines[0]
    after_frames = (
        line for before, line in pairwise(lines) if before.startswith(" ") and line[:1].strip()
    )
    return [lines[-1], *after_frames][-1]


def _folded(summary: str, html: str) -> str:
    if len(summary) > _MAX_SUMMARY_CHARS:
        summary = summary[:_MAX_SUMMARY_CHARS] + "…"
    return f"<details><summary>{escape(summary)}</summary>{_div('ar-code', html)}</details>"


def _div(kind: str, html: str) -> str:
    return f'<div class="{kind}">{html}</div>'
