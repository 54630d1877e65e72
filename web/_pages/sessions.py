"""Sessions: the list, and a terminal beside what is seen of it."""

import contextlib
from types import NoneType
from typing import Literal

from apiflask import APIBlueprint
from flask import Response, flash, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blastcell.config.profiles import load_profile
from blastcell.model.errors import ApplianceError, BadInputError, ConflictError
from blastcell.model.sessions import TERMINAL, CommandState, Exec, Findings, ListCommands, ShowFindings

from .._access import needs
from .._answers import answer
from .._backend import backend
from .._headers import POLICY
from .._inputs import load, uploads
from .._sessions import actions as sessions
from .._sessions import inputs
from .._sessions.hosts import SessionPort, domain_and_port
from .._sessions.preview import invite

routes = APIBlueprint("session_pages", __name__, enable_openapi=False)


@routes.get("/sessions")
@needs("analyst")
def listing() -> str:
    allowlists = backend().settings.sessions.allowlists
    return render_template(
        "sessions.html", sessions=sessions.visible_sessions(), templates=sessions.templates(), allowlists=allowlists
    )


@routes.post("/sessions")
@needs("analyst", takes_samples=True)
def create() -> ResponseReturnValue:
    sample = next(iter(uploads([file for file in request.files.getlist("file") if file.filename])), None)
    given = {name: request.form[name] for name in inputs.NewSession().fields if name in request.form}
    return redirect(url_for(".page", id=sessions.open_session(load(inputs.NewSession, given), sample).id), 303)


@routes.post("/sessions/<int:id>/template")
@needs("analyst")
def save_template(id: int) -> ResponseReturnValue:
    name = load(inputs.TemplateFields, {"name": request.form.get("name", "").strip()})["name"]
    sessions.save_template(id, name, replace="replace" in request.form)
    flash(f"It is saved as the template {name}.")
    return redirect(url_for(".page", id=id), 303)


@routes.post("/sessions/templates/<name>/delete")
@needs("analyst")
def delete_template(name: str) -> ResponseReturnValue:
    sessions.delete_template(name)
    return redirect(url_for(".listing"), 303)


@routes.get("/sessions/<int:id>/preview")
@needs("analyst")
def preview(id: int) -> ResponseReturnValue:
    return redirect(invite(SessionPort(id, request.args.get("port", 0, int))).url, 303)


@routes.get("/sessions/<int:id>")
@needs("analyst")
def page(id: int) -> ResponseReturnValue:
    record = sessions.own_session(id)
    seen = None
    if record.analysis:
        return redirect(url_for("report.overview", id=record.analysis))
    with contextlib.suppress(ApplianceError, ConflictError):
        seen = sessions.request(ShowFindings(id), Findings)
    has_screen = False
    with contextlib.suppress(BadInputError):  # Its profile may have been removed.
        has_screen = load_profile(backend().home, record.profile).screen
    response = make_response(render_template("session.html", record=record, seen=seen, has_screen=has_screen))
    # xterm.js writes style elements. Scripts stay confined to our own files.
    policy = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'")
    previews = f"{request.scheme}://*.{domain_and_port()}"
    response.headers["Content-Security-Policy"] = policy.replace("form-action 'self'", f"form-action 'self' {previews}")
    return response


@routes.post("/sessions/<int:id>/<any(pause, resume, fork, close):how>")
@needs("analyst")
def change(id: int, how: Literal["pause", "resume", "fork", "close"]) -> ResponseReturnValue:
    return redirect(url_for("report.overview" if how == "close" else ".page", id=sessions.change(id, how)), 303)


@routes.post("/sessions/<int:id>/terminal")
@needs("analyst")
def terminal(id: int) -> Response:
    """Return the session's running shell, or start one. Loading the page again therefore loses nothing."""
    running = (one for one in sessions.request(ListCommands(id), list[CommandState]) if one.exit_code is None)
    shell = next((one for one in running if one.command == TERMINAL), None)
    return answer(shell or sessions.start(id, Exec(terminal=(24, 80))))


@routes.get("/sessions/<int:id>/terminal/<int:command>")
@needs("analyst")
def output(id: int, command: int) -> Response:
    query = load(inputs.OutputQuery, request.args)
    return answer(sessions.output(id, command, query["stdout_at"], query["stderr_at"], query["wait"]))


@routes.post("/sessions/<int:id>/terminal/<int:command>")
@needs("analyst")
def steer(id: int, command: int) -> Response:
    sessions.request(inputs.to_steering(id, command, load(inputs.SteerFields, request.get_json())), NoneType)
    return Response(status=204)


@routes.get("/sessions/<int:id>/screen")
@needs("analyst")
def screen(id: int) -> Response:
    query = load(inputs.ScreenQuery, request.args)
    return sessions.screen(id, query["seen"], query["wait"])


@routes.post("/sessions/<int:id>/screen")
@needs("analyst")
def use_screen(id: int) -> Response:
    sessions.request(inputs.to_screen_use(id, load(inputs.ScreenFields, request.get_json())), NoneType)
    return Response(status=204)
