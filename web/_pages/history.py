"""The history and its search."""

from apiflask import APIBlueprint
from flask import render_template, request

from blastcell.model.errors import BadInputError

from .. import _inputs as inputs
from .._access import find_analyses

routes = APIBlueprint("history", __name__, enable_openapi=False)


@routes.get("/analyses")
def page() -> str:
    try:
        query = inputs.load(inputs.SearchQuery, request.args)
        found, after = find_analyses(query["q"], query["limit"], query.get("after"))
    except BadInputError as error:
        return render_template("history.html", analyses=[], problem=str(error))
    return render_template("history.html", analyses=found, after=after)
