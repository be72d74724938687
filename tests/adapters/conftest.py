import os

# Before any framework is imported: nothing may be sent anywhere.
os.environ.update(
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    LANGCHAIN_TRACING_V2="false",
    LOGFIRE_SEND_TO_LOGFIRE="false",
    PYDANTIC_AI_NO_BANNER="1",
)

import logging

import agents
import pytest
import structlog

import structlog_agentrecords as ar

from .records import Records

agents.set_trace_processors([])


@pytest.fixture
def records(tmp_path, capsys):
    """A usual chain with a `Recorder`. A test that has an adapter report something must read it."""
    recorder = ar.Recorder(tmp_path)
    structlog.configure(
        processors=[structlog.contextvars.merge_contextvars, recorder, lambda *_: ""],
        logger_factory=structlog.ReturnLoggerFactory(),
    )
    logging.getLogger().addHandler(ar.AgentFilesHandler(recorder))
    yield Records(tmp_path)
    recorder.close()
    assert capsys.readouterr().err == ""
