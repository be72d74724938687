from itertools import accumulate, pairwise

import pytest
import structlog
from hypothesis import given, settings
from hypothesis import strategies as st

import structlog_agentrecords as ar

from .scripts import START, TURN, file_of, record

pd = pytest.importorskip("pandas")


def stays(source, **options):
    frame = ar.state_durations(source, tz="UTC", **options)
    return [
        (row.state, (row.start - START).total_seconds(), row.duration.total_seconds())
        for row in frame.itertuples()
    ]


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ({0: "a", 1: "a", 3: "b", 7: "a", 9: "a"}, [("a", 0, 3), ("b", 3, 4), ("a", 7, 2)]),
        ({0.25: "a", 1.5: "b"}, [("a", 0.25, 1.25), ("b", 1.5, 0)]),
        ({0: None, 1: "a", 2: None, 3: "a", 9: None}, [("a", 1, 2)]),
        ({5: "b", 0: "a"}, [("a", 0, 5), ("b", 5, 0)]),
        *(
            (
                {0: "a", 2: end, 5: end, 60: "a", 61: "a"},
                [("a", 0, 2), (end, 2, 0), ("a", 60, 1)],
            )
            for end in ("finished", "failed", "cancelled")
        ),
    ],
)
def test_a_state_lasts_until_the_next_or_its_own_last_record(states, expected):
    assert stays(file_of(*(record(*item) for item in states.items()))) == expected


def test_agents_and_conversations_do_not_mix():
    places = [{}, {"conversation": None}, {"agent": "Bob"}]
    starts = [record(n, **place) for n, place in enumerate(places)]
    ends = [record(10, "finished", **place) for place in places]
    frame = ar.state_durations(file_of(*starts, *ends), episode_state="running")
    assert frame["agent"].tolist() == ["Alice", "Alice", "Bob"]
    assert frame["conversation"].isna().tolist() == [False, True, False]
    assert frame["duration"].dt.total_seconds().tolist() == [10, 9, 8]


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from("abc"), st.booleans()), min_size=1))
@settings(max_examples=50)
def test_the_log_never_changes_what_the_history_announces(steps):
    """Two files with whole seconds cannot say which of their records came first."""
    seconds = accumulate(gap for gap, _, _ in steps)
    history, log, present = [], [], None
    for second, (_, state, is_logged) in zip(seconds, steps, strict=True):
        if state != present:
            history.append((second, present := state))
        if is_logged:
            log.append(record(second, state))
    history.append((second, "finished"))
    expected = [(state, start, end - start) for (start, state), (end, _) in pairwise(history)]
    announced = [record(*change, history=True) for change in history]
    for files in ([announced, log], [log, announced]):
        assert stays([file_of(*file) for file in files]) == [*expected, ("finished", second, 0)]


@pytest.mark.parametrize(
    ("history", "log", "expected"),
    [
        ("running", "running thinking", "running thinking"),
        ("running waiting", "thinking waiting", "running thinking waiting"),
        ("running failed", "thinking", "running thinking failed"),
    ],
)
def test_a_state_that_only_the_log_has_is_kept(history, log, expected):
    records = [record(0, state, history=True) for state in history.split()]
    records += [record(0, state) for state in log.split()]
    assert [state for state, *_ in stays(file_of(*records))] == expected.split()


def test_turns_count_only_where_there_is_nothing_else():
    assert stays(file_of(TURN)) == [("waiting", 0, 0)]
    records = file_of(record(0.25), record(0.5, "waiting"))
    assert stays([file_of(TURN), records]) == [("running", 0.25, 0.25), ("waiting", 0.5, 0)]


def test_a_record_with_no_time_is_reported_and_passed_over():
    source = file_of(record(0), record(1, "x").replace("-10-", "-13-"), record(2))
    with pytest.warns(ar.RecordWarning, match="impossible time"):
        assert stays(source) == [("running", 0, 2)]


def test_a_change_of_the_clocks_adds_no_time():
    source = file_of("2026-03-29 01:59:00 [a] [c] Al x\n2026-03-29 03:01:00 [a] [c] Al x\n")
    (row,) = ar.state_durations(source, tz="Europe/Paris").itertuples()
    assert row.start.isoformat() == "2026-03-29T01:59:00+01:00"
    assert row.duration == pd.Timedelta(minutes=2)


def test_the_columns_have_the_same_types_with_no_rows():
    empty = ar.state_durations(file_of())
    full = ar.state_durations(file_of(record(conversation="007", agent="\ud800")))
    assert list(empty) == ["agent", "conversation", "state", "start", "duration"]
    assert empty.dtypes.equals(full.dtypes)
    assert list(map(str, empty.dtypes))[3:] == ["datetime64[us, UTC]", "timedelta64[us]"]
    assert full.iloc[0].tolist()[:2] == ["\\ud800", "007"]


@pytest.mark.parametrize("exact_time", [False, True])
def test_real_episodes_give_their_states_in_order(tmp_path, exact_time):
    files = ar.configure(tmp_path, console=False, stdlib=False, exact_time=exact_time)
    for number in range(2):
        with ar.episode(number, agent="Alice") as episode:
            structlog.get_logger().info("one")
            episode.state = "waiting"
            structlog.get_logger().info("two")
    files.close()
    assert ar.state_durations(tmp_path)["state"].tolist() == ["running", "waiting", "finished"] * 2
