"""Live sessions."""

import codecs
import json
from collections.abc import Iterator
from types import NoneType
from typing import Any

from apiflask import APIBlueprint
from flask import Response, request, stream_with_context, url_for
from werkzeug.wsgi import wrap_file

from blastcell.model import sessions as model
from blastcell.model.errors import ApplianceError, BadInputError, TryLaterError
from blastcell.model.guest.cells import CellResult

from .._access import needs
from .._answers import answer
from .._inputs import uploads
from .._sessions import actions as sessions
from .._sessions import cells, inputs, preview
from .._sessions.hosts import SessionPort
from .specification import answers

routes = APIBlueprint("sessions", __name__, tag="Sessions")
_ERRORS = (404, 409, 413, 429, 503)
_BYTES = "application/octet-stream"


@routes.post("/sessions")
@needs("analyst", takes_samples=True)
@routes.input(inputs.NewSession, location="json_or_form", arg_name="fields")
@answers(routes, 201, model.Session, *_ERRORS, 507)
def create(fields: dict[str, Any]) -> Response:
    """Open a session

    To start with a sample in /home/deploy/incoming, send a multipart form with a `file`.
    Only its owner and admins can see or use a session, and later its report.
    """
    sample = next(iter(uploads(request.files.getlist("file"))), None)
    opened = sessions.open_session(fields, sample)
    response = answer(opened, 201)
    response.location = url_for(".get", id=opened.id)
    return response


@routes.get("/sessions")
@needs("analyst")
@answers(routes, 200, model.SessionList)
def listing() -> Response:
    """List your open sessions, or for an admin everyone's"""
    return answer(model.SessionList(tuple(sessions.visible_sessions())))


@routes.get("/sessions/<int:id>")
@needs("analyst")
@answers(routes, 200, model.Session, 404)
def get(id: int) -> Response:
    """Get a session"""
    return answer(sessions.describe(sessions.own_session(id)))


def _lines(number: int, command: int) -> Iterator[str]:
    decoders = {name: codecs.getincrementaldecoder("utf-8")("backslashreplace") for name in ("stdout", "stderr")}
    at = dict.fromkeys(decoders, 0)
    exit_code = None
    yield json.dumps({"id": command}) + "\n"
    while exit_code is None:
        try:
            piece = sessions.output(number, command, at["stdout"], at["stderr"], sessions.MAX_WAIT)
        except (ApplianceError, BadInputError, TryLaterError, OSError) as error:
            yield json.dumps({"error": str(error)}) + "\n"
            return
        exit_code = piece.exit_code
        texts = {
            name: decoder.decode(getattr(piece, name), exit_code is not None) for name, decoder in decoders.items()
        }
        at = {name: size + len(getattr(piece, name)) for name, size in at.items()}
        yield (
            json.dumps({name: text for name, text in texts.items() if text}) + "\n"
        )  # Even empty, it finds a caller gone.
    yield json.dumps({"exit_code": exit_code, "timed_out": piece.timed_out, "truncated": piece.truncated}) + "\n"


@routes.post("/sessions/<int:id>/exec")
@needs("analyst")
@routes.input(inputs.ExecFields, location="json_or_form", arg_name="fields")
@answers(routes, 200, model.CommandResult, *_ERRORS)
def execute(id: int, fields: dict[str, Any]) -> Response:
    """Run a command

    The answer holds the first mebibyte of each stream. A session that paused itself resumes.
    """
    what, stdin = inputs.to_exec(fields)
    command = sessions.start(id, what, stdin).id
    if fields["stream"]:
        return Response(stream_with_context(_lines(id, command)), mimetype="application/x-ndjson")
    if fields["background"] or what.terminal or what.ssh:
        return answer(model.CommandResult(command, None, "", ""))
    return answer(sessions.result(id, command))


@routes.post("/sessions/<int:id>/code")
@needs("analyst")
@routes.input(inputs.CodeFields, arg_name="fields")
@answers(routes, 200, CellResult, *_ERRORS, 415)
def run_code(id: int, fields: dict[str, Any]) -> Response:
    """Run code in an interpreter that keeps its variables between calls

    The answer has its output, its error, and what it displayed: values, tables and plots.
    """
    return answer(cells.run(id, inputs.to_cell(fields)))


@routes.post("/sessions/<int:id>/ports/<int:port>")
@needs("analyst")
@answers(routes, 200, model.Preview, 404, 409)
def invite(id: int, port: int) -> Response:
    """Get the addresses at which you, its owner, can reach a web server in a session"""
    return answer(preview.invite(SessionPort(id, port)))


@routes.post("/sessions/<int:id>/template")
@needs("analyst")
@routes.input(inputs.TemplateFields, arg_name="fields")
@answers(routes, 201, model.Template, *_ERRORS, 415)
def save_template(id: int, fields: dict[str, Any]) -> Response:
    """Save a session as a template, with its files, processes and evidence so far"""
    return answer(sessions.save_template(id, fields["name"], replace=fields["replace"]), 201)


@routes.get("/templates")
@needs("analyst")
@answers(routes, 200, model.TemplateList)
def templates() -> Response:
    """List your templates"""
    return answer(model.TemplateList(tuple(sessions.templates())))


@routes.delete("/templates/<name>")
@needs("analyst")
@answers(routes, 204, None, 404, 503)
def delete_template(name: str) -> Response:
    """Delete one of your templates"""
    sessions.delete_template(name)
    return Response(status=204)


@routes.get("/sessions/<int:id>/commands")
@needs("analyst")
@answers(routes, 200, model.CommandList, *_ERRORS)
def commands(id: int) -> Response:
    """List the commands"""
    return answer(model.CommandList(tuple(sessions.request(model.ListCommands(id), list[model.CommandState]))))


@routes.get("/sessions/<int:id>/commands/<int:command>")
@needs("analyst")
@routes.input(inputs.OutputQuery, location="query", arg_name="query")
@answers(routes, 200, model.CommandOutput, *_ERRORS)
def output(id: int, command: int, query: dict[str, Any]) -> Response:
    """Get, or wait for, the next piece of a command's output"""
    return answer(sessions.output(id, command, query["stdout_at"], query["stderr_at"], query["wait"]))


@routes.post("/sessions/<int:id>/commands/<int:command>")
@needs("analyst")
@routes.input(inputs.SteerFields, arg_name="fields")
@answers(routes, 204, None, *_ERRORS, 415)
def steer(id: int, command: int, fields: dict[str, Any]) -> Response:
    """Send a command input or a signal, or resize its terminal"""
    sessions.request(inputs.to_steering(id, command, fields), NoneType)
    return Response(status=204)


@routes.get("/sessions/<int:id>/screen")
@needs("analyst")
@routes.input(inputs.ScreenQuery, location="query", arg_name="query")
@answers(routes, 200, "image/png", *_ERRORS)
def screen(id: int, query: dict[str, Any]) -> Response:
    """Get, or wait for, a picture of the screen

    Its header `Screen-Version` can be given as `seen`. If the screen then stays as it is, the answer is 204.
    """
    return sessions.screen(id, query["seen"], query["wait"])


@routes.post("/sessions/<int:id>/screen")
@needs("analyst")
@routes.input(inputs.ScreenFields, arg_name="fields")
@answers(routes, 204, None, *_ERRORS, 415)
def use_screen(id: int, fields: dict[str, Any]) -> Response:
    """Work the mouse and the keyboard"""
    sessions.request(inputs.to_screen_use(id, fields), NoneType)
    return Response(status=204)


@routes.get("/sessions/<int:id>/files")
@needs("analyst")
@routes.input(inputs.PathQuery, location="query", arg_name="query")
@answers(routes, 200, model.FileList, *_ERRORS)
def files(id: int, query: dict[str, str]) -> Response:
    """List a folder, up to 10,000 entries"""
    return answer(sessions.list_files(id, query["path"]))


@routes.get("/sessions/<int:id>/file")
@needs("analyst")
@routes.input(inputs.PathQuery, location="query", arg_name="query")
@answers(routes, 200, _BYTES, *_ERRORS)
def download(id: int, query: dict[str, str]) -> Response:
    """Download a file, as it is"""
    content = wrap_file(request.environ, sessions.open_file(id, query["path"]), 1 << 18)
    return Response(content, mimetype=_BYTES, headers={"Content-Disposition": "attachment"}, direct_passthrough=True)


@routes.put("/sessions/<int:id>/file")
@needs("analyst", takes_samples=True)
@routes.input(inputs.UploadQuery, location="query", arg_name="query")
@answers(routes, 204, None, *_ERRORS, 507)
def upload(id: int, query: dict[str, Any]) -> Response:
    """Upload the request's body as a file

    Folders are made as needed. The content is scanned with the rest of the session.
    """
    sessions.own_session(id)
    sessions.put_file(id, query["path"], request.stream, int(query["mode"], 8), query["user"])
    return Response(status=204)


@routes.get("/sessions/<int:id>/findings")
@needs("analyst")
@routes.input(inputs.FindingsQuery, location="query", arg_name="query")
@answers(routes, 200, model.Findings, *_ERRORS)
def findings(id: int, query: dict[str, int]) -> Response:
    """Get the verdict so far, on the session or on one command"""
    return answer(sessions.request(model.ShowFindings(id, query.get("command")), model.Findings))


@routes.post("/sessions/<int:id>/pause")
@needs("analyst")
@answers(routes, 200, model.Session, *_ERRORS)
def pause(id: int) -> Response:
    """Save the guest's memory and disk, and free its slot"""
    return get(sessions.change(id, "pause"))


@routes.post("/sessions/<int:id>/resume")
@needs("analyst")
@answers(routes, 200, model.Session, *_ERRORS)
def resume(id: int) -> Response:
    """Let a paused session's processes go on"""
    return get(sessions.change(id, "resume"))


@routes.post("/sessions/<int:id>/fork")
@needs("analyst")
@answers(routes, 201, model.Session, *_ERRORS)
def fork(id: int) -> Response:
    """Make an independent copy, with the same files, processes and evidence so far"""
    return answer(sessions.describe(sessions.own_session(sessions.change(id, "fork"))), 201)


@routes.delete("/sessions/<int:id>")
@needs("analyst")
@answers(routes, 200, model.Closed, *_ERRORS)
def close(id: int) -> Response:
    """Close a session, and make a report of all that was done in it"""
    return answer(model.Closed(sessions.change(id, "close")))
