"""Two runs side by side."""

from apiflask import APIBlueprint
from flask import render_template, request

from blastcell.report._comparison import compare

from .. import _inputs as inputs
from .._access import visible_analysis
from .._backend import backend

routes = APIBlueprint("compare", __name__, enable_openapi=False)


class _Pair(inputs.Query):
    a = inputs.number("The analysis on the left.", 1, required=True)
    b = inputs.number("The analysis on the right.", 1, required=True)


@routes.get("/compare")
def page() -> str:
    query = inputs.load(_Pair, request.args)
    pair = [visible_analysis(query[side]) for side in "ab"]
    first, second = map(backend().store.analyses.family_reports, pair)
    sides = list(zip(pair, (first[0], second[0]), strict=True))
    return render_template("compare.html", sides=sides, differences=compare(first, second))
