"""One stay in a scope: binding its keys, and restoring them in the Context that bound them."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar, Token
from itertools import count
from typing import Any

from .origins import attach_scope
from .state import VARIABLES, plain_values

# No name here may start with "structlog_", or it would be merged into events.
_stack: ContextVar[tuple[ActiveScope, ...]] = ContextVar("agentrecords_visits", default=())
# Its token tells whether we are in the Context that entered, or only in a copy of it.
_probe: ContextVar[None] = ContextVar("agentrecords_probe")
_serials = count()
_PRUNE_AT = 64


class ActiveScope:
    """A context manager for one use. *owner* lets a reusable scope find it again."""

    __slots__ = ("_bindings", "_has_ended", "_owner", "_serial", "_tokens")

    def __init__(self, bindings: Mapping[str, object], owner: object = None) -> None:
        self._bindings = bindings
        self._owner = owner
        self._serial = next(_serials)
        self._tokens: list[Token[Any]] = []
        self._has_ended = False

    @staticmethod
    def innermost(owner: object) -> ActiveScope | None:
        """The last visit of *owner* that still has its keys bound here."""
        for visit in reversed(_stack.get()):
            if visit._owner == owner and visit._tokens:
                return visit
        return None

    def __enter__(self) -> None:
        stack = _stack.get()
        if len(stack) >= _PRUNE_AT:
            # Tasks that each start the next would inherit an ever longer stack.
            stack = tuple(visit for visit in stack if not visit._has_ended)
        _stack.set((*stack, self))
        self._tokens = [VARIABLES[key].set(value) for key, value in self._bindings.items()]
        self._tokens.append(_probe.set(None))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._has_ended = True
        stack = _stack.get()
        if error is not None:
            self._mark(error, stack)
        if self not in stack or not self._tokens:
            return
        try:
            _probe.reset(self._tokens[-1])
        except (ValueError, RuntimeError):
            return
        self._tokens.pop()
        depth = stack.index(self)
        _stack.set(stack[:depth])
        # Whatever a suspended generator has left open inside this visit ends with it.
        for visit in reversed(stack[depth:]):
            visit._has_ended = True
            while visit._tokens:
                token = visit._tokens.pop()
                token.var.reset(token)

    def _mark(self, error: BaseException, stack: tuple[ActiveScope, ...]) -> None:
        if self in stack:
            values = plain_values((key, variable.get()) for key, variable in VARIABLES.items())
        else:
            values = plain_values(self._bindings.items())
        if values or self._bindings:
            attach_scope(error, values, self._serial, frozenset(visit._serial for visit in stack))
