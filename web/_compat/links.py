"""Redirects for the links into Cuckoo's and CAPE's web UIs that clients build."""

from apiflask import APIBlueprint
from flask import redirect, url_for
from flask.typing import ResponseReturnValue

routes = APIBlueprint("links", __name__, enable_openapi=False)


@routes.get("/analysis/<int:number>/", strict_slashes=False)
@routes.get("/analysis/<int:number>/summary/", strict_slashes=False)
@routes.get("/submit/status/<int:number>/", strict_slashes=False)
def to_report(number: int) -> ResponseReturnValue:
    return redirect(url_for("report.overview", id=number))
