import pytest

from structlog_agentrecords.format.episodes import episode_mark


@pytest.mark.parametrize(
    ("text", "state", "expected"),
    [
        ("has started episode 1.", "running", ("start", "1")),
        ("has started episode a.\nb.", "running", ("start", "a.\nb")),
        ("has finished episode 1.", "finished", ("end", "1")),
        ("has failed episode 1.", "failed", ("end", "1")),
        ("has cancelled episode 1.", "cancelled", ("end", "1")),
        ("has paused episode 1.", "waiting", ("end", "1")),
        ("has changed state to waiting in episode 1.", "waiting", ("change", "1")),
        ("has changed state to None in episode 1.", None, ("change", "1")),
        ("has changed state to a in episode b in episode c.", "a in episode b", ("change", "c")),
        ("has changed state to a in episode b in episode c.", "a", ("change", "b in episode c")),
        ("has started episode 1", "running", None),
        ("has watched episode 1.", "running", None),
        (None, "running", None),
    ],
)
def test_marks(text, state, expected):
    assert episode_mark({"event": text, "episode_state": state, "history": True}) == expected


@pytest.mark.parametrize("keys", [{"level": "info"}, {"history": True, "role": "user"}])
def test_a_log_record_or_a_message_is_never_a_mark(keys):
    assert episode_mark({"event": "has started episode 1.", **keys}) is None
