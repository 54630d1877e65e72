"""The status page and the health check."""

import time

from apiflask import APIBlueprint
from flask import Response, render_template

from blastcell.model.errors import ApplianceError, DamagedDatabaseError
from blastcell.store.damage import glance_at_database
from blastcell.store.receipts import Refusal

from .. import _appliance as appliance
from .._access import needs
from .._answers import answer
from .._backend import backend

routes = APIBlueprint("status", __name__, enable_openapi=False)
_WEEK = 7 * 86400
_MOST_REFUSALS = 500


@routes.get("/healthz")
@needs(None)
def health() -> Response:
    """Answer a health check. It is open to all, so it gives no detail unless the status page is down too."""
    glance_at_database(backend().home.store)
    try:
        backend().submissions.require_open()
        if appliance.pool_state().accepting:
            return answer({"status": "ok"})
    except ApplianceError:
        pass
    raise ApplianceError("Jobs cannot be accepted just now. The status page says why.")


@routes.get("/status")
def page() -> str:
    refusal = None
    try:
        backend().submissions.require_open()
    except ApplianceError as error:
        refusal = str(error)
    return render_template("status.html", status=appliance.status(), refusal=refusal, waiting=backend().queue.first(10))


@routes.app_template_global()
def warnings() -> tuple[str, ...]:
    try:
        return appliance.status().warnings
    except DamagedDatabaseError as error:
        return (str(error),)


@routes.app_template_global()
def feed_refusals() -> list[Refusal]:
    return backend().store.receipts.refusals(time.time() - _WEEK, _MOST_REFUSALS)
