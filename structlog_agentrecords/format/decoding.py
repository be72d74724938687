"""From a file's bytes to UTF-8, in which all the rest of the parser works."""

from __future__ import annotations

import codecs

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LONGEST_MARK = 4
_WITHOUT_MARK = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}

# What cannot be decoded becomes a byte that is not UTF-8 either, so that the parser reports
# it at its line.
_KEEP_INVALID = "structlog_agentrecords.keep_invalid"


def _keep_invalid(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeDecodeError | UnicodeEncodeError)
    return "\udcff" if isinstance(error, UnicodeDecodeError) else b"\xff", error.end


codecs.register_error(_KEEP_INVALID, _keep_invalid)


def codec_name(encoding: str | None) -> str:
    """The codec for an `encoding=` option, for a file that has no byte order mark."""
    if encoding is None:
        return "utf-8"
    try:
        b"x".decode(encoding, _KEEP_INVALID)
    except (LookupError, UnicodeError):
        raise ValueError(f"unknown text encoding {encoding!r}") from None
    name = codecs.lookup(encoding).name
    return _WITHOUT_MARK.get(name, name)


def to_utf8(text: str) -> bytes:
    return text.encode(errors=_KEEP_INVALID)


class Decoder:
    def __init__(self, codec: str) -> None:
        self._codec = codec
        self._start: bytes | None = b""
        self._decoder: codecs.IncrementalDecoder | None = None

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        if self._start is not None:
            data = self._start = self._start + data
            if len(data) < _LONGEST_MARK and not final:
                return b""
            self._start = None
            mark = next(filter(data.startswith, _MARKS), b"")
            data = data[len(mark) :]
            codec = _MARKS.get(mark, self._codec)
            if codec != "utf-8":
                self._decoder = codecs.getincrementaldecoder(codec)(_KEEP_INVALID)
        return data if self._decoder is None else to_utf8(self._decoder.decode(data, final))
