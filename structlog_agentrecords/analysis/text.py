"""One record as text for a terminal.

Only a record's first line starts at the margin. A mark says what each further line is, so that a
message cannot pass for a record, a field or a trace.
"""

from __future__ import annotations

import json
import re
from functools import lru_cache
from zlib import crc32

from ..format.records import Event
from .cutting import more
from .record_views import RecordView, severity_of, view_of

_MESSAGE, _SPEECH, _FIELDS, _TRACE = "\n    | ", "\n    > ", "\n    + ", "\n    ! "
_DIM, _RED = "2", "31"
_LEVEL_STYLES = {"info": _DIM, "warning": "33", "error": f"1;{_RED}"}
# Middle tones of the 256, legible on black and on white. Red and yellow are the levels'.
_AGENT_COLORS = (33, 35, 37, 64, 69, 99, 130, 133, 31, 163, 28, 135)
_PLAIN_WORD = re.compile(r'[^\s\[\]"=]+')
_PLAIN_NAME = re.compile(r'[^\s\[\]"]+(?: [^\s\[\]"]+)*')


def record_text(event: Event, *, color: bool = False) -> str:
    """*event*, as `read` gives it, for a person to read. There is no final LF."""
    return view_text(view_of(event), color=color)


def view_text(view: RecordView, *, color: bool = False, more_fields: int = 0) -> str:
    head = _head(view.level, view.agent, view.conversation, view.state, color)
    message = view.message.replace("\n", _MESSAGE)
    text = f"{_paint(view.time, _DIM, color)} {head} {message}"
    for role, speech in view.speeches:
        text += f"{_SPEECH}{role}: " + speech.replace("\n", _MESSAGE)
    if view.fields:
        pairs = (f"{_quoted(key, _PLAIN_WORD)}={value}" for key, value in view.fields)
        text += _FIELDS + _paint(" ".join(pairs), _DIM, color)
    if more_fields:
        text += f" [{more(more_fields, 'field')}]"
    if view.trace is not None:
        text += "".join(_TRACE + _paint(line, _RED, color) for line in view.trace.split("\n"))
    return text


@lru_cache(maxsize=1024)
def _head(level: str, agent: str, conversation: str | None, state: str | None, color: bool) -> str:
    style = _LEVEL_STYLES[severity_of(level)]
    agent_color = _AGENT_COLORS[crc32(agent.encode()) % len(_AGENT_COLORS)]
    where = " ".join(
        "[-]" if name is None else f"[{_quoted(name, _PLAIN_NAME)}]"
        for name in (conversation, state)
    )
    return " ".join(
        (
            _paint(f"{_quoted(level, _PLAIN_WORD):<8}", style, color),
            _paint(_quoted(agent, _PLAIN_NAME), f"1;38;5;{agent_color}", color),
            _paint(where, _DIM, color),
        )
    )


def _quoted(name: str, plain: re.Pattern[str]) -> str:
    """*name*, in quotes if it could be taken for more than itself."""
    return name if plain.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def _paint(text: str, style: str, color: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if color else text
