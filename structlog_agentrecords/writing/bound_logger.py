"""The wrapper class of `configure`.

structlog's own filtering loggers drop an event before anything can see that it is history.
This one looks first. It also runs the chain from the level's method itself, which saves three
calls and three copies of the keywords for each record.
"""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial, partialmethod
from typing import TYPE_CHECKING, Any, ClassVar

import structlog

from ..format.grammar import LEVEL_NUMBERS
from ..format.values import interpolate, unique_key
from .console import Console
from .shortcut import Shortcut, no_shortcut

if TYPE_CHECKING:
    _Base = structlog.BoundLoggerBase
else:
    _Base = structlog.make_filtering_bound_logger(0)

_LEVEL_NAMES = {number: name for name, number in LEVEL_NUMBERS.items()}


@lru_cache(maxsize=64)
def _level_method(number: int) -> Callable[..., Any]:
    name = _LEVEL_NAMES.get(number, f"level {number}")
    # Wrapped loggers have methods only for the usual levels.
    method = name if number in _LEVEL_NAMES and name != "trace" else "info"

    def log(self: AgentLogger, /, event: Any = None, *args: Any, **keys: Any) -> Any:
        event_dict: Any = {**self._context, **keys} if self._context else keys
        if (
            number < self.min_level
            and event_dict.get("history") is not True
            and event_dict.get("turn") is not True
        ):
            return None
        if args and event is not None:
            event = _interpolate(event, args, event_dict)
        logger, chain = self._logger, self._processors
        is_ours = type(logger) is Console
        if is_ours and AgentLogger.shortcut(chain, name, logger.name, event, event_dict):
            return None
        if event is not None:
            event_dict["event"] = event
        if is_ours and logger.name is not None and "logger" not in event_dict:
            event_dict["logger"] = logger.name
        try:
            for processor in chain:
                event_dict = processor(logger, name, event_dict)
        except structlog.DropEvent:
            return None
        if isinstance(event_dict, dict):
            return None if is_ours else getattr(logger, method)(**event_dict)
        if isinstance(event_dict, tuple):
            return getattr(logger, method)(*event_dict[0], **event_dict[1])
        return getattr(logger, method)(event_dict)

    log.__name__ = name
    return log


def _interpolate(event: Any, args: tuple[Any, ...], event_dict: dict[str, Any]) -> Any:
    filled = interpolate(event, args)
    if filled is None:
        event_dict[unique_key("args", event_dict)] = args
    return event if filled is None else filled


class AgentLogger(_Base):
    # On the class, so that a new `configure` reaches the loggers that are in use already.
    min_level: ClassVar[int] = 0
    shortcut: ClassVar[Shortcut] = no_shortcut

    debug = _level_method(logging.DEBUG)
    info = msg = _level_method(logging.INFO)
    warning = warn = _level_method(logging.WARNING)
    error = _level_method(logging.ERROR)
    critical = fatal = _level_method(logging.CRITICAL)

    def log(self, /, level: int, event: Any = None, *args: Any, **keys: Any) -> Any:
        """Log at any level. structlog's own raises for one that has no name."""
        return _level_method(level)(self, event, *args, **keys)

    def alog(self, /, level: int, event: Any = None, *args: Any, **keys: Any) -> Awaitable[None]:
        return self._in_thread(level, event, *args, **keys)

    def _in_thread(self, level: int, /, *args: Any, **keys: Any) -> Awaitable[None]:
        """Not `async` itself, so that structlog notes the caller's frame and not this one."""
        call = partial(_level_method(level), self, *args, **keys)
        return _Base.ainfo(self, call)  # type: ignore[attr-defined, no-any-return]

    adebug = partialmethod(_in_thread, logging.DEBUG)
    ainfo = amsg = partialmethod(_in_thread, logging.INFO)
    awarning = awarn = partialmethod(_in_thread, logging.WARNING)
    aerror = partialmethod(_in_thread, logging.ERROR)
    acritical = afatal = partialmethod(_in_thread, logging.CRITICAL)

    def _proxy_to_logger(self, method_name: str, event: Any = None, **_: Any) -> Any:
        """Where structlog hands that call back, in the thread."""
        return event()

    def is_enabled_for(self, level: int) -> bool:
        return level >= self.min_level

    def get_effective_level(self) -> int:
        return self.min_level
