"""Where the running code is: its agent, conversation and episode.

The three keys lie in structlog's context variables, as plain values. Two things cannot be kept
there: an episode's state, which another task may change, and a framework's run, which is reported
through callbacks that may bind nothing. A `Position` holds both. It notes what the variables held
when it was made, so a value that is bound later wins over it.
"""

from __future__ import annotations

import os
from base64 import b32encode
from collections.abc import Callable, Mapping
from contextvars import Context, ContextVar
from itertools import count
from typing import Any, NamedTuple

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
_AGENT, _CONVERSATION, _STATE = VARIABLES.values()

next_serial = count(1).__next__
"""Orders positions, and exceptions among them."""


def distinct(value: object) -> object:
    """*value*, and for text a new object, so that `is` tells it from the same text of others."""
    return f"{value} "[:-1] if type(value) is str else value


class SharedEpisode:
    """What all tasks and threads of one episode see of it."""

    __slots__ = ("_bound", "id", "state")

    def __init__(self, state: str | None) -> None:
        self.id = b32encode(os.urandom(10))[:12].decode().lower()
        self.state = state
        self._bound: dict[str | None, object] = {}

    def state_to_bind(self) -> object:
        return self._bound.setdefault(self.state, distinct(self.state))

    def has_bound(self, state: object) -> bool:
        """Whether *state* came from `state_to_bind`, now or earlier."""
        return type(state) is str and self._bound.get(state) is state


class Position(NamedTuple):
    agent: object
    conversation: object
    state: object
    """The episode itself, for as long as the state is the episode's."""
    episode: SharedEpisode | None
    bound: tuple[object, object, object]
    serial: int

    def bindings(self) -> dict[str, object]:
        return {"agent": self.agent, "conversation": self.conversation, "episode_state": self.state}


_NOWHERE = Position(UNBOUND, UNBOUND, UNBOUND, None, (UNBOUND, UNBOUND, UNBOUND), 0)

# No name here may start with "structlog_", or it would be merged into events.
SCOPE_POSITION: ContextVar[Position] = ContextVar("agentrecords_position", default=_NOWHERE)

RUN_FINDERS: list[Callable[[], Position | None]] = []
"""Each asks a framework which of its runs the present code is in. None of them may raise."""


def resolve(
    agent: object, conversation: object, state: object
) -> tuple[object, object, object, SharedEpisode | None]:
    """The present agent, conversation, state and episode, given what the variables hold."""
    position = SCOPE_POSITION.get()
    for find_run in RUN_FINDERS:
        # Of two positions that both hold here, the later is the inner one.
        if (run := find_run()) is not None and run.serial > position.serial:
            position = run
    episode = position.episode
    then_agent, then_conversation, then_state = position.bound
    if agent is then_agent:
        agent = position.agent
    if conversation is then_conversation:
        conversation = position.conversation
    if state is then_state:
        state = position.state
    elif episode is not None and episode.has_bound(state):
        state = episode
    return agent, conversation, state, None if state is UNBOUND else episode


def position_here(bindings: Mapping[str, object]) -> Position:
    """The present position, with *bindings* in place of its keys. This binds nothing."""
    bound = _AGENT.get(), _CONVERSATION.get(), _STATE.get()
    agent, conversation, state, episode = resolve(*bound)
    state = bindings.get("episode_state", state)
    return Position(
        bindings.get("agent", agent),
        bindings.get("conversation", conversation),
        state,
        state if type(state) is SharedEpisode else None if state is UNBOUND else episode,
        bound,
        next_serial(),
    )
