"""`agentrecords digest`."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress

from ..analysis.digest import digest
from ..format.visible import visible_text
from .inputs import Inputs
from .table import print_json


def run(args: Namespace) -> int:
    with Inputs(args, progress=False) as inputs:
        found = digest(inputs.sources, **inputs.options, max_chars=args.max_chars)
    if not args.json:
        print(visible_text(str(found)))
        return 0
    mood: dict[str, object] = {"sentiment": None, "sentiments": None}
    with suppress(ImportError):
        mood = {"sentiment": found.sentiment, "sentiments": found.sentiments}
    parts = {"summary": found.summary, "keywords": found.keywords, **mood, "todos": found.todos}
    print_json(parts)
    return 0
