"""The processor that puts the present scope into an event."""

from __future__ import annotations

from contextvars import ContextVar, copy_context
from typing import Any

from structlog.contextvars import STRUCTLOG_KEY_PREFIX
from structlog.typing import EventDict, WrappedLogger

from ..format.values import exception_of
from .origins import recall
from .state import VARIABLES, SharedState

# Each variable's key, or None if it is not structlog's. Bounded, as some libraries make a
# variable per object.
_keys: dict[ContextVar[Any], str | None] = {}
_MAX_KEYS = 4096
FIELDLESS_VARIABLES: set[ContextVar[Any]] = set()
"""Those seen so far that put no field into an event: the scope's three, and other libraries'."""


def merge_agent_context(
    logger: WrappedLogger, method_name: str, event_dict: EventDict
) -> EventDict:
    """Add structlog's contextvars to the event. Use it first, in place of `merge_contextvars`.

    The episode's state is added as a string. If the event has `exc_info`, then `agent`,
    `conversation` and `episode_state`, where still missing, come from the scope that raised.
    """
    for variable, value in copy_context().items():
        try:
            key = _keys[variable]
        except KeyError:
            key = _learn_key(variable)
        if key is not None and value is not ... and key not in event_dict:
            event_dict[key] = value
    state = event_dict.get("episode_state")
    if type(state) is SharedState:
        event_dict["episode_state"] = state.text
    if "exc_info" in event_dict and (error := exception_of(event_dict["exc_info"])) is not None:
        for key, value in recall(error).items():
            event_dict.setdefault(key, value)
    return event_dict


def _learn_key(variable: ContextVar[Any]) -> str | None:
    if len(_keys) >= _MAX_KEYS:
        _keys.clear()
        FIELDLESS_VARIABLES.clear()
    name = variable.name
    key = name[len(STRUCTLOG_KEY_PREFIX) :] if name.startswith(STRUCTLOG_KEY_PREFIX) else None
    _keys[variable] = key
    if key is None or variable is VARIABLES.get(key):
        FIELDLESS_VARIABLES.add(variable)
    return key
