"""What 0.1.0 wrote still reads the same, and the same program still writes it."""

import inspect
import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

import structlog_agentrecords as ar

DATA = Path(__file__).parents[1] / "data"
GOLDEN = DATA / "0.1.0"
RELEASED = json.loads((DATA / "0.1.0.json").read_text(encoding="utf-8"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def timeless(files):
    return {name: re.sub(rb"[\d-]{10}[ T][\d:]{8}", b"", data) for name, data in files.items()}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    subprocess.run([sys.executable, Path(__file__).with_name("program.py"), folder], check=True)
    return folder


@pytest.mark.parametrize("name", ["default", "exact", "bare", "rotated", "rendered"])
def test_the_processors_write_the_same_bytes(written, name):
    assert contents(written / name) == contents(GOLDEN / name)


def test_configure_writes_the_same_bytes(written):
    ours, golden = contents(written / "configured"), contents(GOLDEN / "configured")
    assert timeless(ours) == timeless(golden)


@pytest.mark.parametrize("name", RELEASED["events"])
def test_its_files_read_the_same(name):
    expected = [
        {**event, "timestamp": datetime.fromisoformat(event["timestamp"])}
        for event in RELEASED["events"][name]
    ]
    assert list(ar.read(GOLDEN / name, tz=UTC, on_problem="raise")) == expected


@pytest.mark.parametrize("name", RELEASED["parameters"])
def test_its_names_take_the_same_arguments(name):
    positional, keywords = RELEASED["parameters"][name]
    signature = inspect.signature(getattr(ar, name))
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind(*positional, **dict.fromkeys(keywords))


def test_its_constants_are_the_same():
    assert {name: getattr(ar, name) for name in RELEASED["constants"]} == RELEASED["constants"]
