"""Logback patterns of our own, with which a Java host writes the lines that TnsAI documents."""

from __future__ import annotations

import re

from .grammar import INDENT, NO_CONVERSATION

EPISODE_STATE_MDC_KEY = "episode_state"
CONVERSATION_MDC_KEY = "conversation"

_TIME = "%d{yyyy-MM-dd HH:mm:ss}"
_CONTEXT = f"[%X{{{EPISODE_STATE_MDC_KEY}}}] [%X{{{CONVERSATION_MDC_KEY}:-{NO_CONVERSATION}}}]"
_MESSAGE = rf"%replace(%msg){{'\n', '$0{INDENT}'}}%n"

LOG_PATTERN = f"{_TIME} %-5level {_CONTEXT} %logger{{0}} {_MESSAGE}"
HISTORY_PATTERN_TEMPLATE = "%s".join(
    part.replace("%", "%%") for part in (f"{_TIME} {_CONTEXT} ", f" {_MESSAGE}")
)


def history_pattern(name: str) -> str:
    """The logback pattern for the history file of the agent *name*."""
    if not isinstance(name, str):
        raise TypeError(f"the agent's name must be a string, not {name!r}")
    return HISTORY_PATTERN_TEMPLATE % re.sub(r"[\\%()]", r"\\\g<0>", name)
