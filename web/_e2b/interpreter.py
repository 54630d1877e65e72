"""E2B's code interpreter. An execution is answered with one JSON object to a line."""

import time
from collections.abc import Iterator
from typing import Any

import msgspec
from apiflask import APIBlueprint
from flask import Response, stream_with_context
from msgspec import Struct

from blastcell.model.display import one_line
from blastcell.model.errors import ApplianceError, BadInputError, TryLaterError
from blastcell.model.guest.cells import Cell, Context, Shown
from blastcell.model.sessions import ChangeContext, CommandOutput
from blastcell.store.sessions import SessionRecord

from .._access import needs
from .._answers import answer
from .._sessions import actions as sessions
from .._sessions import cells
from .._sessions.inputs import checked
from . import _inside as inside
from ._connect import asked
from .refusals import unsupported

routes = APIBlueprint("e2b_interpreter", __name__, enable_openapi=False)
_LANGUAGES = {"python": "python", "javascript": "javascript", "js": "javascript", "bash": "bash"}


class _Where(Struct):
    language: str | None = None
    cwd: str | None = None
    context_id: str | None = None


class _Execute(_Where):
    code: str = ""
    env_vars: dict[str, str] | None = None


def _context(record: SessionRecord, where: _Where) -> dict[str, str]:
    """Describe an interpreter's context. As in E2B, code runs as root, in the user's home."""
    language = (where.language or "python").lower()
    if language not in _LANGUAGES:
        raise unsupported(f"the language {one_line(language, 40)}")
    folder = inside.absolute(record, where.cwd or "")
    return {"id": where.context_id or "", "language": _LANGUAGES[language], "cwd": folder}


def _of_shown(shown: Shown) -> Iterator[dict[str, Any]]:
    if shown.count is not None:
        yield {"type": "number_of_executions", "execution_count": shown.count}
    if shown.value:
        yield {"type": "result", "is_main_result": False, **msgspec.to_builtins(shown.value)}
    if shown.error:
        yield {"type": "error", **msgspec.to_builtins(shown.error)}


def _messages(number: int, command: int) -> Iterator[dict[str, Any] | None]:
    """Yield a cell's messages. None stands for silence, which is not sent because the SDK's timeout measures it."""
    try:
        for output in cells.follow(number, command):
            if isinstance(output, Shown):
                yield from _of_shown(output)
            elif isinstance(output, CommandOutput):
                yield None
            else:
                yield {"type": output.stream, "text": output.text, "timestamp": time.time_ns()}
    except (ApplianceError, BadInputError, TryLaterError, OSError) as error:
        yield {"type": "error", "name": "SandboxEnded", "value": str(error), "traceback": ""}
    yield {"type": "end_of_execution"}


@routes.post("/execute")
@needs("analyst", takes_samples=True)
def execute() -> Response:
    record = inside.sandbox()
    order = asked(_Execute)
    cell = checked({"code": order.code, "context": _context(record, order), "env": order.env_vars or {}}, Cell)
    messages = _messages(record.id, cells.start(record.id, cell))
    lines = (msgspec.json.encode(message) + b"\n" if message else b"" for message in messages)
    return Response(stream_with_context(lines), mimetype="application/x-ndjson")


def _change(change: str, where: _Where) -> list[dict[str, str]]:
    record = inside.sandbox()
    order = checked({"session": record.id, "change": change, "context": _context(record, where)}, ChangeContext)
    return [{"id": one.id, "language": one.language, "cwd": one.cwd} for one in sessions.request(order, list[Context])]


@routes.post("/contexts")
@needs("analyst")
def create() -> Response:
    return answer(_change("create", asked(_Where))[-1])


@routes.get("/contexts")
@needs("analyst")
def listing() -> Response:
    return answer(_change("nothing", _Where()))


@routes.post("/contexts/<name>/restart")
@needs("analyst")
def restart(name: str) -> Response:
    _change("restart", _Where(context_id=name))
    return answer({})


@routes.delete("/contexts/<name>")
@needs("analyst")
def remove(name: str) -> Response:
    _change("remove", _Where(context_id=name))
    return answer({})
