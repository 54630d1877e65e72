"""The check-in desk: choosing a folder or an image, and its go or no-go."""

from apiflask import APIBlueprint
from flask import Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from .. import _checks as checks
from .. import _inputs as inputs
from .._access import account, needs
from .._answers import answer
from .._backend import backend

routes = APIBlueprint("check_in", __name__, enable_openapi=False)
_RECENT = 10


@routes.get("/checks")
def desk() -> str:
    stored = backend().store.checks
    found, after = stored.page(_RECENT, inputs.load(inputs.PageQuery, request.args).get("after"))
    recent = [(record, stored.describe(record)) for record in found]
    return render_template("check_in.html", recent=recent, after=after, limits=backend().settings.check)


@routes.post("/checks")
@needs("analyst")
def begin() -> Response:
    return answer({"url": url_for(".page", check=checks.begin(request.form.get("name", "")).id)}, 201)


@routes.put("/checks/<int:check>/files")
@needs("analyst", takes_images=True)
def send(check: int) -> Response:
    checks.receive(check, inputs.load(checks.SentFile, request.args))
    return Response(status=204)


@routes.post("/checks/<int:check>/close")
@needs("analyst")
def close(check: int) -> Response:
    checks.close(check, inputs.load(checks.Closing, {"files": request.form.get("files")})["files"])
    return Response(status=204)


@routes.post("/checks/<int:check>/cancel")
@needs("analyst")
def cancel(check: int) -> ResponseReturnValue:
    checks.cancel(check)
    return redirect(url_for(".page", check=check), 303)


@routes.get("/checks/<int:check>")
def page(check: int) -> str:
    is_own = backend().store.checks.get(check).owner == account().id or account().may("admin")
    return render_template("check.html", check=checks.describe(check), is_own=is_own)


@routes.get("/checks/<int:check>/receipt")
def receipt(check: int) -> Response:
    return checks.receipt(check)
