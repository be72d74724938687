"""`scope`: say whose records these are."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from functools import wraps
from types import FrameType
from typing import Any, ParamSpec, TypeVar

from .active import ActiveScope
from .isolation import Isolated, is_generator_function, isolate_generators
from .state import UNBOUND

_P = ParamSpec("_P")
_R = TypeVar("_R")


class scope:
    """Bind the agent, conversation and state, for a `with` block or a decorated function.

    A key that is left out keeps its value, and `None` unbinds it. One object may be used again,
    inside itself, and by several tasks or threads at once.

    Decorate a generator; do not put `with scope(...)` around the `yield` of an undecorated one.
    A decorated generator keeps the Context of its first step, and leaks nothing to its consumer.
    """

    __slots__ = ("_bindings",)

    def __init__(
        self,
        *,
        agent: str | None = UNBOUND,
        conversation: object = ...,
        episode_state: object = ...,
    ) -> None:
        given = {"agent": agent, "conversation": conversation, "episode_state": episode_state}
        self._bindings = {
            key: UNBOUND if value is None else value
            for key, value in given.items()
            if value is not ...
        }

    def __enter__(self) -> None:
        ActiveScope(self._bindings, self._owner(sys._getframe(1))).__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # In a Context that never entered there is nothing to restore, but an error to mark.
        visit = ActiveScope.innermost(self._owner(sys._getframe(1))) or ActiveScope(self._bindings)
        visit.__exit__(kind, error, traceback)

    def _owner(self, caller: FrameType) -> object:
        """A generator may be closed by a caller who is in this same scope: tell the two apart."""
        if caller.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
            return self, id(caller)
        return self

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        if isinstance(function, type | staticmethod) or not callable(function):
            raise TypeError(
                f"scope() decorates functions, not {function!r}; "
                "on a method, put it below @classmethod, @staticmethod or @property"
            )
        bindings = self._bindings
        if is_generator_function(function):
            return isolate_generators(function, lambda: Isolated(copy_context(), bindings))

        async def finish(awaitable: Awaitable[Any]) -> Any:
            with ActiveScope(bindings):
                return await awaitable

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with ActiveScope(bindings):
                return await function(*args, **kwargs)  # type: ignore[misc]

        def call(*args: Any, **kwargs: Any) -> Any:
            with ActiveScope(bindings):
                result = function(*args, **kwargs)
            # Another decorator may be hiding a coroutine function, whose work is yet to come.
            return finish(result) if inspect.iscoroutine(result) else result

        wrapper: Callable[..., Any] = coroutine if inspect.iscoroutinefunction(function) else call
        return wraps(function)(wrapper)
