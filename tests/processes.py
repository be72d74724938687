"""Real processes for the tests."""

import os
import subprocess
import sys
from textwrap import dedent

PRELUDE = "import os, sys\nimport structlog_agentrecords as ar\n"


def start(code, *arguments, env=None):
    command = [sys.executable, "-c", PRELUDE + dedent(code), *map(str, arguments)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=env)


def tell(process):
    """Send an empty line to a process that waits for one."""
    process.stdin.write("\n")
    process.stdin.flush()


def finish(process):
    """What the process printed. It must end well, in bounded time, and say nothing on stderr."""
    try:
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
    assert (process.returncode, err) == (0, ""), err
    return out


def run(code, *arguments):
    return finish(start(code, *arguments))


def run_unmeasured(code, *arguments):
    """Without coverage, whose own lock deadlocks in signal handlers and forked children."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE")}
    return finish(start(code, *arguments, env=env))
