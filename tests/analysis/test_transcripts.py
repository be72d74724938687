import json
import re
import shutil
import subprocess
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

import structlog_agentrecords as ar
from structlog_agentrecords.analysis.cutting import Limits

from .scripts import TURN, file_of, record

LINES = "\n".join(f"line {number}" for number in range(100))


def transcript_of(*records, **options):
    return ar.transcript(file_of(*records), tz="UTC", **options)


def words_of(html):
    """What a page says, with `|` between its elements."""
    return unescape(re.sub(r"(?:<[^>]+>\s*)+", "|", html.partition("</style>")[2]))


def test_one_conversation_is_shown_across_agents_in_order(tmp_path):
    (tmp_path / "Alice.log").write_text(record(0) + record(1, conversation="d") + record(3))
    (tmp_path / "Bob.history").write_text(record(2, "waiting", agent="Bob", history=True))
    shown = ar.transcript(tmp_path, conversation="c", tz="UTC")
    assert len(shown) == 3
    assert str(shown) == repr(shown)
    assert str(shown).split("\n") == [
        "2026-10-21 18:00:00 info     Alice [c] [running] hi",
        "2026-10-21 18:00:02 history  Bob [c] [waiting] hi",
        "2026-10-21 18:00:03 info     Alice [c] [running] hi",
    ]
    words = words_of(shown._repr_html_())
    assert "|Conversation c: 3 records, 2 agents|Alice|info|running|2026-10-21 18:00:00|" in words
    assert "|Bob|history|waiting|2026-10-21 18:00:02|hi|" in words


def test_turns_are_shown_in_the_zone_of_the_other_records(local_zone):
    local_zone("Asia/Tokyo")
    words = words_of(ar.transcript(file_of(TURN))._repr_html_())
    assert "|2026-10-22 03:00:00|turn 2|user|Free?\nToday|assistant|Yes|" in words


@pytest.mark.parametrize(
    ("conversations", "title"),
    [
        ([], "|No records.|"),
        ([None], "|1 record, 1 agent|"),
        (["a", None], "|2 records, 1 agent, 1 conversation|Alice|info|running|a|"),
        (["a", "b"], "|2 records, 1 agent, 2 conversations|Alice|info|running|a|"),
    ],
)
def test_the_title_counts_and_records_name_their_conversation_when_it_varies(conversations, title):
    shown = transcript_of(*(record(conversation=one) for one in conversations))
    assert title in words_of(shown._repr_html_())


def test_no_records_says_so():
    assert str(transcript_of()) == "No records."


def test_twenty_agents_get_twenty_colours():
    html = transcript_of(*(record(agent=f"a{n % 20}") for n in range(40)))._repr_html_()
    colours = re.findall(r"--ar-agent: (hsl.*?\))", html)
    assert colours[:20] == colours[20:]
    assert len(set(colours)) == 20


@pytest.mark.parametrize(
    ("trace", "summary"),
    [
        ("Traceback (most recent call last):\n  File x\nKeyError: a\nb", "KeyError: a"),
        ("java.io.IOException: closed\n\tat a.B.c(B.java:1)", "java.io.IOException: closed"),
        ("x" * 200, "x" * 113 + "…"),
    ],
)
def test_a_trace_is_folded_under_its_error(trace, summary):
    html = transcript_of(record(exception=trace))._repr_html_()
    assert f"<details><summary>trace: {summary}</summary>" in html
    assert f"|{trace}|" in words_of(html)


def test_fields_are_folded_under_their_names_and_keep_their_lines():
    html = transcript_of(record(id="007", prompt="a\nb"))._repr_html_()
    assert "<details><summary>fields: id, prompt</summary>" in html
    assert '|id|"007"|prompt|a\nb|' in words_of(html)


@pytest.mark.parametrize(
    ("records", "note", "hidden"),
    [
        ([record()] * 502 + [record(event="last")], "… 3 more records", "last"),
        ([record(event=LINES)], "… 60 more lines", "line 40"),
        ([record(event="x" * 5230 + "last")], "… 1,234 more characters", "last"),
        ([record(value="x" * 4000 + "last")], "… 6 more characters", "last"),
        ([record(**{f"key{n}": n for n in range(41)})], "… 1 more field", "key40"),
        ([record(exception=LINES)], "… 60 more lines", "line 79"),
        ([TURN.replace("Yes", "x" * 4000 + "last")], "… 4 more characters", "last"),
    ],
    ids=["records", "lines", "characters", "value", "fields", "trace", "turn"],
)
def test_what_is_cut_is_counted_and_a_saved_page_keeps_it(records, note, hidden, tmp_path):
    short = transcript_of(*records)
    whole = transcript_of(*records, max_records=None, max_lines=None, max_chars=None)
    for show in (str, lambda shown: words_of(shown._repr_html_())):
        assert (note in show(short), hidden in show(short)) == (True, False)
        assert (note in show(whole), hidden in show(whole)) == (False, True)
    short.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert hidden in page.partition(f"<details><summary>{note}</summary>")[2]


def test_a_cut_trace_keeps_both_ends():
    assert str(transcript_of(record(exception=LINES), max_lines=2)).split("\n")[1:] == [
        "    ! line 0 [… 98 more lines] line 99"
    ]


@given(st.text("a\n", max_size=30), st.none() | st.integers(1, 9), st.none() | st.integers(1, 9))
def test_a_cut_loses_nothing_and_keeps_to_its_limits(text, lines, chars):
    limits = Limits(None, lines, chars)
    for cut in (limits.cut(text), limits.cut_trace(text)):
        assert "".join(cut) == text
        assert chars is None or len(cut.start + cut.end) <= chars
        assert lines is None or (cut.start + cut.end).count("\n") < lines


@pytest.mark.parametrize("option", ["max_records", "max_lines", "max_chars"])
@pytest.mark.parametrize("limit", [0, "5", True])
def test_a_wrong_limit_is_named(option, limit):
    with pytest.raises(ValueError, match=f"{option} must be 1 or more, or None"):
        transcript_of(**{option: limit})


def test_no_style_reaches_the_rest_of_a_notebook():
    style = re.search(r"(?s)<style>(.*)</style>", transcript_of()._repr_html_())[1]
    selectors = [one for rule in re.findall(r"([^{}]+)\{", style) for one in rule.split(",")]
    assert {selector.split()[0] for selector in selectors} == {".ar-transcript"}


PROBE = """<script>
const all = [...document.querySelectorAll(".ar-transcript *")];
const unique = values => [...new Set(values)].sort();
document.body.textContent = JSON.stringify({
  title: document.title,
  tags: unique(all.map(element => element.localName)),
  attributes: unique(all.flatMap(element => element.getAttributeNames())),
  texts: [...document.querySelectorAll(".ar-agent, .ar-level, .ar-state, .ar-text")]
    .map(element => element.textContent),
  colours: [...document.querySelectorAll(".ar-text")].map(e => getComputedStyle(e).color),
});
</script>"""


@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs chromium on PATH")
def test_record_text_stays_text_in_a_browser(tmp_path):
    text = (
        "</title></style></summary></div>\"'><script>document.title='ran'</script>"
        "<img src=data:, onerror=\"document.title='ran'\">&lt;<!--"
    )
    keys = ["agent", "conversation", "state", "level", "event", "exception"]
    shown = transcript_of(record(**dict.fromkeys(keys, text), **{text: f"\n{text}"}))
    shown.save(tmp_path / "saved.html")
    saved = (tmp_path / "saved.html").read_text(encoding="utf-8")
    assert shown._repr_html_() in saved
    assert "<script" not in saved
    # Without its policy, as in a notebook, only the escaping keeps scripts from running.
    page, removed = re.subn(r'<meta http-equiv="Content-Security-Policy".*', "", saved)
    assert removed == 1
    theme = "<style>body { color: rgb(1, 2, 3) }</style>"
    (tmp_path / "page.html").write_text(page + theme + PROBE, encoding="utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    dom = subprocess.run(
        ["chromium", *flags, profile, "--dump-dom", (tmp_path / "page.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        check=True,
        timeout=120,
    ).stdout
    assert json.loads(unescape(re.search(r"<body[^>]*>(\{.*\})", dom)[1])) == {
        "title": f"Conversation {text}: 1 record, 1 agent",
        "tags": ["details", "div", "span", "summary"],
        "attributes": ["class", "style"],
        "texts": [text, text, text, text, f"\n{text}", text],
        "colours": ["rgb(1, 2, 3)"] * 3,
    }
