"""Records as text for a terminal, and the limits past which any view cuts a text.

Only a record's first line starts at the margin. A mark says what each further line is, so that a
message cannot pass for a record, a tool call, a field or a trace.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from typing import Any, NamedTuple

from ..format.errors import counted
from ..format.json_dump import dump_json
from ..format.visible import visible_line, visible_text
from .entries import Entry, json_in, severity

_MESSAGE, _SPEECH, _FIELDS, _TRACE = "\n    | ", "\n    > ", "\n    + ", "\n    ! "
_INDENT = "    "
_BOLD, _DIM, _RED = "1", "2", "31"
_LEVEL_STYLES = {"info": _DIM, "warning": "33", "error": f"1;{_RED}"}
# Middle tones of the 256, legible on black and on white. Red and yellow are the levels'.
_AGENT_COLORS = (33, 35, 133, 130, 37, 99, 64, 163, 31, 135, 28, 69)
_PLAIN_WORD = re.compile(r'[^\s\[\]"=]+')
_PLAIN_NAME = re.compile(r'[^\s\[\]"]+(?: [^\s\[\]"]+)*')
_MAX_INLINE_JSON_CHARS = 80
_MAX_CACHED_CHARS = 100


class Cut(NamedTuple):
    """A text in three parts, of which the second is not shown."""

    start: str
    hidden: str = ""
    end: str = ""

    @property
    def note(self) -> str:
        lines = self.hidden.removesuffix("\n") if self.end else self.hidden
        if lines.startswith("\n"):
            return more(lines.count("\n"), "line")
        return more(len(self.hidden), "character")

    def __str__(self) -> str:
        return f"{self.start} [{self.note}] {self.end}".rstrip(" ") if self.hidden else self.start


@dataclass(frozen=True)
class Limits:
    max_records: int | None = 500
    max_lines: int | None = 40
    max_chars: int | None = 4000

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and (type(limit) is not int or limit < 1):
                raise ValueError(f"{name} must be 1 or more, or None, not {limit!r}")

    def cut(self, text: str) -> Cut:
        size = _size_of_start(text, self.max_lines, self.max_chars)
        return Cut(text[:size], text[size:])

    def cut_trace(self, text: str) -> Cut:
        """Leave out the middle: Java names the error on the first line, Python on the last."""
        if not self.cut(text).hidden:
            return Cut(text)
        lines, chars = (limit and limit // 2 for limit in (self.max_lines, self.max_chars))
        start = _size_of_start(text, lines, chars)
        end = len(text) - _size_of_start(text[::-1], lines, chars)
        return Cut(text[:start], text[start:end], text[end:])


def more(count: int, noun: str) -> str:
    return "… " + counted(count, f"more {noun}")


def _size_of_start(text: str, lines: int | None, chars: int | None) -> int:
    start = text[:chars]
    return len(start if lines is None else "\n".join(start.split("\n", lines)[:lines]))


class TextRenderer:
    """*values* limits field values and JSON; *texts* limits messages, traces and field counts."""

    def __init__(self, values: Limits, texts: Limits | None = None, *, color: bool = False) -> None:
        self._values = values
        self._texts = texts
        self._color = color
        self._dim = (f"\x1b[{_DIM}m", "\x1b[0m") if color else ("", "")
        self._colors = cycle(_AGENT_COLORS)
        self._agent = lru_cache(maxsize=1024)(self._new_agent)
        self._level = lru_cache(maxsize=64)(self._new_level)
        self._place = lru_cache(maxsize=1024)(self._new_place)

    def render(self, entry: Entry) -> str:
        """*entry* for a person to read, with its final LF."""
        event, (dim, reset) = entry.event, self._dim
        body = self._message(entry) if entry.role else self._text(entry.text)
        for role, speech in entry.speeches:
            body += f"{_SPEECH}{role}: {self._text(speech)}"
        if entry.fields:
            body += f"{_FIELDS}{dim}{self._fields(entry.fields)}{reset}"
        if entry.error or entry.trace is not None:
            body += self._failure(entry)
        indent = _INDENT * entry.depth
        if indent:
            body = body.replace("\n", "\n" + indent)
        return (
            f"{dim}{entry.time}{reset} {self._level(entry.kind)} {indent}"
            f"{self._agent(event['agent'])} "
            f"{self._place(event['conversation'], event['episode_state'])} {body}\n"
        )

    def _message(self, entry: Entry) -> str:
        speaker = self._paint(entry.role or "", _BOLD)
        if entry.name is not None:
            speaker += f" {_quoted(entry.name, _PLAIN_NAME)}"
        if entry.figures:
            speaker += self._paint(f" ({', '.join(entry.figures)})", _DIM)
        said = self._json(entry.text) if entry.role == "tool" else self._text(entry.text)
        body = f"{speaker}: {said}" if said else f"{speaker}:"
        for call in entry.calls:
            name = self._paint(_quoted(call.name, _PLAIN_NAME), _BOLD)
            body += f"{_SPEECH}call {name}: {self._json(call.arguments)}"
        return body

    def _text(self, text: str) -> str:
        if self._texts:
            text = str(self._texts.cut(text))
        return visible_text(text).replace("\n", _MESSAGE)

    def _json(self, text: str) -> str:
        """Indented if it is JSON, unless it is short and flat."""
        value = json_in(text)
        if value is None:
            return self._text(text)
        members = value.values() if isinstance(value, dict) else value
        is_nested = any(member and isinstance(member, dict | list) for member in members)
        text = dump_json(value, indent=is_nested or len(text) > _MAX_INLINE_JSON_CHARS)
        return visible_text(str(self._values.cut(text))).replace("\n", _MESSAGE)

    def _fields(self, fields: dict[str, Any]) -> str:
        pairs = []
        for key, value in fields.items():
            if type(value) is str and len(value) < _MAX_CACHED_CHARS:
                # Bound context repeats the same few texts on record after record.
                pairs.append(_cached_pair(key, value))
            else:
                pairs.append(f"{_key(key)}{value if type(value) is int else dump_json(value)}")
        line = " ".join(pairs)
        if self._texts or len(line) > (self._values.max_chars or len(line)):
            shown = list(fields.items())[: self._texts.max_lines if self._texts else None]
            line = " ".join(f"{_key(key)}{self._values.cut(dump_json(v))}" for key, v in shown)
            if rest := len(fields) - len(shown):
                line += f" [{more(rest, 'field')}]"
        return visible_line(line)

    def _failure(self, entry: Entry) -> str:
        error = entry.error and str(self._values.cut(entry.error))
        trace = entry.trace
        if trace and self._texts:
            trace = str(self._texts.cut_trace(trace))
        lines = visible_text("\n".join(part for part in (error, trace) if part)).split("\n")
        return "".join(_TRACE + self._paint(line, _RED) for line in lines)

    def _new_agent(self, agent: str) -> str:
        # By first appearance, since hashed names would share colours even in a small cast.
        return self._paint(_quoted(agent, _PLAIN_NAME), f"1;38;5;{next(self._colors)}")

    def _new_level(self, level: str) -> str:
        return self._paint(f"{_quoted(level, _PLAIN_WORD):<8}", _LEVEL_STYLES[severity(level)])

    def _new_place(self, *names: str | None) -> str:
        texts = ("-" if name is None else _quoted(name, _PLAIN_NAME) for name in names)
        return self._paint(" ".join(f"[{text}]" for text in texts), _DIM)

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._color else text


@lru_cache(maxsize=1024)
def _cached_pair(key: object, value: str) -> str:
    return _key(key) + dump_json(value)


@lru_cache(maxsize=1024)
def _key(key: object) -> str:
    return _quoted(str(key), _PLAIN_WORD) + "="


def _quoted(name: str, plain: re.Pattern[str]) -> str:
    """*name*, in quotes if it could be taken for more than itself."""
    name = visible_line(name)
    return name if plain.fullmatch(name) else dump_json(name)
