"""`nox -s bench`, or some of its parts: `nox -s bench -- writing reading`."""

import platform
import sys
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

PARTS = ["writing", "reading", "hook", "scale"]

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"no part {min(unknown)!r}: choose from {', '.join(PARTS)}")
libraries = [
    f"{name} {version(name)}" for name in ("structlog", "orjson", "loguru", "polars", "pandas")
]
print(f"Python {platform.python_version()}, {', '.join(libraries)}")
for part in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        import_module(f".{part}", __package__).main(Path(folder))
