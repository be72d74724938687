"""Install the turn log as a LibreFang plugin."""

from __future__ import annotations

import json
import os
import sys
import tomllib
from hashlib import sha256
from pathlib import Path

from . import __version__
from .atomic import atomic_write
from .writing.turn_log import conversations_folder, librefang_home

__all__ = ["PLUGIN_NAME", "install"]

PLUGIN_NAME = "agentrecords"

# Also how a later install tells this plugin from another of the same name.
_AUTHOR = "structlog-agentrecords"
_MANIFEST_PATH = "plugin.toml"
_SCRIPT_PATH = "hooks/after_turn.py"

_MANIFEST = """\
name = "{name}"
version = "{version}"
description = "Appends one JSON line per conversation turn to a file for each agent"
author = "{author}"

[hooks]
after_turn = "{script_path}"
runtime = {interpreter}
allow_filesystem = true
{persistence}
[integrity]
"{script_path}" = "{digest}"
"""

# Paths are bytes, so that they mean the same in every locale.
_SCRIPT = """\
# Written by `agentrecords librefang install`. Its hash is in plugin.toml.
import os
import sys

# A hook's environment is cleared, which hides PYTHONPATH and the user's site-packages.
sys.path.append(os.fsdecode({package_parent!r}))

from structlog_agentrecords.writing.hook import serve

serve(os.fsdecode({log_folder!r}))
"""


def install(home: str | os.PathLike[str] | None = None, *, persistent: bool = False) -> Path:
    """Write the plugin into LibreFang's *home*, and return the plugin's folder.

    *home* is by default `$LIBREFANG_HOME` or `~/.librefang`. An earlier install is replaced.
    With *persistent*, LibreFang keeps one process for all turns, which a daemon that runs as
    root needs: it starts a one-shot hook through `unshare`, and its own seccomp filter kills that.

    Raises:
        FileExistsError: Something else has the plugin's name. It is left as it is.
        OSError: The plugin cannot be written.
    """
    # Not `resolve`: links stay links. LibreFang refuses a script's path with `..` in it.
    home = os.path.abspath(os.path.expanduser(librefang_home() if home is None else home))
    folder = Path(home, "plugins", PLUGIN_NAME)
    script = _SCRIPT.format(
        package_parent=os.fsencode(Path(__file__).absolute().parents[1]),
        log_folder=os.fsencode(conversations_folder(home)),
    ).encode()
    manifest = _MANIFEST.format(
        name=PLUGIN_NAME,
        version=__version__,
        author=_AUTHOR,
        script_path=_SCRIPT_PATH,
        interpreter=json.dumps(_interpreter(), ensure_ascii=False),
        persistence="persistent_subprocess = true\n" if persistent else "",
        digest=sha256(script).hexdigest(),
    ).encode()
    try:
        if os.path.lexists(folder) and not _may_replace(folder):
            raise FileExistsError(f"it was not made by {_AUTHOR}; move it away first")
        # The manifest first, so that an interrupted install is known as ours.
        _replace(folder / _MANIFEST_PATH, manifest)
        _replace(folder / _SCRIPT_PATH, script)
    except OSError as error:
        raise type(error)(f"cannot write {str(folder)!r}: {error.strerror or error}") from error
    return folder


def _interpreter() -> str:
    """This Python. A virtual environment's is a link, and must stay one to find its packages."""
    if not sys.executable or not sys.executable.isprintable():
        raise OSError(f"a manifest cannot name this Python, whose path is {sys.executable!r}")
    return os.path.abspath(sys.executable)


def _may_replace(folder: Path) -> bool:
    try:
        manifest = tomllib.loads((folder / _MANIFEST_PATH).read_text("utf-8"))
    except FileNotFoundError:
        return folder.is_dir() and not any(folder.iterdir())
    except (NotADirectoryError, ValueError):
        return False
    return manifest.get("author") == _AUTHOR


def _replace(path: Path, content: bytes) -> None:
    """Write in one step, since a running daemon may start the hook at any moment."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The daemon may run as another user than the one who installs.
    with atomic_write(path, mode=0o644) as file:
        file.write(content)
