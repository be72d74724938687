"""One conversation's records as HTML elements. Record text never goes into an attribute."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from ..format.errors import counted
from ..format.json_dump import dump_json
from ..format.times import line_time
from ..format.visible import visible_line
from .entries import MAX_DEPTH, Call, Entry, duration_text, episode_id, json_in, severity
from .html import element
from .text import Cut, Limits, more

_HUES = (212, 150, 280, 28, 185, 325, 80, 248)
_MAX_SUMMARY_CHARS = 160
_OUTCOME_CLASSES = {"finished": "ar-good", "failed": "ar-bad"}


class _Episode(NamedTuple):
    box: Element
    agent: str
    start: datetime | None


class _PendingCall(NamedTuple):
    box: Element
    parent: Element
    """What holds the message that made the call."""
    position: int
    row: Element
    is_alone: bool


class RecordsHtml:
    """With *keeps_all*, what is over the limits is folded; without, it is only counted."""

    def __init__(self, limits: Limits, *, keeps_all: bool) -> None:
        self._limits = limits
        self._keeps_all = keeps_all
        self._hues: dict[str, int] = {}

    def build(self, entries: Iterable[Entry]) -> Element:
        """Episodes hold their records and their sub-agents, and calls hold their results."""
        root = element("div", "ar-records")
        self._episodes: dict[str | None, _Episode] = {}
        self._calls: dict[Call | None, _PendingCall] = {}
        self._states: dict[str, str | None] = {}
        self._day = ""
        for entry in entries:
            own = episode_id(entry.event)
            if own is not None and entry.mark and entry.mark.kind == "start":
                self._start_episode(root, own, entry)
            elif entry.answers in self._calls:
                self._add_result(self._calls.pop(entry.answers), entry)
            else:
                episode = self._episodes.get(own)
                parent = episode.box if episode else root
                parent.append(
                    self._message(entry, parent) if entry.role else self._line(entry, episode)
                )
        return root

    def _start_episode(self, root: Element, own: str, entry: Entry) -> None:
        event = entry.event
        parent = self._episodes.get(episode_id(event, "parent_episode_id"))
        box = self._colored(element("div", "ar-episode", self._line(entry, None)), event["agent"])
        (parent.box if parent and entry.depth < MAX_DEPTH else root).append(box)
        self._episodes[own] = _Episode(box, event["agent"], event["timestamp"])

    def _line(self, entry: Entry, episode: _Episode | None) -> Element:
        """A record that is no message: a log line, a history line or a turn."""
        event, mark = entry.event, entry.mark
        is_end = mark is not None and mark.kind == "end"
        is_implied = episode and episode.agent == event["agent"] and entry.kind != "history"
        outcome = _OUTCOME_CLASSES.get(event["episode_state"], "") if is_end else ""
        took = None
        if is_end and episode and episode.start and event["timestamp"]:
            took = duration_text((event["timestamp"] - episode.start).total_seconds())
        row = self._row(
            entry,
            f"ar-line ar-mark {outcome}" if mark else "ar-line",
            None if is_implied else self._agent(event["agent"]),
            None if entry.kind in ("history", "turn") else _label("ar-level", entry.kind),
            self._text(self._limits.cut(entry.text)),
            _label("ar-quiet", took),
        )
        for role, speech in entry.speeches:
            said = self._text(self._limits.cut(speech), "ar-said")
            row.append(element("div", f"ar-speech ar-{role}", _label("ar-role", role), said))
        return self._with_details(row, entry)

    def _message(self, entry: Entry, parent: Element) -> Element:
        agent, is_assistant = entry.event["agent"], entry.role == "assistant"
        about = entry.role if is_assistant else f"to {agent}"
        row = self._row(
            entry,
            f"ar-message ar-{entry.role}",
            self._agent(agent) if is_assistant else _label("ar-role", entry.role),
            _label("ar-quiet", " · ".join(filter(None, [about, entry.name, *entry.figures]))),
        )
        if entry.role == "tool":
            row.append(self._json(entry.text))
        elif entry.text:
            row.append(self._text(self._limits.cut(entry.text), "ar-said"))
        self._with_details(row, entry)
        for call in entry.calls:
            labels = _label("ar-role", "call"), _label("ar-tool-name", call.name)
            head = element("div", "ar-head", *_spaced([*labels, self._json(call.arguments)]))
            row.append(box := element("div", "ar-call", head))
            self._calls[call] = _PendingCall(box, parent, len(parent), row, len(entry.calls) == 1)
        return row

    def _add_result(self, call: _PendingCall, entry: Entry) -> None:
        """What happened since a lone call was its work, such as a sub-agent's, and moves inside."""
        after = call.position + 1
        is_in_place = call.parent[call.position : after] == [call.row]
        if call.is_alone and is_in_place and len(self._calls) < MAX_DEPTH:
            call.box.extend(call.parent[after:])
            del call.parent[after:]
        row = self._row(
            entry,
            "ar-result",
            _label("ar-role", "result"),
            None if (entry.error or "").endswith(entry.text) else self._json(entry.text),
            _label("ar-quiet", " · ".join(entry.figures)),
        )
        call.box.append(self._with_details(row, entry))

    def _row(self, entry: Entry, classes: str, *labels: Element | None) -> Element:
        """The date and the state are shown only where they are news."""
        agent, state = entry.event["agent"], entry.event["episode_state"]
        is_told = entry.mark is not None and (entry.mark.kind != "start" or state == "running")
        is_news = state != self._states.get(agent) and not is_told
        self._states[agent] = state
        day, _, time = entry.time.partition(" ")
        shown_time, self._day = time if day == self._day else entry.time, day
        ends = _label("ar-state", state if is_news else None), _label("ar-time", shown_time)
        head = element("div", "ar-head", *_spaced([*labels, *ends]))
        return element("div", f"{classes} ar-{severity(entry.kind)}", head)

    def _with_details(self, row: Element, entry: Entry) -> Element:
        if entry.error:
            row.append(self._text(self._limits.cut(entry.error), "ar-reason"))
        if entry.fields:
            row.append(self._fields(entry.fields))
        if entry.trace is not None:
            trace = self._text(self._limits.cut_trace(entry.trace), "ar-code")
            row.append(_fold("ar-trace", _error_line(entry.trace), trace))
        return row

    def _fields(self, fields: dict[str, Any]) -> Element:
        pairs = [self._field(key, value) for key, value in fields.items()]
        shown = pairs[: self._limits.max_lines]
        if rest := pairs[len(shown) :]:
            shown.append(self._rest(more(len(rest), "field"), *rest))
        return element("div", "ar-fields", *shown)

    def _field(self, key: str, value: object) -> Element:
        """JSON, except for a text of several lines, which is easier to read with them."""
        text = value if isinstance(value, str) and "\n" in value else dump_json(value)
        name = _label("ar-quiet", f"{key}=")
        return element("div", "ar-field", name, self._text(self._limits.cut(text)), " ")

    def _json(self, text: str) -> Element:
        value = json_in(text)
        if not value:
            return self._text(self._limits.cut(text), "ar-code")
        indented = self._text(self._limits.cut(dump_json(value, indent=True)), "ar-code")
        return _fold("ar-json", dump_json(value), indented)

    def _text(self, cut: Cut, classes: str = "") -> Element:
        # The fold is a block, and so stands for the line break before it.
        rest = self._rest(cut.note, cut.hidden.removeprefix("\n")) if cut.hidden else None
        return element("div", f"ar-text {classes}", cut.start, rest, cut.end)

    def _rest(self, note: str, *content: Element | str) -> Element:
        if self._keeps_all:
            return _fold("ar-more", note, *content)
        return element("div", "ar-more", note)

    def _agent(self, agent: str) -> Element:
        return self._colored(element("span", "ar-agent", visible_line(agent)), agent)

    def _colored(self, target: Element, agent: str) -> Element:
        # By first appearance, since hashed names would share colours even in a small cast.
        rounds, place = divmod(self._hues.setdefault(agent, len(self._hues)), len(_HUES))
        target.set("style", f"--ar-agent: hsl({(_HUES[place] + 17 * rounds) % 360} 62% 47%)")
        return target


def summary_html(row: dict[str, Any] | None) -> Element:
    """One line for a row of `conversations`, or for the records that are in none."""
    if row is None:
        return element("summary", "", _label("ar-id ar-quiet", "No conversation"))
    started, outcome = row["started"], row["outcome"]
    tokens = row["input_tokens"] + row["output_tokens"]
    labels = {
        "ar-id": row["conversation"],
        f"ar-outcome {_OUTCOME_CLASSES.get(outcome, '')}": outcome,
        "ar-subject": row["title"] or " ",
        "ar-quiet ar-bad": row["errors"] and counted(row["errors"], "error"),
        "ar-quiet ar-tokens": tokens and counted(tokens, "token"),
        "ar-time": started and line_time(started),
    }
    return element("summary", "", *_spaced(_label(*label) for label in labels.items()))


def _spaced(parts: Iterable[Element | None]) -> list[Element | str]:
    """The spaces keep words apart when they are copied, or shown without the style sheet."""
    return [piece for part in parts if part is not None for piece in (part, " ")]


def _label(classes: str, text: str | None) -> Element | None:
    return element("span", classes, visible_line(text)) if text else None


def _fold(classes: str, summary: str, *content: Element | str) -> Element:
    if len(summary) > _MAX_SUMMARY_CHARS:
        summary = summary[:_MAX_SUMMARY_CHARS] + "…"
    return element("details", classes, element("summary", "", summary), *content)


def _error_line(trace: str) -> str:
    """The line of a trace that names the error."""
    lines = trace.strip().split("\n")
    if not lines[0].startswith("Traceback"):
        return lines[0]
    after_frames = (
        line for before, line in pairwise(lines) if before.startswith(" ") and line[:1].strip()
    )
    return [lines[-1], *after_frames][-1]
