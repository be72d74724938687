import collections
import dataclasses
import enum
import types
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from structlog_agentrecords.format.values import format_trace, to_json, to_text


class Unprintable:
    def __repr__(self):
        raise RuntimeError

    def __bool__(self):
        raise RuntimeError


@dataclasses.dataclass
class Room:
    number: int
    free: date


@dataclasses.dataclass
class Unfinished:
    missing: int = dataclasses.field(init=False, repr=False)


class Colour(str, enum.Enum):  # noqa: UP042
    RED = "red"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (datetime(2026, 1, 2, 3, 4, tzinfo=UTC), "2026-01-02T03:04:00+00:00"),
        (Room(7, date(2026, 1, 2)), {"number": 7, "free": "2026-01-02"}),
        (Unfinished(), {}),
        ({3, 1, 2}, [1, 2, 3]),
        ({1, "a"}, ["a", 1]),
        ((1, collections.deque([2.5])), [1, [2.5]]),
        (types.MappingProxyType({Colour.RED: Colour.RED}), {"red": "red"}),
        ({1: "a", "1": "b", (2,): None}, {"1_": "a", "1": "b", "(2,)": None}),
        (Decimal("1.5"), "1.5"),
        (b"\xff", "b'\\xff'"),
        ([Unprintable(), 1], ["<Unprintable: repr raised RuntimeError>", 1]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_value_becomes_readable_json(value, expected):
    assert repr(to_json(value)) == repr(expected)


def test_a_cycle_is_cut_but_a_shared_value_is_not():
    shared, cycle = [1], []
    cycle.extend([shared, shared, cycle])
    assert to_json(cycle) == [[1], [1], "<cycle>"]


def test_a_pydantic_model_is_an_object_and_keeps_its_secrets():
    pydantic = pytest.importorskip("pydantic")
    model = pydantic.create_model("Login", user=(str, ...), key=(pydantic.SecretStr, ...))
    assert to_json(model(user="a", key="b")) == {"user": "a", "key": "SecretStr('**********')"}
    assert to_json(pydantic.RootModel[int](5)) == {"root": 5}


def test_text_is_a_plain_string_whatever_str_does():
    class Sly(str):
        def __str__(self):
            return self

    assert type(to_text(Sly("a"))) is str
    assert to_text(Unprintable()) == "<Unprintable: repr raised RuntimeError>"


@pytest.mark.parametrize(
    "exc_info", [None, False, True, (None, None, None), Unprintable()], ids=type
)
def test_no_exception_gives_no_trace(exc_info):
    assert format_trace(exc_info) is None


def test_every_leaf_of_a_wide_and_deep_group_is_in_the_trace():
    group = ExceptionGroup("wide", [ValueError(f"leaf {number}.") for number in range(40)])
    for _ in range(20):
        group = ExceptionGroup("deep", [group])
    trace = format_trace(group)
    assert all(f"leaf {number}." in trace for number in range(40))


def test_a_triple_with_a_false_traceback_still_names_the_error():
    assert format_trace((ValueError, ValueError("no"), "not a traceback")) == "ValueError('no')"
