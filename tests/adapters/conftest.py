import logging

import pytest
import structlog

import structlog_agentrecords as ar

from .records import Records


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
