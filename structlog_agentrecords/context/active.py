"""One use of a scope: binding its keys, and restoring them in the Context that bound them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar, Token, copy_context
from typing import Any

from .origins import attach_scope
from .position import (
    SCOPE_POSITION,
    UNBOUND,
    VARIABLES,
    Position,
    SharedEpisode,
    distinct,
    next_serial,
    position_here,
)

_stack: ContextVar[tuple[ActiveScope, ...]] = ContextVar("agentrecords_scopes", default=())
_PRUNE_AT = 64


def bindings_for(**keys: object) -> dict[str, object]:
    """The keys that the caller gave, of which `None` unbinds."""
    return {
        key: UNBOUND if value is None else value for key, value in keys.items() if value is not ...
    }


class ActiveScope:
    """A context manager for one use. *owner* lets a reusable scope find it again."""

    __slots__ = ("_bindings", "_has_ended", "_on_exit", "_owner", "_serial", "_tokens")

    def __init__(
        self,
        bindings: Mapping[str, object],
        owner: object = None,
        on_exit: Callable[[BaseException | None], object] | None = None,
    ) -> None:
        self._bindings = bindings
        self._owner = owner
        self._on_exit = on_exit
        self._serial = next_serial()
        self._tokens: list[Token[Any]] = []
        self._has_ended = False

    @staticmethod
    def innermost(owner: object) -> ActiveScope | None:
        """The last use of *owner* that still has its keys bound here."""
        for active in reversed(_stack.get()):
            if active._owner is owner and active._tokens:
                return active
        return None

    def hand_over(self) -> ActiveScope:
        """A second use, which carries on this one's work and calls *on_exit* in its place."""
        on_exit, self._on_exit = self._on_exit, None
        return ActiveScope(self._bindings, on_exit=on_exit)

    def __enter__(self) -> ActiveScope:
        stack = _stack.get()
        if len(stack) >= _PRUNE_AT:
            # Tasks that each start the next would inherit an ever longer stack.
            stack = tuple(active for active in stack if not active._has_ended)
        _stack.set((*stack, self))
        values = {key: distinct(value) for key, value in self._bindings.items()}
        self._tokens = [
            VARIABLES[key].set(value.state_to_bind() if type(value) is SharedEpisode else value)
            for key, value in values.items()
        ]
        self._tokens.append(SCOPE_POSITION.set(position_here(values)))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._has_ended = True
        stack = _stack.get()
        if error is not None:
            self._attach_to(error, stack)
        if self in stack and self._tokens:
            self._restore(stack)
        if self._on_exit is not None:
            self._on_exit(error)

    def _restore(self, stack: tuple[ActiveScope, ...]) -> None:
        try:
            SCOPE_POSITION.reset(self._tokens[-1])
        except (ValueError, RuntimeError):
            return  # This is only a copy of the Context that entered.
        self._tokens.pop()
        position, depth = SCOPE_POSITION.get(), stack.index(self)
        _stack.set(stack[:depth])
        # Whatever a suspended generator has left open inside this scope ends with it.
        for active in reversed(stack[depth:]):
            active._has_ended = True
            while active._tokens:
                token = active._tokens.pop()
                token.var.reset(token)
        SCOPE_POSITION.set(position)

    def _attach_to(self, error: BaseException, stack: tuple[ActiveScope, ...]) -> None:
        # A Context that never entered this scope says nothing about the error.
        own = {} if self in stack else {**dict.fromkeys(VARIABLES, UNBOUND), **self._bindings}
        position = position_here(own)
        if self._bindings or any(value is not UNBOUND for value in position.bindings().values()):
            attach_scope(error, position, self._serial, [active._serial for active in stack])


def run_at(position: Position, function: Callable[[], object]) -> None:
    """Call *function* with the keys of *position*, in a copy of the present Context."""
    context = copy_context()
    context.run(ActiveScope(position.bindings()).__enter__)
    context.run(function)
