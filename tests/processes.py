"""Real processes for the tests."""

import subprocess
import sys
from textwrap import dedent

PRELUDE = "import os, sys\nimport structlog_agentrecords as ar\n"


def start(code, *arguments):
    command = [sys.executable, "-c", PRELUDE + dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    """What the process printed. It must end well, in bounded time, and say nothing on stderr."""
    try:
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
    assert (process.returncode, err) == (0, "")
    return out


def run(code, *arguments):
    return finish(start(code, *arguments))
