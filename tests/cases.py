"""The conformance cases, which are data files."""

import json
from datetime import datetime
from pathlib import Path

import pytest


def conformance(name):
    lines = (Path(__file__).parent / "data" / name).read_text(encoding="utf-8").split("\n")
    cases = [json.loads(line) for line in lines if line]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def with_time(event):
    """A case's event as it is read back."""
    return {**event, "timestamp": event["timestamp"] and datetime.fromisoformat(event["timestamp"])}
