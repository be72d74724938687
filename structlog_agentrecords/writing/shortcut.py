"""The way round `configure`'s chain, for an event to which the chain would only add its scope."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from typing import Any

from structlog.typing import Processor

from ..context.merge import FIELDLESS_VARIABLES
from ..context.state import UNBOUND, VARIABLES, SharedState
from ..format.grammar import CONTINUATION, GUARD
from ..format.json_dump import fields_line
from ..format.render import INTERPRETED_KEYS
from ..format.values import to_text
from .files import AgentFiles

Shortcut = Callable[[object, str, object, object, dict[str, Any]], bool]
"""Takes the chain, level, logger's name, message and other keys. Says if it wrote the record."""

_KEYS_FOR_THE_CHAIN = INTERPRETED_KEYS | {"stack_info", "turn"}
_AGENT = VARIABLES["agent"]
_CONVERSATION = VARIABLES["conversation"]
_STATE = VARIABLES["episode_state"]


def no_shortcut(*_: object) -> bool:
    return False


def shortcut_round(chain: list[Processor], files: AgentFiles) -> Shortcut:
    """Writes what *chain* would, without putting the scope into a dict and taking it out again."""
    renderer, append = files._renderer, files._appender.append
    if renderer.exact_time or not renderer.writes_fields:
        return no_shortcut
    heads, now = renderer.heads, renderer.clock.now
    as_it_was = chain.copy()  # the application can change it in place, and `capture_logs` does

    def write(
        processors: object, level: str, logger: object, message: object, fields: dict[str, Any]
    ) -> bool:
        if not (
            processors == as_it_was
            and type(message) is str
            and _KEYS_FOR_THE_CHAIN.isdisjoint(fields)
            and FIELDLESS_VARIABLES.issuperset(copy_context())
        ):
            return False
        try:
            state, conversation, agent = _STATE.get(), _CONVERSATION.get(), _AGENT.get()
            key = (
                level,
                state if type(state) is str else _bound_text(state),
                conversation if type(conversation) is str else _bound_text(conversation),
                agent if type(agent) is str else _bound_text(agent),
                logger if logger is None or type(logger) is str else to_text(logger),
            )
            head, overrides, file_name = heads.get(key) or renderer.new_head(*key)
            if "\n" in message:
                message = message.replace("\n", CONTINUATION)
            if overrides:
                fields = {**overrides, **fields}
            if fields or message.endswith("\r"):
                data = f"{now()}{head}{message}\n{GUARD}".encode() + fields_line(fields)
            else:
                data = f"{now()}{head}{message}\n".encode()
        except Exception:  # a surrogate, which the chain spells out, or a failure that it reports
            return False
        append(file_name, data)
        return True

    return write


def _bound_text(value: object) -> str | None:
    if type(value) is SharedState:
        return value.text
    return None if value is UNBOUND or value is None else to_text(value)
