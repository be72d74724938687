"""An extractive summary: the request, the ending, and the weightiest sentences between them."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import NamedTuple

from .text import POLITE, Said, cut, sentences, stems, straighten, words

_GREETING = re.compile(
    r"(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: \w+)?[,:] ", re.IGNORECASE
)
_COURTESY = re.compile(
    r"""
    if\ (?:you\ (?:have|need)|there(?:'s|\ is|\ are))\ (?:any|further|more)
    | (?:\w+,\ )? that(?:'s|\ is|\ will\ be|'ll\ be)\ (?:all|it)\b [^,]*$
    # A farewell, unless it has a number or a code in it.
    | (?:please\ |just\ )?
      (?: let\ me\ know\ if\ (?:you|there)|feel\ free|don't\ hesitate|safe\ travels|enjoy\ your
        | (?:is\ there\ )?anything\ else|have\ an?\ \w+\ (?:day|trip|flight|evening|week)
      ) \D*$
    # A politeness, unless a further clause follows it.
    | (?: (?:\w+,\ )?thank(?:s|\ you)(?:\ \w+){0,2}\ for|i\ (?:really\ )?appreciate|no\ problem
        | (?:i\ )?hope\ (?:you|th)|i\ understand\ your|i\ apologi[sz]e\ for|(?:talk\ to|see)\ you
        | how\ (?:can|may)\ i\ (?:help|assist)|take\ care\b(?!\ of)
        | (?:i'm\ )?(?:sorry|glad)\ to\ hear
      ) [^,;:\d]*$
    # A greeting with a name.
    | (?:my\ name\ is|hi|hello|hey|thanks|thank\ you|you're\ welcome),?
      (?:\ (?-i:[A-Z][a-z]+)){1,2} [.!]?$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_REQUEST = re.compile(
    r"\b(?:need|want|'d like|would like|looking|trying|(?:can|could|would) you|please|help)\b|\?",
    re.IGNORECASE,
)
_OUTCOME = re.compile(
    r"\b(?:(?:has|have|'ve) (?:been |now )?\w+ed|(?:has|have) been|successfully|unfortunately"
    r"|unable|cannot|can't|is (?:now|confirmed|booked|done)|decided|agreed|let's|instead)\b",
    re.IGNORECASE,
)


class _Sentence(NamedTuple):
    position: int
    message: int
    role: str
    text: str
    stems: frozenset[str]


def summarize(said: list[Said], max_chars: int) -> str:
    found = _sentences_of(said)
    required = _request_and_ending(found)
    chosen = _fit(required, max_chars)
    room = max_chars - len(" ".join(chosen.values()))
    covered = set().union(*(sentence.stems for sentence in required))
    for sentence in _by_weight(found, {sentence.message for sentence in required}):
        if len(sentence.text) < room and 2 * len(sentence.stems - covered) > len(sentence.stems):
            chosen[sentence.position] = sentence.text
            covered |= sentence.stems
            room -= len(sentence.text) + 1
    texts = [chosen[position] for position in sorted(chosen)]
    return "".join(text + (" " if text[-1] in ".!?" else "\n") for text in texts)[:-1][:max_chars]


def _sentences_of(said: list[Said]) -> list[_Sentence]:
    found: list[_Sentence] = []
    for message, (role, whole) in enumerate(said):
        for sentence in sentences(whole):
            greeting = _GREETING.match(sentence)
            text = sentence[greeting.end() if greeting else 0 :]
            meaning = frozenset(stems(text))
            is_polite = not meaning and not POLITE.isdisjoint(words(text))
            if not is_polite and not _COURTESY.match(straighten(text)):
                found.append(_Sentence(len(found), message, role, text, meaning))
    return found


def _request_and_ending(found: list[_Sentence]) -> list[_Sentence]:
    """The user's first request, the last reply, and the user's last word if it came later."""
    asked = [sentence for sentence in found if sentence.role == "user" and sentence.stems]
    replies = [sentence for sentence in found if sentence.role == "assistant"]
    required = [_pick(asked or found, 0, _REQUEST), _pick(replies, -1, _OUTCOME)]
    if asked and (not replies or asked[-1].position > replies[-1].position):
        required.append(_pick(asked, -1, _REQUEST))
    return sorted({sentence for sentence in required if sentence is not None})


def _pick(found: list[_Sentence], end: int, cue: re.Pattern[str]) -> _Sentence | None:
    """Of the message at that *end* of *found*, the first sentence with the *cue*.

    Without one it is the first sentence of a request, or the fullest statement of an ending.
    """

    def rank(sentence: _Sentence) -> tuple[bool, bool, int]:
        if sentence.stems and cue.search(sentence.text):
            return True, True, 0
        is_statement = _is_prose(sentence) and not sentence.text.endswith("?")
        return (False, is_statement, len(sentence.stems)) if end else (False, False, 0)

    message = [sentence for sentence in found if sentence.message == found[end].message]
    return max(message, key=rank, default=None)


def _fit(required: list[_Sentence], max_chars: int) -> dict[int, str]:
    """Their texts by position. Those that are too long share what the others leave."""
    texts = {}
    room = max_chars + 1  # The last one needs no space after it.
    for done, sentence in enumerate(sorted(required, key=lambda s: len(s.text))):
        texts[sentence.position] = cut(sentence.text, max(room // (len(required) - done) - 1, 1))
        room -= len(texts[sentence.position]) + 1
    return texts


def _by_weight(found: list[_Sentence], end_messages: set[int]) -> list[_Sentence]:
    """A sentence weighs more the more messages use its words, for its length."""
    uses = Counter(stem for _, stem in {(s.message, stem) for s in found for stem in s.stems})
    # A long message most often has its point in its first or its last sentence.
    ends = [[s.position for s in found if s.message == message] for message in end_messages]
    edges = {positions[side] for positions in ends for side in (0, -1)}

    def weight(sentence: _Sentence) -> float:
        shared = sum(uses[stem] ** 0.5 for stem in sentence.stems) / len(sentence.text) ** 0.5
        is_users = sentence.role == "user"
        factors = [
            (3.0, sentence.message in end_messages),
            (3.0, sentence.position in edges),
            (1.5, bool((_REQUEST if is_users else _OUTCOME).search(sentence.text))),
            (0.5, not is_users and sentence.text.endswith("?")),
        ]
        return float(shared * math.prod(factor for factor, applies in factors if applies))

    return sorted(filter(_is_prose, found), key=weight, reverse=True)


def _is_prose(sentence: _Sentence) -> bool:
    """A heading, a line of data or an item of a list says little alone. Users often omit stops."""
    is_whole = sentence.role == "user" or sentence.text.rstrip('*")')[-1] in ".!?"
    return is_whole and len(sentence.stems) > 1 and sentence.text[0] not in '{["|<'
