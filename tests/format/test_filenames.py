import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import structlog_agentrecords as ar
from structlog_agentrecords.format.filenames import agent_of_stem, file_stem

from ..strategies import names


@pytest.mark.parametrize(
    ("agent", "stem"),
    [
        ("Hotel Agent 2", "Hotel Agent 2"),
        ("Çağla 你好", "Çağla 你好"),
        ("gpt-4.1", "gpt-4.1"),
        ("Connie", "Connie"),
        ("../x", "%2E.%2Fx"),
        ("C:\\50%?", "C%3A%5C50%25%3F"),
        ("a\n\x85", "a%0A%C2%85"),
        ("nul", "%6Eul"),
        ("COM1.x", "%43OM1.x"),
        ("\udcff", "%ED%B3%BF"),
        ("", "%"),
    ],
)
def test_a_stem_is_the_name_with_only_the_unsafe_encoded(agent, stem):
    assert file_stem(agent) == stem
    assert agent_of_stem(stem) == agent


@given(names | st.text(st.characters(), max_size=300))
def test_any_name_gives_a_stem_that_is_safe_and_its_own(agent):
    stem = file_stem(agent)
    assert re.fullmatch(r'[^./\\<>:"|?*\x00-\x1f][^/\\<>:"|?*\x00-\x1f]*', stem)
    assert len(f"{stem}.history.1000.gz".encode()) <= 255
    assert agent_of_stem(stem) in (agent, None)


def test_long_names_that_differ_at_the_end_do_not_share_a_file():
    first, second = (file_stem("é" * 300 + last) for last in "ab")
    assert first != second
    assert first.startswith("é" * 100)
    assert agent_of_stem(first) is None


def test_what_the_file_system_cannot_spell_is_encoded(monkeypatch):
    monkeypatch.setattr(sys, "getfilesystemencoding", lambda: "ascii")
    assert file_stem("é") == "%C3%A9"


def test_a_percent_sign_that_we_did_not_write_stays():
    assert agent_of_stem("50%FF") == "50%FF"


def test_history_pattern_escapes_what_logback_would_interpret():
    assert ar.history_pattern("A(1)50%\\") == (
        "%d{yyyy-MM-dd HH:mm:ss} [%X{episode_state}] [%X{conversation:--}] "
        "A\\(1\\)50\\%\\\\ %replace(%msg){'\\n', '$0  '}%n"
    )
    assert ar.history_pattern("Alice") == ar.HISTORY_PATTERN_TEMPLATE % "Alice"
    with pytest.raises(TypeError, match="must be a string"):
        ar.history_pattern(None)
