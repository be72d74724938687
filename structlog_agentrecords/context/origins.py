"""Exceptions remember the scope that raised them. Nothing here raises."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from opcode import opmap
from types import CodeType
from typing import Any, NamedTuple

from ..format.values import to_text

_RAISE = opmap["RAISE_VARARGS"]
# Their `raise` statements only hand a task's or a thread's exception on.
_RELAYING_MODULES = ("asyncio.", "concurrent.futures.")


class _Step(NamedTuple):
    """One line of a traceback, without the frame and the locals that it keeps alive."""

    code: CodeType
    offset: int
    module: object

    def is_raise(self) -> bool:
        relays = to_text(self.module).startswith(_RELAYING_MODULES)
        return not relays and self.code.co_code[self.offset] == _RAISE


class _Origin(NamedTuple):
    values: dict[str, object]
    enclosing: frozenset[int]
    trail: list[_Step]


class _Attributes(dict[str, Any]):
    """An exception's `__dict__`, with the origin beside its items and not among them.

    Built-in exceptions allow no weak references, so the origin has to travel with the exception.
    As an item it would show in `vars()`, and break unpickling where the class is frozen.
    """

    __slots__ = ("origin",)
    origin: _Origin

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


def attach_scope(
    error: BaseException, values: dict[str, object], serial: int, enclosing: frozenset[int]
) -> None:
    """Note that *error* leaves the scope numbered *serial*, inside the *enclosing* ones."""
    with suppress(Exception):
        # `except*` makes new groups of the same leaves, so only the leaves remember.
        for leaf in _leaves(error, through_causes=False):
            known = _origin(leaf)
            if known is None or (leaf is error and _is_raised_anew(leaf, known, serial)):
                _attach(leaf, _Origin(values, enclosing, _trail(leaf)))


def recall(error: BaseException) -> dict[str, object]:
    """The keys of the scope that raised *error*; for a group, those on which its leaves agree."""
    try:
        origins = map(_origin, _leaves(error, through_causes=True))
        first, *others = [origin.values if origin else {} for origin in origins]
        return {
            key: value
            for key, value in first.items()
            if all(key in other and to_text(other[key]) == to_text(value) for other in others)
        }
    except Exception:
        return {}


def _leaves(error: BaseException, *, through_causes: bool) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        error = waiting.pop()
        if id(error) in seen:
            continue
        seen.add(id(error))
        if isinstance(error, BaseExceptionGroup):
            waiting += error.exceptions
        elif through_causes and error.__cause__ is not None and _origin(error) is None:
            waiting.append(error.__cause__)
        else:
            yield error


def _origin(error: BaseException) -> _Origin | None:
    attributes = vars(error)
    return attributes.origin if type(attributes) is _Attributes else None


def _attach(error: BaseException, origin: _Origin) -> None:
    # Any other kind of `__dict__` is there for a purpose of the exception's own.
    if type(vars(error)) in (dict, _Attributes):
        attributes = _Attributes(vars(error))
        attributes.origin = origin
        object.__setattr__(error, "__dict__", attributes)


def _is_raised_anew(error: BaseException, known: _Origin, serial: int) -> bool:
    """Whether this is another failure with the same object, and not the known one on its way."""
    if serial in known.enclosing:
        return False
    # An unrelated scope may still be merely awaiting the task that failed. Then the traceback
    # has grown from the known one, and by no `raise` statement.
    trail = _trail(error)
    added = len(trail) - len(known.trail)
    return added <= 0 or trail[added:] != known.trail or any(map(_Step.is_raise, trail[:added]))


def _trail(error: BaseException) -> list[_Step]:
    steps, traceback = [], error.__traceback__
    while traceback is not None:
        frame = traceback.tb_frame
        steps.append(_Step(frame.f_code, traceback.tb_lasti, frame.f_globals.get("__name__")))
        traceback = traceback.tb_next
    return steps
