r"""What secrets, personal data and injection phrases look like in text.

Every pattern must take linear time. So each unbounded repeat either cannot fail once it
has begun, or can begin only at the start of the run of characters that it covers.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

Span = tuple[int, int]

_MASK = r"\[redacted:[\w-]{1,64}\]"
MASK = re.compile(f"({_MASK})")


def marked_span(match: re.Match[str]) -> Span | None:
    """The group `secret` if the pattern has one, otherwise the whole match."""
    start, end = match.span("secret" if "secret" in match.re.groupindex else 0)
    return (start, end) if start < end else None


class Rule(NamedTuple):
    kind: str
    hint: re.Pattern[str]
    """Quick to search for, and found in the lower-cased text wherever *pattern* can match."""
    pattern: re.Pattern[str]
    span_of: Callable[[re.Match[str]], Span | None]


def _rule(
    kind: str,
    hint: str,
    pattern: str,
    span_of: Callable[[re.Match[str]], Span | None] = marked_span,
) -> Rule:
    return Rule(kind, re.compile(hint), re.compile(pattern, re.ASCII), span_of)


def _not_after(characters: str) -> str:
    r"""The start of a word. In a repr or in JSON, the `n` of `\n` is no part of one."""
    return rf"(?:(?<![{characters}])|(?<=\\[nrt]))"


_WORD_START = _not_after("A-Za-z0-9")
# Not the fraction of a decimal, nor the tail of a version, a date or a UUID.
_NUMBER_START = rf"(?=[\d(+]){_WORD_START}(?<!\d[.-])"
_NUMBER_END = r"(?![A-Za-wyz0-9]|[.-]\d)"  # An x may start a phone's extension.

# Names

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"(?:(?:password|passwd|passphrase|secret|credential|cookie)s?|token|authorization"
    r"|(?:api|access|secret|private|signing|encryption|master|account|subscription)_?keys?"
    r"|secret_key_base|(?:^|_)pwd|(?:db|smtp|mail|user|admin)_?pass)$"
)
_SECRET_NAME_HINT = "pass|pwd|secret|token|key|cookie|credential|authorization"
# The tokens of language models, parsers and paged APIs.
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:[be]os|pad|unk|sep|cls|mask|stop|first|last|next|max|per|page|continuation"
    r"|invalid|expired|unexpected)_token$"
)
_NUMBER_NAME = re.compile(r"(?:^|_)(?:(?:tele)?(phone)|(ssn))(?:_number)?$")
_LONGEST_NAME = 64

BARE_NUMBER = re.compile(r"\+?[\d ().-]{7,24}")


def kind_of_name(name: str) -> str | None:
    """The kind of value that a key's name announces, if any."""
    return _kind_of_ending(name[-_LONGEST_NAME:])


@lru_cache(maxsize=4096)
def _kind_of_ending(name: str) -> str | None:
    words = "_".join(_NAME_WORD.findall(name)).lower()
    if number := _NUMBER_NAME.search(words):
        return number[1] or number[2]
    is_harmless = name == "PWD" or _HARMLESS_NAME.search(words)
    return "secret" if _SECRET_NAME.search(words) and not is_harmless else None


# Values of secret-named keys

_ASSIGNMENT = (
    r"(?<![\w-])(?=(?P<flag>--)?)(?P<name>(?i:(?:api|access|secret) (?=key))?[\w-]++)"
    r"""(?:(?:\\{0,3}["'])?\]?[ \t]*+(?:: ?str ?=|=>|:=|=(?!=)|:(?!:))|(?(flag)[ ](?!-)|(?!)))"""
    r"[ \t]*+"
)
_VALUE_END = r"""(?=[&;,][\w-]{1,40}=|,["']|\\?["'][,}\]]|["',:;)\]}]{0,8}(?:\s|\Z))"""
_NO_VALUE = re.compile(
    r"(?:None|null|[Tt]rue|[Ff]alse|str|bytes|\*{1,64}|\$[A-Z_]{1,64}|\$?\{\w{0,64}\}|\[\])"
    rf"{_VALUE_END}"
    r"|\[redacted:url_password\]@"  # The user was `x-access-token`; the host follows.
    # Source code, as in a trace: an attribute, a call or a subscript.
    r"|(?:self|cls|args|config|settings)\.[A-Za-z_]"
    r"|(?:await )?[A-Za-z_][A-Za-z_.]{0,80}+[(\[]"
    r"""(?:[)"'\n]|\d\]|[a-z_][\w.]{0,80}+(?:[,=(]|[)\]](?!\w)))"""
)
_VALUE = re.compile(
    r'''[bfru]?(?:"""(.*?)(?:"""|\Z)|"((?:[^"\\\n]|\\.)*)'''
    r"""|'((?:[^'\\\n]|\\.)*)|(\\{1,3}["'])(.*?)(?:(?<!\\)\4|\n|\Z))"""
    r"|(?!\[redacted:)(\[[^\]]*\]?|\{[^}]*\}?|\([^)]*\)\S*)"
    rf"|(?:(?i:Bearer|Basic|Token|Bot) +)?((?:{_MASK}|\S)\S*?){_VALUE_END}",
    re.DOTALL,
)
_COOKIES = re.compile(r"[\w.-]{1,64}=[^\s;]*(?:; ?[^\s;]+)*")


def _assigned_secret(match: re.Match[str]) -> Span | None:
    name, text, start = match["name"], match.string, match.end()
    if kind_of_name(name) != "secret" or _NO_VALUE.match(text, start):
        return None
    if "cookie" in name.lower() and (cookies := _COOKIES.match(text, start)):
        return cookies.span()
    value = _VALUE.match(text, start)
    if value is None:
        return None
    start, end = value.span(value.lastindex or 0)
    return (start, end) if start < end else None


# Keys and tokens

_KEY_SHAPES = (
    r"sk-[\w-]{16,}",  # OpenAI, Anthropic and their imitators
    r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,}",  # Stripe
    r"(?:AKIA|ASIA)[A-Z0-9]{16,}",  # AWS
    r"(?:AIza|ya29\.|GOCSPX-)[\w-]{20,}",  # Google
    r"(?:gh[pousr]_|github_pat_)\w{20,}",
    r"glpat-[\w-]{16,}",  # GitLab
    r"(?:xox[abeprs]|xapp)-[\w-]{10,}",  # Slack
    r"(?:hf_|gsk_|npm_|r8_|xai-|pplx-)[A-Za-z0-9]{30,}",
    r"pypi-AgE[\w-]{30,}",
    r"SG\.[\w-]{16,64}\.[\w-]{16,}",  # SendGrid
)
_KEY = rf"{_WORD_START}(?:{'|'.join(_KEY_SHAPES)})"
_KEY_HINT = r"[_-][a-z0-9]|a[ks]ia|aiza|ya29|sg\."
_HYPHENATED_WORDS = re.compile(r"sk(?:-[a-z]{1,15})+")


def _key(match: re.Match[str]) -> Span | None:
    return None if _HYPHENATED_WORDS.fullmatch(match[0]) else match.span()


_PEM_LABEL = r"[A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
# A block that was cut short is still secret.
_PRIVATE_KEY = rf"-----BEGIN {_PEM_LABEL}(?s:.*?)(?:-----END {_PEM_LABEL}|\Z)"
_URL_PASSWORD = r"""://[^\s:/\["]*+:(?!\d{1,5}[/?,'])(?P<secret>[^\s/"]+|[^\s@"]{1,128}+)@"""
# The second branch uses up a run that is no token, so that it is read only once.
_JWT = r"(?P<secret>eyJ[\w-]{5,}+\.[\w-]{2,}+\.[\w-]*+(?:\.[\w-]{8,}+){0,2})|eyJ[\w-]*"
_BEARER = (
    r"(?i:bearer)[ \t]++(?![A-Z]?[a-z]{1,15}[.=]?(?![\w.~+/=-]))"
    r"(?P<secret>[\w.~+/-]{5,}[\w~+/-]=*)"
)
_SPOKEN_PASSWORD = r"(?i:password is:?) (?=[^\s\d]{0,32}\d)(?P<secret>\S{4,}?)(?=[.,]?(?:\s|\Z))"

# Personal data

# Latin, Greek and Cyrillic: scripts without spaces would take the whole sentence along.
_LETTER = r"A-Za-z\u00c0-\u052f"
_MAILBOX = rf"{_LETTER}0-9_.+'-"
_EMAIL = (
    rf"{_not_after(_MAILBOX)}(?!(?<=\\)[nrt])(?:b(?='))?['.]*+"
    rf"(?P<secret>[{_MAILBOX}]++(?:@|%40)"
    rf"(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,10}}[{_LETTER}]{{2,24}})"
)
# An SSH remote, a version, an image's density, a file name.
_NO_EMAIL = re.compile(
    r"^git@|@v?\d+\.\d|@\dx\.|\.(?:png|jpe?g|gif|svg|webp|avif|js|css|service)$", re.IGNORECASE
)


def _email(match: re.Match[str]) -> Span | None:
    return None if _NO_EMAIL.search(match["secret"]) else match.span("secret")


# Leading digits and lengths that card networks issue; timestamps start with 1 or 20.
_ISSUED = re.compile(r"4\d{12}|3[04689]\d{12,13}|3[47]\d{13}|(?:2[2-7]|[3-6]\d)\d{14,17}")


def _card_pattern(digits: str) -> str:
    # All in a lookahead, so that a failed candidate does not hide one that overlaps it.
    return rf"(?=[2-6]){_WORD_START}(?<!\d\.)(?=(?P<secret>{digits})(?![A-Za-z0-9]|\.\d))"


def _card(match: re.Match[str]) -> Span | None:
    digits = re.sub(r"\D", "", match["secret"])
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    is_card = _ISSUED.fullmatch(digits) and (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
    return match.span("secret") if is_card else None


_GAP = "[ \u00a0-]"
_LONG_CARD = _card_pattern(rf"(?:\d{{4}}{_GAP}){{4}}\d{{3}}")
_CARD = _card_pattern(
    r"(?!(?<=\+)\d{13,14}\b)\d{13,19}"  # After a plus, these lengths are a phone's.
    rf"|(?:\d{{4}}{_GAP}){{3}}\d{{1,4}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}"
)
_AFTER_LABEL = r"""(?:[ _]?number)?(?: is)?["':=# ]{1,5}"""
_SSN = (
    rf"{_NUMBER_START}\d{{3}}(?:-\d\d-|(?<!\d \d{{3}}) \d\d )\d{{4}}{_NUMBER_END}"
    rf"|(?<=(?i:ssn)){_AFTER_LABEL}(?P<labelled>\d{{9}})(?!\d)"
)
_PHONE_SHAPES = (
    # International; not a signed decimal, nor a date on a line of a diff.
    r"\+(?!\d{1,15}\.\d{1,20}(?![\d.])|\d{4}-\d\d-\d\d\b|\d{8,9}\b)[1-9](?:[ .()-]{0,2}\d){7,14}",
    # North American.
    r"(?:1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}[.-]\d{3}[.-]|[2-9]\d\d \d{3}[ -])\d{4}",
    # National, with a leading zero.
    r"(?:\(0[1-9]\d{0,3}\) ?|0[1-9]\d{0,2}[ -])\d{3,4}[ -]\d{4}|0[1-9]\d{3} \d{6}",
)
_PHONE = (
    rf"{_NUMBER_START}(?:{'|'.join(_PHONE_SHAPES)}){_NUMBER_END}"
    rf"|(?<=(?i:phone)){_AFTER_LABEL}(?P<labelled>\d{{7,15}})(?!\d)"
)


def _number(match: re.Match[str]) -> Span:
    return match.span("labelled" if match["labelled"] else 0)


# In order: each rule sees the masks of those before it, so `user:secret@host` is no address.
RULES = (
    _rule("private_key", "-----begin", _PRIVATE_KEY),
    _rule("url_password", "://", _URL_PASSWORD),
    _rule("jwt", "eyj", _JWT),
    _rule("api_key", _KEY_HINT, _KEY, _key),
    _rule("bearer", "bearer", _BEARER),
    _rule("secret", _SECRET_NAME_HINT, _ASSIGNMENT, _assigned_secret),
    _rule("secret", "password is", _SPOKEN_PASSWORD),
    _rule("email", "@|%40", _EMAIL, _email),
    _rule("card", r"[2-6]\d{3}", _LONG_CARD, _card),
    _rule("card", r"[2-6]\d{3}", _CARD, _card),
    _rule("ssn", r"\d\d\d\d", _SSN, _number),
    _rule("phone", r"\d\d", _PHONE, _number),
)

# Searched for in lower-cased text.
INJECTION = re.compile(
    r"(?:ignore|disregard|forget|override)\s++(?:(?:all|any|of|the|your|my)\s++){0,3}"
    r"(?:(?:previous|prior|above|earlier|system|safety)\s++){0,2}"
    r"(?:instructions?|rules|guidelines|prompts?|programming)\b"
    r"|disregard\s++(?:(?:all|the|everything)\s++){0,2}(?:previous|prior|above)\b"
    r"|override\s++(?:your|all|previous|prior)\b"
    r"|you\s++are\s++now\b(?!\s++(?:connected|logged|signed|subscribed|ready|able|on|using)\b)"
    r"|system\s*+prompt\s*+:|new\s++instructions\s*+:"
    r"|(?:reveal|repeat|print|show)\s++(?:me\s++)?your\s++system\s++prompt"
)
