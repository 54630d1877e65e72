"""The history and its search."""

from apiflask import APIBlueprint
from flask import render_template, request

from blastcell.model._errors import BadInputError
from blastcell.store._search import search

from .. import _inputs as inputs
from .._backend import backend

routes = APIBlueprint("history", __name__, enable_openapi=False)


@routes.get("/analyses")
def page() -> str:
    try:
        query = inputs.load(inputs.SearchQuery, request.args)
        found, after = search(backend().store.db, query["q"], query["limit"], query.get("after"))
    except BadInputError as error:
        return render_template("history.html", analyses=[], problem=str(error))
    return render_template("history.html", analyses=found, after=after)
