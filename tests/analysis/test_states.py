from itertools import accumulate, pairwise

import pytest
import structlog
from hypothesis import given, settings
from hypothesis import strategies as st

import structlog_agentrecords as ar

from .scripts import ALICE, BOB, START, TURN, change, end, file_of, record, start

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
                {0: "a", 2: ending, 5: ending, 60: "a", 61: "a"},
                [("a", 0, 2), (ending, 2, 0), ("a", 60, 1)],
            )
            for ending in ("finished", "failed", "cancelled")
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
@settings(max_examples=25)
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
    expected = [(state, at, then - at) for (at, state), (then, _) in pairwise(history)]
    announced = [record(*step, history=True) for step in history]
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


def test_real_episodes_with_whole_seconds_give_their_states_in_order(tmp_path):
    files = ar.configure(tmp_path, console=False, stdlib=False)
    for number in range(2):
        with ar.episode(number, agent="Alice") as episode:
            structlog.get_logger().info("one")
            episode.state = "waiting"
            structlog.get_logger().info("two")
    files.close()
    assert ar.state_durations(tmp_path)["state"].tolist() == ["running", "waiting", "finished"] * 2


def ids(given, **keys):
    return keys if given else {}


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("gap", ["ended", "paused", "crashed", "late error", "caller's state"])
def test_the_time_between_two_episodes_belongs_to_no_state(gap, has_ids):
    caller, first, second = (ids(has_ids, episode_id=name) for name in "abc")
    between = {
        "ended": [end(1, **first)],
        "paused": [end(1, "waiting", **first)],
        "crashed": [record(1, **first)],
        "late error": [end(1, "failed", **first), record(2, level="error", **first)],
        "caller's state": [end(1, **first), record(2, **caller), record(59, **caller)],
    }[gap]
    records = [start(0, agent="Boss", **caller), start(0, **first), *between]
    records += [start(60, **second), end(61, **second)]
    found = stays(file_of(*records), agent="Alice")
    assert [stay for stay in found if stay[2] or stay[0] == "running"] == [
        ("running", 0, 1),
        ("running", 60, 1),
    ]


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("between", ["new episode", "new episode at once", "caller's record"])
def test_a_sub_agent_with_only_a_scope_stops_when_its_caller_goes_on(between, has_ids):
    first = ids(has_ids, episode_id="a")
    second = first if between == "caller's record" else ids(has_ids, episode_id="b")
    records = [start(0, **first), *(record(at, agent="Bob", **first) for at in (1, 2))]
    records += {
        "new episode": [end(3, **first), start(59, **second)],
        "new episode at once": [end(2, **first), start(60, **second)],
        "caller's record": [record(30, **first)],
    }[between]
    records += [record(at, agent="Bob", **second) for at in (60, 61)]
    assert stays(file_of(*records), agent="Bob") == [("running", 1, 1), ("running", 60, 1)]


def test_an_agent_with_a_state_of_its_own_is_not_stopped_by_another():
    records = [start(0), record(1, "idle", agent="Bob"), end(2), record(9, "idle", agent="Bob")]
    assert stays(file_of(*records), agent="Bob") == [("idle", 1, 8)]


def test_episodes_that_run_at_once_are_measured_apart():
    other = BOB | {"agent": "Alice"}
    records = [start(0, **ALICE), start(1, **other), change(2, "waiting", **ALICE)]
    records += [record(3, **other), end(4, **ALICE), end(9, **other)]
    assert stays(file_of(*records)) == [
        ("running", 0, 2),
        ("running", 1, 8),
        ("waiting", 2, 2),
        ("finished", 4, 0),
        ("finished", 9, 0),
    ]


def test_without_ids_an_episode_is_known_by_its_name():
    records = [start(0, "x"), start(1, "y"), end(4, name="x"), end(9, name="y")]
    found = stays(file_of(*records), episode_state="running")
    assert found == [("running", 0, 4), ("running", 1, 8)]


def test_an_episode_whose_start_is_cut_off_counts_from_its_first_record():
    records = [start(0), record(2), change(3, "waiting"), end(7)]
    assert stays(file_of(*records), since=START.replace(second=1)) == [
        ("running", 2, 1),
        ("waiting", 3, 4),
        ("finished", 7, 0),
    ]


def test_a_file_may_be_far_out_of_order():
    source = file_of(record(9) * 1100, end(12), record(5, "waiting"), start(0))
    expected = [("running", 0, 5), ("waiting", 5, 4), ("running", 9, 3), ("finished", 12, 0)]
    assert stays(source) == expected
