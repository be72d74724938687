from datetime import UTC

import structlog_agentrecords as ar

from .cases import conformance, with_time


@conformance("logback.jsonl")
def test_writes_what_logback_wrote(case, tmp_path):
    ar.AgentFiles(tmp_path, tz=UTC)(None, "info", case["event"])
    [file] = tmp_path.iterdir()
    assert file.read_bytes() == case["text"].encode()


@conformance("logback.jsonl")
def test_reads_what_logback_wrote(case, tmp_path):
    (tmp_path / case["file"]).write_bytes(case["text"].encode())
    assert list(ar.read(tmp_path / case["file"], tz=UTC)) == [with_time(case["event"])]


@conformance("reading.jsonl")
def test_reads_each_form(case):
    problems = []
    events = ar.parse(case["text"], tz=UTC, on_problem=problems.append)
    assert events == [with_time(event) for event in case["events"]]
    assert len(problems) == case["problems"]
    if "problem_lines" in case:
        assert [problem.line for problem in problems] == case["problem_lines"]
