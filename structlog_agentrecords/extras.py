"""Loading the libraries that come with an extra."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str = "notebook") -> ModuleType:
    """Import *module*, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}: install structlog-agentrecords[{extra}].",
            name=module,
        ) from error
