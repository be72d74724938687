import logging
import time
from contextvars import copy_context

import pytest
import structlog
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=10_000)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _fresh_logging():
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    yield
    structlog.reset_defaults()
    structlog.contextvars.clear_contextvars()
    for variable in copy_context():
        if variable.name == "agentrecords_calls":  # Tests reuse the ids of tool calls.
            variable.set(())
    root.handlers[:] = handlers
    root.setLevel(level)


@pytest.fixture
def local_zone(monkeypatch):
    """A function that sets the process's own time zone for one test."""

    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()
