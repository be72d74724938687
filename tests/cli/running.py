"""Ways to run the command: as a process, on a terminal, and records to give it."""

import json
import os
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest

COMMAND = [sys.executable, "-m", "structlog_agentrecords"]
PATIENCE_SECONDS = 60

ALICE = """\
2026-10-21 18:00:00 INFO  [running] [conv-1] Alice searching
\t{"tool":"search","ms":-12}
2026-10-21 18:00:02 WARN  [waiting] [conv-2] Alice slow
  very slow
2026-10-21 19:30:04 ERROR [running] [-] Alice failed
Traceback (most recent call last):
KeyError: 'room'
"""
BOB = "2026-10-21 18:00:01 [running] [conv-1] Bob has started episode 1.\n"
MESSAGES = ["searching", "has started episode 1.", "slow\nvery slow", "failed"]


def record(message="hello", fields=None, *, time="2026-10-21 18:00:00", agent="Alice"):
    line = f"{time} INFO  [running] [conv-1] {agent} {message}\n"
    return line if fields is None else f"{line}\t{json.dumps(fields)}\n"


def command_without(*modules):
    """The command, in a Python where *modules* cannot be imported."""
    hide = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))"
    return [sys.executable, "-c", f"{hide}; from {COMMAND[-1]}.cli import main; sys.exit(main())"]


def run(*args, command=COMMAND, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([*command, *args], timeout=PATIENCE_SECONDS, **options)


@contextmanager
def started(*args, command=COMMAND, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, *args], bufsize=0, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def has_output(stream, seconds):
    return bool(select.select([stream], [], [], seconds)[0])


def read_until(stream, text):
    seen = b""
    while text not in seen:
        assert has_output(stream, PATIENCE_SECONDS), seen
        more = os.read(stream.fileno(), 65536)
        assert more, seen
        seen += more
    return seen


class Terminal:
    """Give `.device` to a process; `.rest()` is what it drew, byte for byte."""

    def __init__(self):
        self._screen, self.device = pytest.importorskip("pty").openpty()
        pytest.importorskip("tty").setraw(self.device)

    def fileno(self):
        return self._screen

    def rest(self):
        os.write(self.device, b"<end>")
        return read_until(self, b"<end>").removesuffix(b"<end>")

    def close(self):
        os.close(self._screen)
        os.close(self.device)
