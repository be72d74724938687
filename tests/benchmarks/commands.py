"""`show` and the CSV and Parquet exports against `read`, each in a process of its own."""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from .timing import check

_READ = """
import sys, structlog_agentrecords as ar
print(sum(1 for _ in ar.read(sys.argv[1], tz="UTC")))
"""
# A child's peak memory starts from its parent's size, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""
# Linux counts the peak memory in KiB, and macOS in bytes.
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def main(folder, count, rounds):
    """*folder* holds the corpus of *count* records. Times include starting Python."""
    with tempfile.TemporaryDirectory() as scratch:
        command = ["-m", "structlog_agentrecords"]
        source = [str(folder), "--tz", "UTC"]
        contenders = {
            "read": ["-c", _READ, str(folder)],
            "show": [*command, "show", *source],
            "export CSV": [*command, "export", *source, "--format", "csv"],
            "export Parquet": [*command, "export", *source, "--format", "parquet"],
        }
        outputs = {name: Path(scratch, name) for name in contenders}
        runs = {name: [] for name in contenders}
        for _ in range(rounds):
            for name, arguments in contenders.items():
                runs[name].append(_run(arguments, outputs[name]))
        _check_outputs(outputs, count)
    read_seconds = min(runs["read"])[0]
    print(f"\nThe command on {count:,} records: CPU time, against read, and peak memory")
    for name, results in runs.items():
        seconds, peak = min(results)[0], max(peak for _, peak in results)
        print(f"  {name:<16}{seconds:8.2f} s {seconds / read_seconds:6.2f}x {peak / 1e6:6.0f} MB")


def _run(arguments, output):
    """The CPU seconds of all threads, and the peak memory in bytes."""
    with open(output, "wb") as file:
        done = subprocess.run(
            [sys.executable, "-c", _MEASURE, *arguments],
            stdout=file,
            stderr=subprocess.PIPE,
            check=True,
        )
    seconds, peak = done.stderr.split()[-2:]
    return float(seconds), int(peak) * _RSS_UNIT


def _check_outputs(outputs, count):
    import pyarrow.parquet

    check("read", int(outputs["read"].read_text()), count)
    with open(outputs["show"], "rb") as lines:
        check("show", sum(line[:1].isdigit() for line in lines), count)
    with open(outputs["export CSV"], encoding="utf-8", newline="") as file:
        check("CSV", sum(1 for _ in csv.reader(file)) - 1, count)
    check("Parquet", pyarrow.parquet.read_metadata(outputs["export Parquet"]).num_rows, count)
