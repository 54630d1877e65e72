"""The routes for checks."""

from typing import Any

from apiflask import APIBlueprint
from flask import Response

from blastcell.model.check_in.checks import Check, CheckedFilePage, CheckPage

from .. import _checks as checks
from .. import _inputs as inputs
from .._access import needs
from .._answers import answer
from .._backend import backend
from .specification import answers

routes = APIBlueprint("checks", __name__, tag="Checks")


@routes.post("/checks")
@needs("analyst")
@routes.input(checks.NewCheck, location="json_or_form", arg_name="fields")
@answers(routes, 201, Check, 413, 503, 507)
def begin(fields: dict[str, Any]) -> Response:
    """Begin a check

    Then send each file, close it, and ask for it until its status is `done`.
    """
    return answer(checks.begin(fields["name"]), 201)


@routes.get("/checks")
@routes.input(inputs.PageQuery, location="query", arg_name="query")
@answers(routes, 200, CheckPage)
def listing(query: dict[str, Any]) -> Response:
    """List the checks, newest first"""
    stored = backend().store.checks
    found, after = stored.page(query["limit"], query.get("after"))
    return answer(CheckPage(tuple(map(stored.describe, found)), after))


@routes.get("/checks/<int:check>")
@answers(routes, 200, Check, 404)
def get(check: int) -> Response:
    """Get a check's progress, and its go or no-go once it is done"""
    return answer(checks.describe(check))


@routes.put("/checks/<int:check>/files")
@needs("analyst", takes_images=True)
@routes.input(checks.SentFile, location="query", arg_name="sent")
@answers(routes, 204, None, 404, 409, 413, 503, 507)
def send(check: int, sent: dict[str, Any]) -> Response:
    """Send one file or disk image, as the request's body

    Sending the same file to the same path again changes nothing.
    """
    checks.receive(check, sent)
    return Response(status=204)


@routes.get("/checks/<int:check>/files")
@routes.input(inputs.PageQuery, location="query", arg_name="query")
@answers(routes, 200, CheckedFilePage, 404)
def files(check: int, query: dict[str, Any]) -> Response:
    """Page through a check's files, with the hash and the result of each"""
    stored = backend().store.checks
    found, after = stored.files.page(stored.get(check).id, query["limit"], query.get("after"))
    return answer(CheckedFilePage(tuple(file.shown() for file in found), after))


@routes.post("/checks/<int:check>/close")
@needs("analyst")
@routes.input(checks.Closing, location="json_or_form", arg_name="fields")
@answers(routes, 200, Check, 404, 409, 413)
def close(check: int, fields: dict[str, Any]) -> Response:
    """Say that all files have been sent"""
    return answer(checks.close(check, fields["files"]))


@routes.post("/checks/<int:check>/cancel")
@needs("analyst")
@answers(routes, 200, Check, 404)
def cancel(check: int) -> Response:
    """Stop a check, which makes it a no-go. One that is done stays as it is"""
    return answer(checks.cancel(check))


@routes.get("/checks/<int:check>/receipt")
@answers(routes, 200, "application/pdf", 404, 409)
def receipt(check: int) -> Response:
    """Get the receipt of a check that is done"""
    return checks.receipt(check)
