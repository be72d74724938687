"""Ten times the size: time for each record, and `read`'s peak memory."""

import resource
import shutil
import subprocess
import sys

import structlog

import structlog_agentrecords as ar

from .timing import check, timed

# In a process of its own, so that the peak is the reader's.
READER = """
import sys, time, structlog_agentrecords as ar
start = time.perf_counter()
count = sum(1 for _ in ar.read(sys.argv[1], on_problem=lambda problem: None))
seconds = time.perf_counter() - start
[peak] = [line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")]
print(count, seconds, int(peak) / 1024)
"""
ROUNDS = 3
# records, agents, characters in a message
SIZES = [
    (500_000, 1, 50),
    (5_000_000, 1, 50),
    (600_000, 300, 50),
    (6_000_000, 3000, 50),
    (600_000, 3000, 50),
    (50_000, 1, 2000),
    (50_000, 1, 20_000),
]


def read_apart(source, expected):
    count, seconds, peak = subprocess.check_output([sys.executable, "-c", READER, source]).split()
    check("read", int(count), expected)
    return float(seconds), float(peak)


def measure(folder, count, agents, length):
    files, log = ar.configure(folder, console=False, stdlib=False), structlog.get_logger()
    names, message = [f"Agent{number}" for number in range(agents)], "word " * (length // 5)

    def write():
        with ar.scope(conversation="conv-1", episode_state="running"):
            for number in range(count):
                log.info(message, agent=names[number % agents], tool="search", ms=12)

    writing, _ = timed(write)
    files.close()
    megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    reading, peak = read_apart(folder, count)
    shutil.rmtree(folder)
    return megabytes, writing / count * 1e6, reading / count * 1e6, peak


def main(folder):
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    print(f"\nTen times the size, with a limit of {limit:,} descriptors")
    print("    records agents  message      size     write      read     peak")
    rounds = [[measure(folder / "scale", *size) for size in SIZES] for _ in range(ROUNDS)]
    for (count, agents, length), *passes in zip(SIZES, *rounds, strict=True):
        megabytes, writing, reading, peaks = zip(*passes, strict=True)
        print(
            f"  {count:9,} {agents:6,} {length:8,} {megabytes[0]:6,.0f} MB "
            f"{min(writing):6.1f} µs {min(reading):6.1f} µs {max(peaks):5.0f} MB"
        )
    line = b"2026-10-21 18:00:00 INFO  [] [-] Alice "
    with open(folder / "long.log", "wb") as file:
        file.writelines([line, *[b"x" * 1_000_000] * 600, b"\n", line, b"\n"])
    seconds, peak = read_apart(folder / "long.log", 1)
    print(f"  Passing over a 600 MB line: {seconds:.1f} s, peak {peak:.0f} MB")
