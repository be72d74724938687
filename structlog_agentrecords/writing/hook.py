"""LibreFang's `after_turn` hook: requests on standard input, answers on standard output.

By default LibreFang starts a process for every turn, so nothing here is slow to load. It also
kills a hook that calls `flock`, so files are not rotated. Installed scripts import `serve` by name.
"""

from __future__ import annotations

import json
import re
import sys

from .turn_log import TurnLog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_ANSWER = b'{"type":"ok"}\n'
_REQUEST_TYPE = r'"type": ?"after_turn"'
# The closing quote is optional, so that a torn string is read only once.
_JSON_STRING = r'"(?:[^"\\]|\\.)*"?'


def serve(directory: str) -> None:
    """Audit every request in *directory*, and answer each whatever goes wrong."""
    turns = TurnLog(directory, on_error=_complain)
    for request in _split_requests(sys.stdin.buffer):
        try:
            turns.after_turn(*_parse_request(request))
        except (ValueError, RecursionError) as error:
            _complain(error)
        sys.stdout.buffer.write(_ANSWER)
        sys.stdout.buffer.flush()
    turns.close()


def _split_requests(lines: Iterable[bytes]) -> Iterator[str]:
    """Each line, or each pretty-printed document, as soon as it is whole."""
    document: list[str] = []
    depth = 0
    for raw_line in lines:
        line = raw_line.decode(errors="replace").removeprefix("\ufeff").rstrip()
        if document and line.startswith("{") and re.search(_REQUEST_TYPE, line):
            # A request of its own, so the document before it was torn.
            yield "\n".join(document)
            document, depth = [], 0
        if document or line.lstrip() == "{" or (line.startswith("{") and line.endswith(",")):
            document.append(line)
            structure = re.sub(_JSON_STRING, "", line)
            depth += structure.count("{") - structure.count("}")
            if depth <= 0:
                yield "\n".join(document)
                document, depth = [], 0
        elif line:
            yield line
    if document:
        yield "\n".join(document)


def _parse_request(text: str) -> tuple[object, object]:
    try:
        request = json.loads(text)
    except ValueError as error:
        raise ValueError(f"the request is not JSON: {error}") from None
    if not isinstance(request, dict):
        raise ValueError("the request is not a JSON object")
    if request.get("type", "after_turn") != "after_turn":
        raise ValueError(f"the request's type is {request['type']!r:.60}, not 'after_turn'")
    if not isinstance(request.get("messages"), list | None):
        raise ValueError("the request's messages are not a list")
    return request.get("agent_id"), request.get("messages")


def _complain(error: Exception) -> None:
    try:
        sys.stderr.write(f"agentrecords: turn not logged: {error}\n")
    except (OSError, AttributeError):  # Standard error is on the same full disk, or closed.
        sys.stderr = None
