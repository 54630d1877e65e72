"""The routes for the appliance's status, rules and audit log."""

from typing import Any

from apiflask import APIBlueprint
from flask import Response, current_app

from blastcell.model.api import ApplianceStatus, AuditPage, RuleList

from .. import _appliance as appliance
from .. import _inputs as inputs
from .._access import needs
from .._answers import answer
from .._backend import backend
from .specification import answers

routes = APIBlueprint("appliance", __name__, tag="Appliance")


@routes.get("/status")
@answers(routes, 200, ApplianceStatus)
def status() -> Response:
    """Get the state of the slots, the queue and the disk"""
    return answer(appliance.status())


@routes.get("/rules")
@answers(routes, 200, RuleList, 503)
def rules() -> Response:
    """List the rules in force"""
    return answer(appliance.rules())


@routes.get("/audit")
@needs("admin")
@routes.input(inputs.AuditQuery, location="query", arg_name="query")
@answers(routes, 200, AuditPage)
def audit(query: dict[str, Any]) -> Response:
    """Page through the audit log, newest first"""
    return answer(backend().store.audit.page(query["limit"], query.get("after"), query["q"]))


@routes.get("/openapi.json")
@answers(routes, 200, "application/json")
def specification() -> Response:
    """Get this specification"""
    return answer(current_app.spec)  # type: ignore[attr-defined]
