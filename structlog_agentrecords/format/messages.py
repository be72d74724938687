"""The role and text of chat messages, whichever library made them.

The LibreFang hook loads this module, so it imports nothing that is slow to load.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

ROLES = ("system", "developer", "user", "assistant", "tool")

_ROLES = {
    # LangChain
    "human": "user",
    "HumanMessageChunk": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    # pydantic-ai
    "request": "user",
    "response": "assistant",
}
# Where each kind of block keeps its text. Tool calls and results, thinking and images are absent.
_TEXT_KEYS = {
    None: "text",
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "refusal": "refusal",
    "user-prompt": "content",
    "text-content": "content",
}


def is_message(event: Mapping[str, object]) -> bool:
    """Whether *event* is a message record: a history record with one of the `ROLES`."""
    role = event.get("role")
    return event.get("history") is True and isinstance(role, str) and role in ROLES


def list_messages(messages: object) -> list[object]:
    """*messages* as a list. Raises `TypeError` if they can be no conversation."""
    if messages is None:
        return []
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    # A pydantic model is iterable too, over its fields.
    if isinstance(messages, Mapping) or hasattr(messages, "content") or hasattr(messages, "parts"):
        return [messages]
    if isinstance(messages, Iterable) and not isinstance(messages, bytes):
        return list(messages)
    raise TypeError(f"messages must be a list, not {type(messages).__name__}")


def message_role(message: object) -> str | None:
    """`user`, `assistant`, another role by its own name, or `None` if there is none."""
    try:
        message = _unwrap(message)
        role = _get(message, "role") or _get(message, "type") or _get(message, "kind")
        role = getattr(role, "value", role)
        return _ROLES.get(role, role) if isinstance(role, str) else None
    except Exception:
        return None


def message_text(message: object) -> str | None:
    """What the message says, with LF between its text blocks; `None` if it has no text."""
    try:
        message = _unwrap(message)
        content = _get(message, "content")
        # Beside a tool call, an empty string only fills the place.
        if isinstance(content, str) and (content or not _get(message, "tool_calls")):
            return str.__str__(content)
        texts = _texts_in(content or _get(message, "parts") or _get(message, "refusal"))
        return "\n".join(text for text in texts if text) or None
    except Exception:
        return None


def _texts_in(content: object) -> list[str]:
    if content is None:
        return []
    if isinstance(content, str):
        return [content]
    if isinstance(content, list | tuple):
        return [text for block in content for text in _texts_in(block)]
    kind = _get(content, "part_kind") or _get(content, "type") or _get(content, "kind")
    if not isinstance(kind, str | None) or kind not in _TEXT_KEYS:
        return []
    text = _get(content, _TEXT_KEYS[kind])
    # pydantic-ai's text parts keep theirs in `content`.
    return _texts_in(_get(content, "content") if text is None and kind == "text" else text)


def _unwrap(message: object) -> object:
    """LangChain's pairs and its two serialized forms, as messages like any other."""
    if isinstance(message, list | tuple) and len(message) == 2 and not hasattr(message, "role"):
        return {"role": message[0], "content": message[1]}
    if isinstance(message, dict) and "content" not in message:
        inner = message.get("data") or message.get("kwargs")
        if isinstance(inner, dict):
            return {"type": message.get("type"), "role": message.get("role"), **inner}
    return message


def _get(item: object, name: str) -> object:
    return item.get(name) if isinstance(item, dict | Mapping) else getattr(item, name, None)
