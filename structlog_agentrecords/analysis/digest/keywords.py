"""Keywords: identifiers first, then the names, amounts and words that are used most."""

from __future__ import annotations

import re
from collections import Counter

from .text import FILLER, Said, stem, straighten

_MAX_KEYWORDS = 10
_MAX_CHARS = 200
# A list of options can have dozens of identifiers, so past this only the user's own count.
_MAX_UNASKED_IDENTIFIERS = 6
_WEIGHTS = {"user": 3, "arguments": 2, "assistant": 1}

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_TOKEN = re.compile(
    rf"""https?://[^\s<>"')\]*]+|{_MONTH} \d\d?(?=(?:st|nd|rd|th)?\b)"""
    r"|(?<!\w')(?<!\w)[#$€£/]?\w(?:[\w@./+-]|(?<=\d)[,:](?=\d))*"
)
# Masks, a JSON object's keys and JSON's escapes are nobody's words.
_NOISE = re.compile(r'\[redacted:[\w-]+\]|"\w+" ?:|\\[nt]')
_AMOUNT = re.compile(
    rf"[$€£][\d,.]+\w?|{_MONTH} \d+|\d{{4}}-\d\d-\d\d[T\d:.Z+-]*"
    r"|\d{1,4}(?:[,.:/]\d+)*(?:st|nd|rd|th|[ap]m|[AP]M|[a-z]{1,2}|-[a-z]+)?"
)
_CODE = re.compile(r"[A-Z]{5,}")
_IDENTIFIER = re.compile(r"\d|[^\W_][_@]\w|[a-z][A-Z]|\w\w\.[a-z]\w|://")


def find_keywords(said: list[Said]) -> list[str]:
    identifiers: Counter[str] = Counter()
    others: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    asked: set[str] = set()
    uses = [(role, token) for role, text in said for token in _tokens(text)]
    # Capitals alone may be shouting, but not once they are passed to a tool.
    codes = {token for role, token in uses if role == "arguments" and _CODE.fullmatch(token)}
    for role, token in uses:
        if token in codes or _is_identifier(token, role):
            identifiers[token] += _WEIGHTS[role]
            if role == "user":
                asked.add(token)
        elif role != "arguments" and len(token) > 2:
            key = stem(token.lower())
            others[key] += _WEIGHTS[role]
            # A word that is ever written in lower case is no name.
            if key not in spellings or (token.islower() and not spellings[key].islower()):
                spellings[key] = token
    ranked = sorted(identifiers, key=lambda each: (each in asked, identifiers[each]), reverse=True)
    first = ranked[: max(len(asked), _MAX_UNASKED_IDENTIFIERS)]
    return (first + [spellings[key] for key, _ in others.most_common(_MAX_KEYWORDS)])[
        :_MAX_KEYWORDS
    ]


def _tokens(text: str) -> list[str]:
    """Each one once, so that no long list outweighs the conversation."""
    found = _TOKEN.findall(_NOISE.sub(" ", straighten(text)))
    tokens = dict.fromkeys(token.rstrip(".,:;!?/+-") for token in found)
    return [token for token in tokens if len(token) <= _MAX_CHARS and token.lower() not in FILLER]


def _is_identifier(token: str, role: str) -> bool:
    if role == "arguments" and token.replace("_", "").isalpha():  # An option, such as "one_way".
        return False
    return _IDENTIFIER.search(token) is not None and not _AMOUNT.fullmatch(token)
