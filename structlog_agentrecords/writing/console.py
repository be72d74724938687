"""The console output of `configure`."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

from structlog.dev import ConsoleRenderer

from ..format.grammar import CONTINUATION, LEVEL_OF_NAME
from ..format.times import Clock
from ..format.values import format_trace, to_json, to_text
from ..format.visible import encodable, visible_line, visible_text


class Console:
    """The wrapped logger: prints to the present `sys.stdout`, and never raises."""

    def __init__(self, name: object = None, *_: object) -> None:
        self.name = name

    def msg(self, message: object = None, /, **_: object) -> None:
        if message is None:
            return
        try:
            sys.stdout.write(encodable(f"{message}\n", sys.stdout.encoding))
            sys.stdout.flush()
        except Exception:  # a closed pipe, or a signal handler that interrupted a print
            return

    debug = info = warning = warn = error = exception = critical = fatal = log = msg


class ConsoleLine:
    """structlog's console look, with no control character from the event and no locals."""

    def __init__(self) -> None:
        is_terminal = sys.stdout is not None and sys.stdout.isatty()
        # On Windows, structlog's colours need another package.
        colors = is_terminal and not os.environ.get("NO_COLOR") and os.name != "nt"
        self._render = ConsoleRenderer(colors=colors, repr_native_str=True)
        self._clock = Clock(None)

    def __call__(self, method_name: str, event_dict: Mapping[str, Any]) -> str:
        given = {**event_dict, "timestamp": self._clock.now()}
        trace = format_trace(given.pop("exc_info", None))
        event = {visible_line(key): value for key, value in to_json(given).items()}
        event["level"] = event.get("level") or LEVEL_OF_NAME.get(method_name, method_name)
        if trace is not None:
            event["exception"] = trace
        # These are the keys whose values structlog prints without `repr`.
        for key in ("level", "logger", "logger_name"):
            if event.get(key) is not None:
                event[key] = visible_line(to_text(event[key]))
        for key in ("event", "exception", "stack"):
            if event.get(key) is not None:
                event[key] = visible_text(to_text(event[key]))
        event["event"] = (event.get("event") or "").replace("\n", CONTINUATION)
        return self._render(None, method_name, event)
