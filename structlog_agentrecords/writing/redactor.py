"""The processor that keeps credentials and personal data out of events."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from operator import is_
from typing import Any

from ..format.messages import list_messages, message_role, message_text
from ..format.values import MAX_DEPTH, format_trace, interpolate, to_json, to_text, unique_key
from .patterns import (
    BARE_NUMBER,
    INJECTION,
    MASK,
    RULES,
    Rule,
    kind_of_name,
    marked_span,
)

_INJECTION_FLAG = "prompt_injection"
_KINDS = frozenset({_INJECTION_FLAG, *(rule.kind for rule in RULES)})
_FAILED = "[redacted:error]"
# What places an event. `history` and `turn` need no entry: `True` has nothing to mask, and any
# other value of theirs is written as a field.
_UNTOUCHED = frozenset(
    {"agent", "conversation", "episode_state", "timestamp", "level", "_record", "_from_structlog"}
)
_CARD_NUMBERS = range(10**12, 10**19)
_ALWAYS = re.compile("")


class Redactor:
    """Processor that masks credentials and personal data as `[redacted:KIND]`.

    It is best effort. It never raises or changes the caller's objects, and a value that
    it cannot examine becomes `[redacted:error]`.

    Args:
        disable: Kinds not to look for, such as `["email", "prompt_injection"]`.
        patterns: Further kinds, each with a regular expression. If that has a group
            named `secret`, only the group is masked.
    """

    def __init__(
        self,
        *,
        disable: Iterable[str] = (),
        patterns: Mapping[str, str | re.Pattern[str]] | None = None,
    ) -> None:
        disabled = {disable} if isinstance(disable, str) else set(disable)
        if unknown := disabled - _KINDS:
            raise ValueError(
                f"cannot disable {', '.join(sorted(map(repr, unknown)))}: "
                f"the kinds are {', '.join(sorted(_KINDS))}"
            )
        if not isinstance(patterns, Mapping | None):
            raise TypeError("patterns must map kinds to regular expressions")
        self._kinds = _KINDS - disabled
        self._rules = [rule for rule in RULES if rule.kind in self._kinds]
        self._own_rules = [_own_rule(kind, pattern) for kind, pattern in (patterns or {}).items()]

    def mask(self, text: str) -> str:
        """*text* with everything that this redactor finds in it masked."""
        if not isinstance(text, str):
            raise TypeError(f"mask() takes a str, not {type(text).__name__}")
        for rule in self._own_rules:
            # Only between masks: such a pattern may well match the word "redacted".
            pieces = MASK.split(text)
            pieces[::2] = [_apply(rule, piece) for piece in pieces[::2]]
            text = "".join(pieces)
        lowered = text.lower()
        for rule in self._rules:
            if rule.hint.search(lowered):
                text = _apply(rule, text)
        return text

    def __call__(
        self, logger: object, method_name: str, event_dict: Mapping[str, Any]
    ) -> dict[str, Any]:
        event = dict(event_dict)
        for key, expand in _EXPANSIONS:
            if key in event:
                try:
                    expand(event)
                except Exception:
                    event[key] = _FAILED
        walk = _Walk(self, self._kinds)
        masked = walk.event(event)
        if walk.saw_injection:
            _add_flag(masked)
        return masked


def _own_rule(kind: str, pattern: str | re.Pattern[str]) -> Rule:
    if not (isinstance(kind, str) and MASK.fullmatch(_mask_of(kind))):
        raise ValueError(f"a kind is up to 64 letters, digits, '_' or '-', not {kind!r}")
    if not isinstance(getattr(pattern, "pattern", pattern), str):
        raise TypeError(f"the pattern for {kind!r} must be text, not {pattern!r}")
    try:
        return Rule(kind, _ALWAYS, re.compile(pattern), marked_span)
    except re.error as error:
        raise ValueError(f"the pattern for {kind!r} is invalid: {error}") from None


def _mask_of(kind: str) -> str:
    return f"[redacted:{kind}]"


def _apply(rule: Rule, text: str) -> str:
    pieces: list[str] = []
    done = 0
    for match in rule.pattern.finditer(text):
        if match.start() < done:
            continue
        span = rule.span_of(match)
        if span and not MASK.fullmatch(text, *span):
            pieces += text[done : span[0]], _mask_of(rule.kind)
            done = span[1]
    return "".join([*pieces, text[done:]]) if pieces else text


def _expand_arguments(event: dict[str, Any]) -> None:
    """Fill in the message, since neither `password=%s` nor its argument is a secret alone."""
    arguments = event["positional_args"]
    # The message of a record from plain `logging` is filled in already.
    is_filled_in = event.get("_from_structlog") is False
    if is_filled_in or not isinstance(arguments, tuple | dict) or not arguments:
        return
    if "event" in event and (filled := interpolate(event["event"], arguments)) is not None:
        event["event"] = filled
        del event["positional_args"]


def _expand_exception(event: dict[str, Any]) -> None:
    """An exception here is written as a trace, with causes and notes that its `repr` omits."""
    if isinstance(event["exception"], BaseException):
        event["exception"] = format_trace(event["exception"])


def _expand_exc_info(event: dict[str, Any]) -> None:
    if (trace := format_trace(event.pop("exc_info"))) is not None:
        if event.get("exception") is not None:
            event[unique_key("exception_value", event)] = event["exception"]
        event["exception"] = trace


def _expand_turn(event: dict[str, Any]) -> None:
    """Keep what `TurnLog` reads: a masked `repr` of a message would have no role."""
    if event.get("turn") is True:
        event["messages"] = [
            {"role": message_role(message), "content": message_text(message)}
            for message in list_messages(event["messages"])
        ]


_EXPANSIONS = (
    ("positional_args", _expand_arguments),
    ("exception", _expand_exception),
    ("exc_info", _expand_exc_info),
    ("messages", _expand_turn),
)


def _add_flag(event: dict[str, Any]) -> None:
    flags = event.get("flags", [])
    if type(flags) not in (list, tuple):
        event[unique_key("flags", event)] = flags
        flags = []
    others = [flag for flag in flags if not (isinstance(flag, str) and flag == _INJECTION_FLAG)]
    event["flags"] = [*others, _INJECTION_FLAG]


class _Walk:
    """One pass over one event. A value with nothing to mask comes back as the same object."""

    def __init__(self, redactor: Redactor, kinds: frozenset[str]) -> None:
        self.saw_injection = False
        self._mask = redactor.mask
        self._kinds = kinds
        self._parents: set[int] = set()
        self._renamed = 0

    def event(self, event: dict[str, Any]) -> dict[str, Any]:
        masked: dict[str, Any] = {}
        for key, value in event.items():
            if key in _UNTOUCHED:
                masked[key] = value
                continue
            name = "field"
            try:
                name = self._key(key, event, masked)
                masked[name] = self._message(value) if key == "event" else self._member(key, value)
            except Exception:
                masked[unique_key(name, masked)] = _FAILED
        return masked

    def _message(self, message: object) -> object:
        masked = self._value(message)
        if masked is message or type(message) is str or type(masked) is not str:
            return masked
        # A message is written by `str`, where a field is written by `repr`.
        return self._text(to_text(message))

    def _text(self, text: str) -> str:
        if not self.saw_injection and _INJECTION_FLAG in self._kinds:
            self.saw_injection = INJECTION.search(text.lower()) is not None
        return self._mask(text)

    def _key(self, key: Any, *taken: Mapping[Any, Any]) -> Any:
        masked = self._value(key)
        if masked is key:
            return key
        name = first_choice = to_text(masked)
        while any(name in keys for keys in taken):
            self._renamed += 1
            name = f"{first_choice}#{self._renamed + 1}"
        return name

    def _member(self, key: object, value: object) -> object:
        name = key.decode("latin-1") if isinstance(key, bytes) else key
        kind = kind_of_name(name) if isinstance(name, str) else None
        if kind is None or kind not in self._kinds or value is None or isinstance(value, bool):
            return self._value(value)
        if isinstance(value, str) and (not value or MASK.fullmatch(value)):
            return value
        if kind == "secret" or BARE_NUMBER.fullmatch(to_text(value)):
            return _mask_of(kind)
        return self._value(value)

    def _value(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return self._text(value)
        if value is None or kind is bool or kind is float:
            return value
        if kind is int:
            return self._spelled(value, str(value)) if value in _CARD_NUMBERS else value
        if kind is bytes:
            text = value.decode(errors="surrogateescape")
            masked = self._text(text)
            return value if masked is text else masked.encode(errors="surrogateescape")
        if kind is dict or kind is list or kind is tuple:
            return self._container(value)
        return self._object(value)

    def _spelled(self, value: object, text: str) -> object:
        masked = self._text(text)
        return value if masked is text else masked

    def _container(self, container: Any) -> object:
        if id(container) in self._parents:
            return "<cycle>"
        if len(self._parents) >= MAX_DEPTH:
            return "<nested too deeply>"
        self._parents.add(id(container))
        try:
            if type(container) is dict:
                return self._dict(container)
            members = list(container)
            if type(container) is tuple and len(members) == 2:  # Such as an HTTP header.
                masked = [self._value(members[0]), self._member(*members)]
            else:
                masked = list(map(self._value, members))
            return container if all(map(is_, masked, members)) else type(container)(masked)
        finally:
            self._parents.remove(id(container))

    def _dict(self, original: dict[Any, Any]) -> object:
        members = original.copy()
        masked: dict[Any, Any] = {}
        for key, value in members.items():
            masked[self._key(key, members, masked)] = self._member(key, value)
        is_clean = all(map(is_, masked, members)) and all(
            map(is_, masked.values(), members.values())
        )
        return original if is_clean else masked

    def _object(self, value: object) -> object:
        """Renderers write an object as JSON, by `repr` or by `str`: all three must be clean."""
        plain = to_json(value)
        masked = self._value(plain)
        if masked is not plain:
            return masked
        for text in {to_text(value), to_text([value])[1:-1]}:
            if text != plain and self._text(text) is not text:
                return plain
        return value
