"""The LibreFang hook's whole process, against the least that a script could do."""

import json
import subprocess
import sys

from structlog_agentrecords.librefang import install

from .timing import best_in_turns, check, timed

ROUNDS = 60
BARE = """
import datetime, json, pathlib, sys
request = json.loads(sys.stdin.read())
with pathlib.Path({path!r}).open("a") as file:
    file.write(json.dumps([datetime.datetime.now().isoformat(), request["agent_id"]]) + "\\n")
print(json.dumps({{"type": "ok"}}))
"""
MESSAGES = [{"role": role, "content": "ten words " * 5} for role in ["user", "assistant"] * 5]
REQUEST = json.dumps({"type": "after_turn", "agent_id": "a", "messages": MESSAGES}).encode()


def contender(script):
    def run():
        seconds, out = timed(
            lambda: subprocess.check_output([sys.executable, script], input=REQUEST, env={})
        )
        check("the answer", json.loads(out), {"type": "ok"})
        return seconds

    return run


def main(folder):
    [hook] = install(folder).rglob("*.py")
    bare = folder / "bare.py"
    bare.write_text(BARE.format(path=str(folder / "bare.jsonl")))
    times = best_in_turns({"hook": contender(hook), "bare": contender(bare)}, ROUNDS)
    for log in (folder / "bare.jsonl", folder / "logs/conversations/a.jsonl"):
        check(log.name, len(log.read_bytes().splitlines()), ROUNDS)
    ours, peer = times["hook"] * 1000, times["bare"] * 1000
    print(f"\nThe hook's process: {ours:.0f} ms, a bare script {peer:.0f} ms, {peer / ours:.2f}x")
