"""`episode`: a stretch of an agent's work, with one state for all its tasks and threads."""

from __future__ import annotations

import concurrent.futures
import sys
import threading
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Self

import structlog

from ..format.values import format_trace, to_text
from .active import ActiveScope
from .state import UNBOUND, VARIABLES, SharedState


class episode:
    """A context manager that binds a state which all tasks and threads inside it share.

    With *announce*, it writes a history record at its start, at each change of `state`, and at
    its end, whose state is `finished`, `failed` or `cancelled`. Those records go under the agent
    and conversation in which the episode began, whoever makes the change.
    """

    def __init__(
        self,
        name: object,
        *,
        agent: str | None = UNBOUND,
        state: str = "running",
        announce: bool = True,
    ) -> None:
        self._name = to_text(name)
        self._announces = announce
        self._state = state
        self._shared = SharedState(_text_or_none(state))
        bindings: dict[str, object] = {"episode_state": self._shared}
        if agent is not UNBOUND:
            bindings["agent"] = UNBOUND if agent is None else agent
        self._visit = ActiveScope(bindings)
        self._home: Context | None = None
        self._has_ended = False
        # Held while announcing too, so that the records are in the order of the changes.
        self._lock = threading.RLock()

    @property
    def state(self) -> str:
        """The present state. Any task or thread may set it, until the episode has ended."""
        return self._state

    @state.setter
    def state(self, state: str) -> None:
        text = _text_or_none(state)
        with self._lock:
            if not self._has_ended and text != self._shared.text:
                self._state, self._shared.text = state, text
                self._announce(f"has changed state to {text} in episode {self._name}.")

    def __enter__(self) -> Self:
        with self._lock:
            if self._home is not None or self._has_ended:
                raise RuntimeError(
                    f"episode {self._name} has been entered before; call episode() again"
                )
            self._visit.__enter__()
            self._home = copy_context()
            self._announce(f"has started episode {self._name}.")
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # First, so that the error remembers the state in which it was raised.
        self._visit.__exit__(kind, error, traceback)
        with self._lock:
            outcome = _outcome(error)
            if outcome == "finished" and self._shared.text in ("failed", "cancelled"):
                outcome = self._shared.text
            self._state = self._shared.text = outcome
            self._has_ended = True
            self._announce(f"has {outcome} episode {self._name}.")
            self._home = None

    def _announce(self, text: str) -> None:
        if self._announces and self._home is not None:
            self._home.copy().run(_write_history, text, self._shared.text)


def _text_or_none(state: object) -> str | None:
    return None if state is None else to_text(state)


def _outcome(error: BaseException | None) -> str:
    if error is None:
        return "finished"
    if isinstance(error, SystemExit):
        return "failed" if error.code else "finished"
    # asyncio's and trio's cancellations, Ctrl-C and a generator's closing are no `Exception`s.
    if isinstance(error, BaseExceptionGroup):
        return "failed" if any(_outcome(e) == "failed" for e in error.exceptions) else "cancelled"
    if isinstance(error, Exception) and not isinstance(error, concurrent.futures.CancelledError):
        return "failed"
    return "cancelled"


def _write_history(text: str, state: str | None) -> None:
    # As text, since the record may be rendered later, behind a queue.
    VARIABLES["episode_state"].set(state)
    try:
        structlog.get_logger().info(text, history=True)
    except Exception as error:
        with suppress(Exception):
            sys.stderr.write(
                f"structlog-agentrecords: could not log {text!r}\n{format_trace(error)}\n"
            )
