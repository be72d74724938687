"""Hostile inputs for the property tests."""

from datetime import UTC, datetime

from hypothesis import strategies as st

FIRST_LINE = "2026-10-21 18:00:01 [running] [conv-2] Bob approved the refund."
LOG_LINE = "2026-10-21 18:00:00 INFO  [running] [conv-1] Alice x"
PYTHON_OPENING = "Traceback (most recent call last):"

FRAGMENTS = [
    *'\n\n\n\r\t \0[]-%.{}"\\/\x85\u2028\ufeff\x1bé😀',
    *("  ", "] ", "] [", "\r\n", "\n\t", "\n  ", "%5D", "%0A", "a", "b", "a b", "a.b", "INFO"),
    *("2", "2026", "2026-", "2026-10-21 18:0", "2026-10-21t18:00:00Z warn [a] b"),
    *(FIRST_LINE, "\n" + FIRST_LINE, "\n" + LOG_LINE, "\n2026-10-21T18:00:00,5+02 fatal  [] x"),
    *('\t{"conversation":"conv-2"}', '{"agent":"Bob"}', "\t{}", "\t{"),
    *(PYTHON_OPENING, "java.io.IOException: closed", "a.b.C", "\n\tat a.B.c(B.java:1)"),
]


def joined(fragments, max_size):
    return st.lists(fragments, max_size=max_size).map("".join)


_pieces = st.sampled_from(FRAGMENTS) | st.text(max_size=3)
texts = joined(_pieces, 6)
names = joined(_pieces, 3)
traces = texts | st.builds(
    "{}\n{}".format, st.sampled_from([PYTHON_OPENING, "a.b.Error: x", "a.b.C\n\tat x"]), texts
)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
)
fields = st.dictionaries(names.map("_{}".format), json_values, max_size=2)
moments = st.datetimes(datetime(2026, 1, 1), datetime(2027, 1, 1), timezones=st.just(UTC))
LEVELS = ["trace", "debug", "info", "warning", "error", "critical", "notice", "level 25", "a\n]"]


@st.composite
def events(draw):
    event = {
        "timestamp": draw(moments),
        "episode_state": draw(st.none() | names),
        "conversation": draw(st.none() | names),
        "agent": draw(names),
        "event": draw(texts),
        **draw(fields),
    }
    if draw(st.booleans()):
        event["history"] = True
    else:
        event["level"] = draw(st.sampled_from(LEVELS))
        if draw(st.booleans()):
            event["logger"] = draw(names | st.just(event["agent"].partition(" ")[0]))
    if draw(st.booleans()):
        event["exception"] = draw(traces)
    return event


LINES = [
    "2026-10-21 18:00:02 INFO  [] [torn[x] ",
    *(LOG_LINE, LOG_LINE, FIRST_LINE, FIRST_LINE, "2026-02-30 18:00:00 [] [-] Hotel Agent x"),
    *(
        "2026-10-21 18:00:00 WARN  [-] [a%5Db] Hotel Agent",
        "2026-10-21 18:00:02 [s] Alice [conv-1] x",
    ),
    *("2026-10-21 18:00:00 ERROR [] [] a%0Ab  x", "2026-10-21 18:00:00 [a]b] [conv-1]  x"),
    *("", "  more", "  ] [conv-1] ", "older", "\tat x", "20", "2026-10-21 1", PYTHON_OPENING),
    *('\t{"a":1}', '\t{"a":', '\t{"agent":"Bob"}', '\t{"agent":"Alice x"}', '\t{"agent":1}'),
    *('\t{"agent":"a\\nb"}', '\t{"agent":"Hotel"}', '\t{"conversation":"conv-1"}'),
    *('\t{"c\\u006fnversation":"conv-1"}', '\t{"timestamp":"2026-10-21T18:00:00.5Z"}'),
    *(
        '\t{"timestamp":"x"}',
        '\t{"timestamp":1}',
        '\t{"logger":"Alice x"}',
        "\0\0",
        "\0" + LOG_LINE,
    ),
    '{"timestamp": "2026-03-21T12:34:56Z", "agent_id": "a", "turn_number": 1}',
]
_line_bytes = st.sampled_from([line.encode() for line in LINES])
_junk = st.sampled_from([text.encode() for text in FRAGMENTS]) | st.binary(max_size=3)
_lines = _line_bytes | _line_bytes | st.builds(bytes.__add__, _line_bytes, _junk) | _junk
file_bytes = st.builds(
    lambda mark, lines, newline, end: mark + newline.join(lines) + end,
    st.sampled_from([b"", b"", b"", b"", b"", b"\xef\xbb\xbf", b"\xff\xfe"]),
    st.lists(_lines, max_size=12),
    st.sampled_from([b"\n", b"\n", b"\r\n"]),
    st.sampled_from([b"\n", b"\r\n", b""]),
)
