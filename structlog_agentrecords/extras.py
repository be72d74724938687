"""The libraries that come with an extra."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import Any


def require(module: str, extra: str = "notebook") -> ModuleType:
    """Import *module*, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}: install structlog-agentrecords[{extra}].",
            name=module,
        ) from error


def progress_bar(total_bytes: int | None, **style: Any) -> Any:
    """A tqdm bar of the bytes read, for a terminal or a notebook."""
    bar = require("tqdm.auto").tqdm
    return bar(desc="Reading", total=total_bytes, unit="B", unit_scale=True, **style)
