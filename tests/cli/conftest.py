import json
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from structlog_agentrecords.cli import main

from .running import ALICE, BOB, Terminal


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _records(tmp_path, monkeypatch, local_zone):
    """Every test starts beside a folder `records`, in UTC, with Python's usual buffering."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    for variable in ("NO_COLOR", "PYTHONUNBUFFERED"):
        monkeypatch.delenv(variable, raising=False)
    local_zone("UTC")
    Path("records").mkdir()
    Path("records/Alice.log").write_text(ALICE)
    Path("records/Bob.history").write_text(BOB)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process."""
    return lambda *args: Result(main(args), *capsys.readouterr())


@pytest.fixture
def exported(cli):
    """The events that `export` gives for these arguments, with no complaint."""

    def events(*args):
        status, out, err = cli("export", *args)
        assert (status, err) == (0, "" if out else "agentrecords: no record matched\n")
        return [json.loads(line) for line in out.splitlines()]

    return events


@pytest.fixture
def terminal():
    with closing(Terminal()) as opened:
        yield opened
