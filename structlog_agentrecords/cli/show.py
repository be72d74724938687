"""`agentrecords show`."""

from __future__ import annotations

import os
import select
import stat
import sys
import threading
from argparse import Namespace
from contextlib import closing

from ..analysis.text import record_text
from ..format.times import shown_in
from .inputs import Inputs
from .terminal import stdout_status


def run(args: Namespace) -> int:
    color = args.color == "always" or (args.color == "auto" and _takes_color())
    status = stdout_status()
    is_piped = status is not None and stat.S_ISFIFO(status.st_mode)
    # A bar would draw over the records, or over the pager that shows them.
    with Inputs(args, progress=not (is_piped or sys.stdout.isatty())) as inputs:
        if args.follow:
            events = inputs.followed(stop=_set_when_pipe_closes() if is_piped else None)
        else:
            events = inputs.by_time()
        with closing(events):
            for event in events:
                event["timestamp"] = shown_in(event["timestamp"], inputs.zone)
                print(record_text(event, color=color), flush=args.follow)
    return 0


def _takes_color() -> bool:
    is_refused = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not is_refused


def _set_when_pipe_closes() -> threading.Event:
    """Without this, `show -f | grep -m1 done` would end only at the record after that one."""
    closed = threading.Event()

    def watch() -> None:
        poll = select.poll()
        poll.register(sys.stdout, select.POLLERR)
        poll.poll()
        closed.set()

    threading.Thread(target=watch if hasattr(select, "poll") else None, daemon=True).start()
    return closed
