"""Importing anything from here first turns every framework's telemetry off."""

import os

import agents

os.environ.update(
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    LANGCHAIN_TRACING_V2="false",
    LOGFIRE_SEND_TO_LOGFIRE="false",
    PYDANTIC_AI_NO_BANNER="1",
)

agents.set_trace_processors([])
