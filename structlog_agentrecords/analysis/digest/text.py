"""Sentences and words of English text. Every pattern takes time that is linear in the text."""

from __future__ import annotations

import re
from typing import NamedTuple

_POLITE_WORDS = """
    hello hi hey dear greetings good morning afternoon evening thanks thank please welcome bye
    goodbye cheers sorry sure ok okay alright great perfect wonderful awesome excellent certainly
    absolutely course glad happy appreciate worries oh ah wow well nice fine help assist assistance
"""
_COMMON_WORDS = """
    a about actually after again all already also am an and another any anything are as at back be
    because been before being both but by can cannot could day did do does doing done down each
    either else even ever everything few following for from further get give go going got had has
    have having he her here him his how however i if in instead into is it its just know later let
    like look looking lot make many may maybe me might more most much must my need needs next no not
    nothing now of off on once one only or other our out over own proceed provide quick quite really
    remind right said say see seems she should since so some something soon sounds still such take
    tell than that the their them then there these they thing things think this those though through
    to today tomorrow tonight too try um under until up us use using very want wanted was way we
    were what when where whether which while who why will with within without would yeah yes yet you
    same todo your don didn doesn isn wasn aren haven hasn won couldn wouldn shouldn
    never hear basically hope wondering
"""
POLITE = frozenset(_POLITE_WORDS.split())
FILLER = POLITE | frozenset(_COMMON_WORDS.split())

_WORD = re.compile(r"(?<!\w')\b\w+")  # It leaves out the endings of "I'll" and "Ann's".
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[DM][rs]\.)(?<!\bMrs\.)(?<!\b[A-Za-z]\.[a-z]\.)(?<!\bvs\.) |(?<=[。！？])"
)
_BULLET = re.compile(r"(?:[-*•>]|#{1,6}|\d{1,3}[.)]) ")


class Said(NamedTuple):
    """What the `user` or the `assistant` said, or a tool call's `arguments`."""

    role: str
    text: str


def sentences(text: str) -> list[str]:
    """The sentences of *text*, without its list markers and its fenced code."""
    found = []
    for line in "\n".join(text.split("```")[::2]).splitlines():
        spaced = " ".join(line.split())
        bullet = _BULLET.match(spaced)
        found += _SENTENCE_END.split(spaced[bullet.end() if bullet else 0 :])
    return [sentence.strip() for sentence in found if _WORD.search(sentence)]


def straighten(text: str) -> str:
    return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def words(text: str) -> list[str]:
    return _WORD.findall(straighten(text).lower())


def stems(text: str) -> list[str]:
    """The words that carry meaning, each in a form that its inflections share."""
    return [stem(word) for word in words(text) if word not in FILLER]


def stem(word: str) -> str:
    if len(word) <= 3 or not word.isalpha():
        return word
    root = re.sub(r"(?<=..)(?:ing|ed|es|e|(?<!s)s)$", "", word)
    # "cancelled" meets "cancel", and "replied" meets "reply".
    return root[:-1] if len(root) > 3 and (root[-1] == root[-2] or root[-1] in "iy") else root


def cut(text: str, max_chars: int) -> str:
    """*text*, or as many of its words as fit before an ellipsis."""
    if len(text) <= max_chars:
        return text
    whole_words = text[:max_chars].rpartition(" ")[0]
    return (whole_words if 2 * len(whole_words) > max_chars else text[: max_chars - 1]) + "…"
