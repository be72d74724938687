"""What stands before a file's first record, and whether there is a first record at all."""

from __future__ import annotations

import re

from .errors import RecordError, excerpt
from .grammar import EXPECTED_SHAPE, FIRST_LINE, could_be_torn_year, is_torn_first_line
from .turns import EXPECTED_TURN, TURN_LINE, is_torn_turn

_KEPT_BYTES = 4096
_BLANK = re.compile(rb"\s*+")


class NotRecordsError(RecordError):
    """A file has text but no record at all."""


class Preamble:
    def __init__(self, path: str | None, is_turns: bool | None, max_record_bytes: int) -> None:
        self._path = path
        self._is_turns = is_turns
        self._max_record_bytes = max_record_bytes
        shapes = {False: f"(?:{FIRST_LINE})", True: f"(?P<turn>{TURN_LINE})"}
        either = "|".join(shape for kind, shape in shapes.items() if is_turns in (None, kind))
        self._at_record = re.compile(rf"\x00?(?={either})".encode())
        self._before_record = re.compile(rb"\n(?=" + self._at_record.pattern + rb")")
        self._first_line: tuple[int, str] | None = None
        self._size = 0
        self._line_count = 0

    def find_record(self, data: bytearray, end: int) -> tuple[int, bool] | None:
        """Where in `data[:end]` the first record starts, and whether it is a turn."""
        if found := self._at_record.match(data, 0, end):
            return 0, found.lastgroup == "turn"
        if found := self._before_record.search(data, 0, end):
            return found.end(), found.lastgroup == "turn"
        return None

    def add(self, data: bytearray, end: int, line: int) -> None:
        """Take note of `data[:end]`, whole lines that are passed over, from *line* on."""
        start = 0
        if self._first_line is None:
            blank = _BLANK.match(data, 0, end)
            if blank is None or blank.end() == end:
                return
            start = data.rfind(b"\n", 0, blank.end()) + 1
            text = data[start : start + _KEPT_BYTES].partition(b"\n")[0].decode(errors="replace")
            self._first_line = (line + data.count(b"\n", 0, start), text)
        self._size += end - start
        self._line_count += data.count(b"\n", start, end)

    def take_problem(self, *, has_records: bool) -> RecordError | None:
        """The problem with what was passed over so far, if any was."""
        if self._first_line is None:
            return None
        (line, text), self._first_line = self._first_line, None
        size, line_count, self._size, self._line_count = self._size, self._line_count, 0, 0
        note = ""
        if size > self._max_record_bytes:
            note = f"; it is longer than max_record_bytes ({self._max_record_bytes})"
        elif "\ufffd" in text or "\0" in text[1:]:
            note = "; if the file is not UTF-8, pass encoding="
        is_crash = text == "\0" or is_torn_first_line(text) or could_be_torn_year(text)
        if line_count == 1 and (is_crash or is_torn_turn(text)):
            return RecordError(f"torn line: {excerpt(text)}{note}", self._path, line)
        if has_records:
            lines = "" if line_count == 1 else f" ({line_count} lines)"
            reason = f"text before the first record{lines}: {excerpt(text)}{note}"
            return RecordError(reason, self._path, line)
        expected = EXPECTED_TURN if self._is_turns else EXPECTED_SHAPE
        reason = f"no records: the first line is {excerpt(text)}, expected {expected!r}{note}"
        return NotRecordsError(reason, self._path, line)
