"""Telling new messages from those that a framework sends to the model again."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Sequence

from ..format.chat import Record
from ..format.messages import first_text, message_role, message_text
from ..format.values import to_text
from ..format.vendors import message_records

# A run that stops short of a reply leaves messages which the next run will send as if they were
# new. Their hashes are all that outlives a run.
_unanswered: deque[int] = deque(maxlen=1000)


class Dialogue:
    """What one run has recorded. Nodes of a graph and agents that hand off share one.

    All that precedes a history's last reply was recorded before that reply, by this run or an
    earlier one. So only the messages after it are looked at, however long the history is.
    """

    def __init__(self, conversation: object) -> None:
        self._conversation = to_text(conversation)
        self._recorded: set[int] = set()
        self._since_reply: list[int] = []
        self.open_calls: dict[str, str] = {}
        """The name of each tool call that has no result yet, by its id."""
        self.has_reply = False
        self.lock = threading.RLock()

    def new_records(self, history: Sequence[object]) -> list[Record]:
        """The records for what *history* adds. Instructions are left out."""
        tail: list[tuple[object, Record]] = []
        start = len(history)
        while start:
            message = history[start - 1]
            records = message_records(message)
            if any(record.get("role") == "assistant" for record in records):
                break
            tail[:0] = [
                (message, r) for r in records if r.get("role") not in ("system", "developer")
            ]
            start -= 1
        last_user = max((n for n, (_, r) in enumerate(tail) if r.get("role") == "user"), default=-1)
        # A user may say the same twice, so a text is known by how often it has been said.
        earlier = history[:start] if last_user >= 0 else ()
        said = Counter(message_text(m) for m in earlier if message_role(m) == "user")
        new = []
        for index, (message, record) in enumerate(tail):
            if record.get("role") == "tool":
                # A result that a user's message follows is the end of an earlier run.
                call_id = record.get("tool_call_id")
                is_old = index < last_user and call_id not in self.open_calls
                key = self._key(call_id)
                is_carried = call_id not in self.open_calls and key in _unanswered
                if not (is_old or is_carried or key in self._recorded):
                    new += self.result(record)
                continue
            said[record["event"]] += 1
            key = self._key(record["event"], said[record["event"]], repr(record.get("parts")))
            # Without an id, the last message is taken as said anew: the user may be retrying.
            message_id = first_text(message, "id")
            identity = self._key(message_id, key) if message_id else key
            is_old = (message_id or index < last_user) and identity in _unanswered
            if key not in self._recorded and not is_old:
                new.append(record)
            self._note(key, identity)
        return new

    def reply(self, record: Record) -> None:
        self.has_reply = True
        self._since_reply.clear()
        for call in record.get("tool_calls", ()):
            if isinstance(call.get("id"), str):
                self.open_calls[call["id"]] = call.get("name")
                self._recorded.discard(self._key(call["id"]))  # Some models use an id again.

    def result(self, record: Record) -> list[Record]:
        """A tool's result, paired with its call; nothing if it is not to be recorded."""
        call_id = record.get("tool_call_id")
        if call_id is None:
            named = (key for key, name in self.open_calls.items() if name == record.get("tool"))
            if (call_id := next(named, None)) is None:
                # If it answers one of the open calls, the next history will say which.
                return [] if self.open_calls else [record]
        # A node that is resumed runs its tools again, those that had finished included.
        paired = self._key(call_id, "paired")
        self._note(self._key(call_id))
        if call_id in self.open_calls:
            record = {"tool": self.open_calls.pop(call_id), **record}
            self._recorded.add(paired)
        elif not self.has_reply and paired in _unanswered:
            return []
        return [{**record, "tool_call_id": call_id}]

    def close(self, *, is_finished: bool) -> None:
        _unanswered.extend(self._since_reply if is_finished else self._recorded)
        self._recorded.clear()
        self._since_reply.clear()

    def _key(self, *parts: object) -> int:
        return hash((self._conversation, *parts))

    def _note(self, *keys: int) -> None:
        self._recorded.update(keys)
        self._since_reply += keys
