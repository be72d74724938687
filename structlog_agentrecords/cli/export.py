"""`agentrecords export`."""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import closing

from ..analysis.transcript import write_page
from .destination import Destination
from .inputs import Inputs
from .json_lines import write_jsonl
from .parquet import write_parquet
from .spreadsheet import write_csv

_FORMAT_OF_EXTENSION = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".parquet": "parquet",
    ".html": "html",
    ".htm": "html",
}


def run(args: Namespace) -> int:
    destination = Destination(args.output)
    with Inputs(args) as inputs, closing(inputs.by_time()) as events:
        inputs.refuse_as_output(args.output, destination.status)
        kind = args.format or _format_of(args.output)
        with destination.open() as file:
            if file.isatty():
                if kind == "parquet":
                    raise ValueError("Parquet is not for a terminal; pass -o FILE or redirect it")
                inputs.hide_progress()  # it would draw over the rows
            if kind == "jsonl":
                write_jsonl(events, file)
            elif kind == "csv":
                write_csv(events, file, destination.folder)
            elif kind == "html":
                write_page(events, file, inputs.zone)
            else:
                write_parquet(
                    events, file, destination.folder, zone=inputs.zone, locate=args.locate
                )
    return 0


def _format_of(output: str) -> str:
    extension = ".jsonl" if output == "-" else os.path.splitext(output)[1].lower()
    if extension not in _FORMAT_OF_EXTENSION:
        raise ValueError(
            f"the name {output} tells no format; pass --format jsonl, csv, parquet or html"
        )
    return _FORMAT_OF_EXTENSION[extension]
