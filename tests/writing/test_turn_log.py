import json
import pickle
import time
import uuid
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import structlog
from hypothesis import given, settings
from hypothesis import strategies as st

from structlog_agentrecords import (
    Recorder,
    Redactor,
    TurnLog,
    episode,
    merge_agent_context,
    read,
    scope,
)


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def entries(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def audit(folder, messages, **options):
    TurnLog(folder, **options).after_turn("Alice", messages)
    return entries(folder / "Alice.jsonl")[-1]


def test_the_line_is_spelled_as_librefang_spells_it(tmp_path, monkeypatch, local_zone):
    local_zone("Asia/Tokyo")
    monkeypatch.setattr(time, "time", lambda: 1774096496.9)
    turns = TurnLog(tmp_path / "new")
    assert not (tmp_path / "new").exists()
    turns.after_turn("a-1", [user("x"), assistant("y"), user("héllo\n"), assistant("你好")])
    assert (tmp_path / "new/a-1.jsonl").read_text("utf-8") == (
        '{"timestamp": "2026-03-21T12:34:56Z", "agent_id": "a-1", "turn_number": 2, '
        '"message_count": 4, "last_user_message": "héllo\\n", "last_assistant_message": "你好"}\n'
    )


def test_an_exact_time_stands_beside_librefangs_and_is_read_back(tmp_path):
    event = {"turn": True, "messages": [], "timestamp": "2026-03-21T14:34:56.25+02:00"}
    TurnLog(tmp_path, exact_time=True)(None, "info", event)
    [entry] = entries(tmp_path / "unknown.jsonl")
    assert entry["timestamp"] == "2026-03-21T12:34:56Z"
    assert list(entry.items())[-1] == ("exact_timestamp", "2026-03-21T12:34:56.250000Z")
    [turn] = read(tmp_path)
    assert turn["timestamp"] == datetime(2026, 3, 21, 12, 34, 56, 250_000, UTC)
    assert "exact_timestamp" not in turn


def test_a_recorded_turn_is_read_back_inside_its_episode(tmp_path):
    structlog.configure(processors=[Recorder(tmp_path), structlog.testing.LogCapture()])
    with episode(1, agent="Alice"):
        structlog.get_logger().info("audited", turn=True, messages=[])
    events = [event["event"] for event in read(tmp_path) if event["event"] != "audited"]
    assert events == ["has started episode 1.", "turn", "has finished episode 1."]


def test_a_line_too_long_to_be_read_is_cut(tmp_path):
    TurnLog(tmp_path, max_chars=None).after_turn("a", [user("\0" * 12_000_000), assistant("a")])
    [turn] = read(tmp_path)
    assert (turn["last_user_message"][-4:], turn["last_assistant_message"]) == ("\0...", "a")


def test_an_empty_conversation_of_no_agent(tmp_path):
    TurnLog(tmp_path).after_turn(None, [])
    [entry] = entries(tmp_path / "unknown.jsonl")
    assert list(entry.values())[1:] == ["unknown", 1, 0, "", ""]


@pytest.mark.parametrize(
    ("options", "length", "expected"),
    [
        ({}, 200, "é" * 200),
        ({}, 201, "é" * 200 + "..."),
        ({"max_chars": 0}, 1, "..."),
        ({"max_chars": None}, 999, "é" * 999),
    ],
)
def test_texts_are_cut(tmp_path, options, length, expected):
    words = "é" * length
    entry = audit(tmp_path, [user(words), assistant([{"type": "text", "text": words}])], **options)
    assert entry["last_user_message"] == entry["last_assistant_message"] == expected


def test_messages_without_text_are_counted_but_never_last(tmp_path):
    result = user([{"type": "tool_result", "content": "42"}])
    entry = audit(tmp_path, iter([user("q"), assistant("a"), result, assistant(None), None]))
    assert list(entry.values())[2:] == [2, 5, "q", "a"]


def test_a_lone_surrogate_is_written_as_text(tmp_path):
    assert audit(tmp_path, [user("é\ud83d")])["last_user_message"] == "é\\ud83d"


@settings(max_examples=30)
@given(agent=st.text() | st.sampled_from(["../x", "/x", "..", "\ud800", 7, uuid.UUID(int=1)]))
def test_any_id_gives_one_file_inside_the_folder(tmp_path_factory, agent):
    root = tmp_path_factory.mktemp("ids")
    TurnLog(root / "turns").after_turn(agent, [])
    [path] = root.rglob("*.jsonl")
    assert path.parent == root / "turns"
    assert entries(path)[0]["agent_id"] == str(agent).replace("\ud800", "\\ud800")


def test_the_default_folder_is_librefangs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("LIBREFANG_HOME", raising=False)
    TurnLog().after_turn("a", [])
    monkeypatch.setenv("LIBREFANG_HOME", str(tmp_path / "other"))
    TurnLog().after_turn("b", [])
    assert sorted(tmp_path.rglob("*.jsonl")) == [
        tmp_path / ".librefang/logs/conversations/a.jsonl",
        tmp_path / "other/logs/conversations/b.jsonl",
    ]


def test_after_turn_adds_what_is_bound(tmp_path):
    with scope(agent="Bob", conversation=7), episode(1, announce=False) as running:
        running.state = "waiting"
        entry = audit(tmp_path, [])
    assert list(entry.items())[6:] == [("conversation", "7"), ("episode_state", "waiting")]
    with scope(conversation="-"):
        assert len(audit(tmp_path, [])) == 6


@pytest.mark.parametrize("before", [[], [merge_agent_context]])
def test_the_processor_takes_the_scope_and_passes_on_a_count(tmp_path, before):
    capture = structlog.testing.LogCapture()
    log = structlog.wrap_logger(None, processors=[*before, TurnLog(tmp_path), capture])
    with scope(agent="Alice", conversation="c-1"):
        log.info("turn", turn=True, messages=[user("q"), assistant("a")], ms=3)
        log.info("turn", turn=True, messages=[], conversation="c-2")
    assert [entry["conversation"] for entry in entries(tmp_path / "Alice.jsonl")] == ["c-1", "c-2"]
    assert "messages" not in capture.entries[0]
    assert (capture.entries[0]["message_count"], capture.entries[0]["ms"]) == (2, 3)


@pytest.mark.parametrize(("keys", "name"), [({}, "unknown"), ({"agent_id": "a-1"}, "a-1")])
def test_the_processor_without_a_scope(tmp_path, keys, name):
    TurnLog(tmp_path)(None, "info", {"turn": True, "messages": [], **keys})
    assert entries(tmp_path / f"{name}.jsonl")[0]["agent_id"] == name


@pytest.mark.parametrize("event", [{"messages": []}, {"turn": True}, {"turn": 1, "messages": []}])
def test_other_events_pass_untouched(tmp_path, event):
    assert TurnLog(tmp_path)(None, "info", event) is event
    assert list(tmp_path.iterdir()) == []


def test_unreadable_messages_are_reported_and_stay_in_the_event(tmp_path):
    errors = []
    turns = TurnLog(tmp_path, on_error=errors.append)
    assert turns(None, "info", {"turn": True, "messages": 4}) == {"turn": True, "messages": 4}
    assert [str(error) for error in errors] == ["messages must be a list, not int"]
    assert turns.failures == 1


def test_a_failed_write_is_counted_and_never_raised(tmp_path, capsys):
    (tmp_path / "Alice.jsonl").mkdir()
    turns = TurnLog(tmp_path)
    turns.after_turn("Alice", [])
    assert turns.failures == 1
    assert "Alice.jsonl" in capsys.readouterr().err


def test_secrets_are_masked_before_the_cut_in_either_order(tmp_path):
    messages = [SimpleNamespace(role="user", content="to alice@example.com today")]
    event = {"agent": "Alice", "turn": True, "messages": messages}
    TurnLog(tmp_path, max_chars=12)(None, "info", Redactor()(None, "info", event))
    TurnLog(tmp_path, max_chars=12, redact=True)(None, "info", event)
    audit(tmp_path, messages, max_chars=12, redact=Redactor(disable=["email"]))
    texts = [entry["last_user_message"] for entry in entries(tmp_path / "Alice.jsonl")]
    assert texts == ["to [redacted...", "to [redacted...", "to alice@exa..."]


def test_file_options_apply_also_after_closing_and_pickling(tmp_path):
    turns = TurnLog(tmp_path, max_bytes=10, backups=1, fsync=True, mode=0o700, redact=True)
    turns.after_turn("Alice", [user("1")])
    turns.close()
    turns.after_turn("Alice", [user("2")])
    pickle.loads(pickle.dumps(turns)).after_turn("Alice", [user("3")])
    files = list(tmp_path.glob("Alice*"))
    assert sorted(entries(path)[0]["last_user_message"] for path in files) == ["2", "3"]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o700}


@pytest.mark.parametrize(
    ("options", "error"),
    [({"max_chars": -1}, ValueError), ({"max_chars": "9"}, TypeError), ({"redact": 1}, TypeError)],
)
def test_bad_options_are_refused(tmp_path, options, error):
    with pytest.raises(error, match=f"{next(iter(options))} must be"):
        TurnLog(tmp_path, **options)
