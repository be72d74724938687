import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import structlog_agentrecords as ar

from ..released.program import MESSAGES, events

pytestmark = pytest.mark.skipif(not shutil.which("lnav"), reason="needs lnav")


def lnav(*arguments):
    home = {"HOME": os.getcwd(), "XDG_CONFIG_HOME": os.getcwd()}
    options = {"stdin": subprocess.DEVNULL, "env": os.environ | home, "timeout": 60}
    return subprocess.check_output(["lnav", *arguments], **options)


def query(sql):
    return json.loads(lnav("-n", "-c", f";{sql}", "-c", ":write-json-to -", "fleet"))


def test_lnav_sees_the_records_that_we_do(cli):
    files = ar.AgentFiles("fleet", exact_time=True)
    for event in events():
        files(None, "info", event)
        files(None, "info", {**event, "history": True, "event": "ERROR is only a word here"})
    with ar.scope(conversation="conv-1"):
        ar.TurnLog("fleet").after_turn("Alice", MESSAGES)
    errors = "select count(*) as n from all_logs where log_level = 'error'"
    ours = len(list(ar.read("fleet", level="error")))
    assert query(errors)[0]["n"] > ours

    Path("agentrecords.json").write_text(cli("lnav").out)
    lnav("-i", "agentrecords.json")
    assert query(errors) == [{"n": ours}]
    rows = query("select conversation from agentrecords")
    rows += query("select conversation from agentrecords_turns")
    assert len(rows) == len(list(ar.read("fleet")))
    in_first = Counter(row["conversation"] for row in rows)["conv-1"]
    assert in_first == len(list(ar.read("fleet", conversation="conv-1")))
