"""Records as text for a terminal.

Only a record's first line starts at the margin. A mark says what each further line is, so that a
message cannot pass for a record, a tool call, a field or a trace.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import cycle
from typing import Any

from ..format.json_dump import dump_json
from ..format.visible import visible_line, visible_text
from .entries import Entry, json_in, severity
from .limits import Limits, more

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


class TextRenderer:
    """*values* limits field values and JSON; *texts* limits messages, traces and field counts."""

    def __init__(self, values: Limits, texts: Limits | None = None, *, color: bool = False) -> None:
        self._values = values
        self._texts = texts
        self._color = color
        self._colors = cycle(_AGENT_COLORS)
        self._agent = lru_cache(maxsize=1024)(self._new_agent)
        self._level = lru_cache(maxsize=64)(self._new_level)
        self._place = lru_cache(maxsize=1024)(self._new_place)

    def render(self, entry: Entry) -> str:
        """*entry* for a person to read, with its final LF."""
        event = entry.event
        body = self._message(entry) if entry.role else self._text(entry.text)
        for role, speech in entry.speeches:
            body += f"{_SPEECH}{role}: {self._text(speech)}"
        if entry.fields:
            body += _FIELDS + self._paint(self._fields(entry.fields), _DIM)
        if entry.error or entry.trace is not None:
            body += self._failure(entry)
        indent = _INDENT * entry.depth
        if indent:
            body = body.replace("\n", "\n" + indent)
        return (
            f"{self._paint(entry.time, _DIM)} {self._level(entry.kind)} {indent}"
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
        pairs = [
            _cached_pair(key, value)
            if type(value) is int or (type(value) is str and len(value) < _MAX_CACHED_CHARS)
            else _key(key) + dump_json(value)
            for key, value in fields.items()
        ]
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
def _cached_pair(key: object, value: str | int) -> str:
    """Bound context repeats the same few values on record after record."""
    return _key(key) + dump_json(value)


@lru_cache(maxsize=1024)
def _key(key: object) -> str:
    return _quoted(str(key), _PLAIN_WORD) + "="


def _quoted(name: str, plain: re.Pattern[str]) -> str:
    """*name*, in quotes if it could be taken for more than itself."""
    name = visible_line(name)
    return name if plain.fullmatch(name) else dump_json(name)
