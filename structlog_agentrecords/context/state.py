"""The three keys that say where a record belongs, as they lie in structlog's contextvars."""

from __future__ import annotations

from collections.abc import Iterable
from contextvars import Context, ContextVar
from typing import Any

from structlog.contextvars import bind_contextvars

UNBOUND: Any = ...
"""What structlog keeps in the variable of a key that is not bound."""

# structlog makes a key's variable on first use, without a lock. Made here, in a Context that is
# thrown away, they cannot be made twice by two threads.
VARIABLES: dict[str, ContextVar[Any]] = {
    key: token.var
    for key, token in Context()
    .run(bind_contextvars, agent=UNBOUND, conversation=UNBOUND, episode_state=UNBOUND)
    .items()
}


class SharedState:
    """An episode's state: one cell that every copy of its Context points to.

    It prints as the state, for chains that use structlog's own `merge_contextvars`.
    """

    __slots__ = ("text",)

    def __init__(self, text: str | None) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text or ""

    def __structlog__(self) -> str | None:
        return self.text


def plain_values(bindings: Iterable[tuple[str, object]]) -> dict[str, object]:
    """Those of *bindings* that are bound, with the state as it is now."""
    return {
        key: value.text if type(value) is SharedState else value
        for key, value in bindings
        if value is not UNBOUND
    }
