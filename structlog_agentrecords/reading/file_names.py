"""What a record file's name says: whose it is, its kind, and its place among rotations."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import NamedTuple

from ..format.filenames import HISTORY_EXTENSION, LOG_EXTENSION, TURNS_EXTENSION, agent_of_stem
from ..format.values import escape_surrogates

_EXTENSIONS = "|".join(map(re.escape, (LOG_EXTENSION, HISTORY_EXTENSION, TURNS_EXTENSION)))
_NAME = re.compile(
    rf"(?P<stem>.+)(?P<extension>{_EXTENSIONS})"
    r"(?P<suffix>[._-][0-9][0-9._T-]*?)?(?P<archive>\.(?:gz|bz2|xz))?",
    re.IGNORECASE | re.DOTALL,
)
_DATED_STEM = re.compile(r"(?P<stem>.+?)[._-](?P<date>\d{4}-\d\d-\d\d(?:[._T-]\d+)*)", re.DOTALL)
# Longer numbers are dates or epoch times, which grow as files get newer.
_BACKUP_NUMBER = re.compile(r"\.[0-9]{1,7}")


class FileName(NamedTuple):
    family: tuple[str, str, str]
    """Shared by a live file and its rotations: folder, stem and extension."""
    age: tuple[int, ...]
    """Orders a family, oldest first."""
    agents: tuple[str, ...]
    """Whose file it may be: with, then without, a date in the stem."""
    is_turns: bool | None
    """`None` if the name is not a record file's."""
    has_suffix: bool
    """Whether rotation added something after the extension."""
    is_archive: bool


@lru_cache(maxsize=16_384)  # `follow` lists the same names again and again
def read_file_name(path: str) -> FileName:
    folder, name = os.path.split(path)
    parts = _NAME.fullmatch(name)
    if parts is None:
        stem = os.path.splitext(name)[0]
        return FileName((folder, name, ""), (), _agents([stem]), None, False, False)
    stems, suffix = [parts["stem"]], parts["suffix"] or ""
    date = ""
    if dated := _DATED_STEM.fullmatch(parts["stem"]):
        stems.append(dated["stem"])
        date = dated["date"]
    if _BACKUP_NUMBER.fullmatch(suffix):
        number = int(suffix[1:])
    else:
        number, date = -1, date + suffix
    numbers = [int(digits) for digits in re.findall("[0-9]+", date)]
    extension = parts["extension"].lower()
    return FileName(
        family=(folder, stems[-1], extension),
        age=(not date, *numbers, -number, not parts["archive"]),
        agents=_agents(stems),
        is_turns=extension == TURNS_EXTENSION,
        has_suffix=bool(suffix),
        is_archive=bool(parts["archive"]),
    )


def _agents(stems: list[str]) -> tuple[str, ...]:
    agents = (agent_of_stem(stem) for stem in stems)
    return tuple(escape_surrogates(agent) for agent in agents if agent is not None)
