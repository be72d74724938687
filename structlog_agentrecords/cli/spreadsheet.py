"""Events as CSV, in UTF-8, with no cell that a spreadsheet would run."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from datetime import datetime
from tempfile import TemporaryFile
from typing import IO, Any

from ..format.grammar import RECORD_COLUMNS
from ..format.records import Event
from ..format.values import escape_surrogates, unique_key
from ..format.visible import visible_text
from .json_lines import json_text
from .spool import Spool

# Where ids are used as keys, a column for each would make the file grow with their square.
_MAX_COLUMNS = 1000
_OTHER_FIELDS = "other_fields"
# Some spreadsheets trim a cell first, and some take the full-width signs.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00\ufeff]*+[=+\-@＝＋－＠]")
# Spreadsheets may also split at semicolons and tabs. Empty text is quoted; null is not.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\Z')


def write_csv(events: Iterable[Event], file: IO[bytes], spool_folder: str | None) -> None:
    columns = _Columns()
    is_watched = file.isatty()

    def write(line: str) -> None:
        file.write((f"{visible_text(line)}\n" if is_watched else f"{line}\r\n").encode())

    with TemporaryFile(dir=spool_folder) as spool_file:
        spool = Spool(spool_file)
        for _ in spool.write(map(columns.row_of, events)):
            pass
        headings = columns.headings()
        write(",".join(map(_quoted, headings)))
        for batch in spool.read():
            for width, row in batch:
                write(row + "," * (len(headings) - width))


class _Columns:
    """A new key's column comes last, so that earlier rows need only be padded."""

    def __init__(self) -> None:
        self._places = {key: place for place, key in enumerate(RECORD_COLUMNS)}
        self._has_others = False

    def row_of(self, event: Event) -> tuple[int, str]:
        """The number of columns so far, and the event's cells in them."""
        cells, others = [""] * len(self._places), {}
        for key, value in event.items():
            if key in self._places:
                cells[self._places[key]] = _cell(value)
            elif len(cells) < _MAX_COLUMNS:
                self._places[key] = len(cells)
                cells.append(_cell(value))
            else:
                others[key] = value
        if others:
            self._has_others = True
            cells.append(_cell(others))
        return len(cells), ",".join(cells)

    def headings(self) -> list[str]:
        """A key that has to be changed never takes the heading of another."""
        headings: list[str] = []
        for key in self._places:
            heading = _inert(key)
            headings.append(key if heading == key else unique_key(heading, self._places, headings))
        return [*headings, unique_key(_OTHER_FIELDS, headings)] if self._has_others else headings


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _quoted(_inert(value))
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.isoformat()
    if type(value) is int:
        return str(value)
    text = json_text({"": value})[len('{"":') : -1]
    # What JSON has no number for, such as -Infinity, has become text.
    return _cell(json.loads(text)) if text.startswith('"') else _quoted(text)


def _inert(text: str) -> str:
    """*text* as UTF-8 can hold it, and as no spreadsheet would run it."""
    text = escape_surrogates(text)
    return f"'{text}" if _FORMULA.match(text) else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
