"""The part of a first line between its time and its text, and what that part cannot say."""

from __future__ import annotations

from typing import NamedTuple

from .filenames import HISTORY_EXTENSION, LOG_EXTENSION, agent_of_stem, file_stem
from .grammar import (
    LEVEL_COLUMNS,
    LEVEL_OF_NAME,
    NO_CONVERSATION,
    NO_STATE,
    escape_bracketed,
    escape_name,
)
from .values import escape_surrogates


class Head(NamedTuple):
    text: str
    overrides: dict[str, str]
    """The exact values, for the fields line, of whatever `text` would read back wrongly."""
    file_name: str


def make_head(
    level: str | None,
    state: str | None,
    conversation: str | None,
    agent: str | None,
    logger: str | None,
    *,
    default_agent: str,
    in_agents_file: bool,
) -> Head:
    """The head of a log record, or of a history record if *level* is `None`."""
    overrides: dict[str, str] = {}
    text = " " if level is None else f" {_level_column(level, overrides)} "

    if state is not None:
        state = escape_surrogates(state)
        if state in NO_STATE or escape_bracketed(state) != state:
            overrides["episode_state"] = state
    conversation = NO_CONVERSATION if conversation is None else escape_surrogates(conversation)
    if escape_bracketed(conversation) != conversation:
        overrides["conversation"] = conversation
    text += f"[{escape_bracketed(state or '')}] [{escape_bracketed(conversation)}] "

    if level is None:
        logger = None
    if agent is None:
        # As with logback, a lone logger speaks for itself, unless it is filed under an agent.
        agent = default_agent if logger is None or in_agents_file else _last_segment(logger)
    stem = file_stem(agent)
    name = agent if logger is None or logger == agent else _last_segment(logger)
    file_says_agent = in_agents_file and agent_of_stem(stem) == agent
    name, agent = escape_surrogates(name), escape_surrogates(agent)
    overrides.update(_name_overrides(name, agent, file_says_agent))

    extension = HISTORY_EXTENSION if level is None else LOG_EXTENSION
    return Head(f"{text}{escape_name(name)} ", overrides, stem + extension)


def _level_column(level: str, overrides: dict[str, str]) -> str:
    level = LEVEL_OF_NAME.get(level.lower()) or escape_surrogates(level)
    if level in LEVEL_COLUMNS:
        return LEVEL_COLUMNS[level]
    overrides["level"] = level
    return LEVEL_COLUMNS["error" if level == "critical" else "info"]


def _last_segment(logger: str) -> str:
    return logger.rpartition(".")[2]


def _name_overrides(name: str, agent: str, file_says_agent: bool) -> dict[str, str]:
    written = escape_name(name)
    if name == agent:
        reads_back = written == name and (" " not in name or file_says_agent)
        return {} if reads_back else {"agent": agent}
    # The reader looks for the agent's name on the line, and a message could complete it.
    could_pass_for_agent = f"{escape_name(agent)} ".startswith(f"{written} ")
    if written != name or " " in name or could_pass_for_agent:
        return {"agent": agent, "logger": name}
    return {"agent": agent}
