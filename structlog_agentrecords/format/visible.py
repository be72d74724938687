"""Record text made safe to show: nothing in it can steer a terminal or reorder a line."""

from __future__ import annotations

import re

# Controls, line separators, overrides of the text's direction, and lone surrogates.
_UNSAFE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE_IN_TEXT = re.compile(f"[{_UNSAFE}]")
_UNSAFE_IN_LINE = re.compile(rf"[{_UNSAFE}\t\n]")


def visible_text(text: str) -> str:
    """*text* with every control character but LF and tab spelt as its escape."""
    return text if text.replace("\n", " ").isprintable() else _UNSAFE_IN_TEXT.sub(_escape, text)


def visible_line(text: str) -> str:
    """*text* on one line, with every control character spelt as its escape."""
    return text if text.isprintable() else _UNSAFE_IN_LINE.sub(_escape, text)


def encodable(text: str, encoding: str | None) -> str:
    """*text* with what a stream's *encoding* lacks spelt as escapes."""
    encoding = encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _escape(unsafe: re.Match[str]) -> str:
    return unsafe[0].encode("unicode_escape").decode()
