import io
import subprocess
import sys
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import structlog_agentrecords as ar
from structlog_agentrecords.analysis.activity import Activity, Span
from structlog_agentrecords.analysis.lanes import lay_out

from .scripts import START, file_of, record

dates = pytest.importorskip("matplotlib.dates")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def drawn(*records, tz="UTC", **options):
    figure = ar.timeline(file_of(*records), tz=tz, **options)
    assert figure._repr_png_().startswith(b"\x89PNG")
    return figure


def second_of(x):
    return round((dates.num2date(x) - START).total_seconds(), 3)


def bars_of(figure):
    return {
        bars.get_label(): [
            tuple(map(second_of, path.get_extents().intervalx)) for path in bars.get_paths()
        ]
        for bars in figure.axes[0].collections[1:]
    }


def marks_of(figure):
    return {line.get_label(): [*map(second_of, line.get_xdata())] for line in figure.axes[0].lines}


def texts(labels):
    return [label.get_text() for label in labels]


STORY = [
    record(0, agent="Bob"),
    record(1, level="warning"),
    record(2, level="error"),
    record(3, "waiting"),
    record(4, "finished", agent="Bob"),
    record(5, None, level="critical", agent="Carol", conversation=None),
    record(8, "failed"),
]


def test_agents_are_lanes_states_are_bars_and_errors_are_marks():
    figure = drawn(*STORY)
    (axes,) = figure.axes
    assert texts(axes.get_yticklabels()) == ["Alice", "Bob", "Carol"]
    assert bars_of(figure) == {"running": [(1, 3), (0, 4)], "waiting": [(3, 8)]}
    assert marks_of(figure) == {"finished": [4], "failed": [8], "error": [2, 5]}
    assert texts(figure.legends[0].texts) == ["running", "waiting", "finished", "failed", "error"]
    assert texts(axes.texts) == ["c", "c"]
    assert axes.lines[-1].get_ydata() == pytest.approx(axes.get_yticks()[::2], abs=0.5)


def test_choosing_a_state_keeps_its_length():
    figure = drawn(*STORY, episode_state="waiting")
    assert (bars_of(figure), marks_of(figure)) == ({"waiting": [(3, 8)]}, {})


def test_the_axis_shows_the_times_of_the_zone():
    (axes,) = drawn(*STORY, tz="Asia/Tokyo").axes
    assert axes.get_xlabel() == "Time (Asia/Tokyo)"
    assert "18:00:04" in texts(axes.get_xticklabels())


@given(st.lists(st.tuples(st.sampled_from("AB"), st.integers(0, 20), st.integers(0, 20))))
def test_conversations_never_cover_each_other_and_stay_in_their_lane(stays):
    lanes = lay_out(
        [Activity(agent, "c", [Span("a", start, start + size)], []) for agent, start, size in stays]
    )
    assert sum(len(lane.placed) for lane in lanes) == len(stays)
    for lane in lanes:
        assert all(lane.top < one.top < one.top + one.height < lane.bottom for one in lane.placed)
        for a, b in combinations(lane.placed, 2):
            assert a.top != b.top or a.end < b.start or b.end < a.start
        at_once = max(sum(b.start <= a.start <= b.end for b in lane.placed) for a in lane.placed)
        assert len({one.top for one in lane.placed}) == at_once


@pytest.mark.parametrize(
    ("records", "note"), [([], "No records."), ([record(state=None)], "No states or errors.")]
)
def test_nothing_to_draw_says_so(records, note):
    assert texts(drawn(*records).axes[0].texts) == [note]


def test_a_state_that_took_no_time_shows_between_two_bars():
    image = pytest.importorskip("matplotlib.image")
    figure = drawn(record(0, "a"), record(5), record(5, "b"), record(9, "b"))
    pixels = image.imread(io.BytesIO(figure._repr_png_()))
    running = figure.axes[0].collections[1]
    x, y = figure.axes[0].transData.transform(running.get_paths()[0].vertices[2])
    row = pixels[len(pixels) - round(y) - 2, round(x) - 2 : round(x) + 3]
    assert abs(row - running.get_edgecolor()).max(axis=1).min() < 0.1


@pytest.mark.parametrize("years", [["2026"], ["0001"], ["9999"], ["0001", "9999"]])
def test_any_range_of_times_can_be_drawn(years):
    figure = drawn(*(record().replace("2026", year) for year in years))
    left, right = figure.axes[0].get_xlim()
    assert left < right


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (r"$\oops{$", r"$\oops{$"),
        ("_hidden", "_hidden"),
        ("a\x1b\nb", r"a\x1b\nb"),
        ("w" * 500 + "-17", "w" * 14 + "…" + "w" * 11 + "-17"),
    ],
)
def test_names_stay_text(name, shown):
    figure = drawn(*(record(second, name, agent=name, conversation=name) for second in (0, 5)))
    for labels in (figure.axes[0].get_yticklabels(), figure.axes[0].texts, figure.legends[0].texts):
        assert texts(labels) == [shown]


def test_rare_states_share_a_colour():
    figure = drawn(*(record(n, state) for n, state in enumerate("abcdefghijzaz")))
    assert list(bars_of(figure)) == [*"azbcdefg", "other states"]
    assert bars_of(figure)["other states"] == [(7, 8), (8, 9), (9, 10)]


def test_many_agents_fit_a_bounded_figure_whose_labels_do_not_collide():
    figure = drawn(*(record(n, agent=f"agent-{n:03}") for n in range(300)))
    assert len(bars_of(figure)["running"]) == 300
    assert figure.get_figheight() < 42
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) == 150
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_pyplot_and_its_settings_are_left_alone(tmp_path):
    (tmp_path / "Alice.log").write_text(record())
    script = (
        "import sys, matplotlib, structlog_agentrecords as ar\n"
        "before = dict(dict.items(matplotlib.rcParams))\n"  # Looking up the backend loads pyplot.
        "ar.timeline('.').savefig('timeline.svg')\n"
        "assert 'matplotlib.pyplot' not in sys.modules\n"
        "assert dict(dict.items(matplotlib.rcParams)) == before\n"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert "Alice" in (tmp_path / "timeline.svg").read_text()


def test_a_row_is_used_again_once_it_is_free():
    spans = [Span("running", 0, 2), Span("running", 1, 5), Span("running", 3, 4)]
    (lane,) = lay_out([Activity("Alice", str(span.start), [span], []) for span in spans])
    first, second, third = (placed.top for placed in lane.placed)
    assert first == third < second
