"""Two runs side by side."""

from apiflask import APIBlueprint
from flask import render_template, request

from blastcell.model.results.report import Report
from blastcell.report.comparing.comparison import Difference, compare
from blastcell.report.comparing.content_diffs import content_diffs
from blastcell.report.comparing.source_diffs import new_dormant_code

from ... import _inputs as inputs
from ..._access import note_viewing, visible_analysis
from ..._answers import compared_sources
from ..._backend import backend

routes = APIBlueprint("compare", __name__, enable_openapi=False)


class _Pair(inputs.Query):
    a = inputs.number("The analysis on the left.", 1, required=True)
    b = inputs.number("The analysis on the right.", 1, required=True)


def _read_kept(report: Report, sha256: str, most: int) -> bytes:
    store = backend().store
    with store.in_family(store.analyses.get(report.id), sha256).open("rb") as file:
        return file.read(most)


@routes.get("/compare")
def page() -> str:
    query = inputs.load(_Pair, request.args)
    pair = [visible_analysis(query[side]) for side in "ab"]
    first, second = map(backend().store.analyses.family_reports, pair)
    sides = list(zip(pair, (first[0], second[0]), strict=True))
    diffs = content_diffs(first, second, _read_kept)
    sources = compared_sources(first[0], second[0])
    for analysis in pair if diffs or sources else ():
        note_viewing(analysis, "its content, in a comparison")
    differences = compare(first, second)
    if any(diff.aspect == "Output" for diff in diffs):
        differences.append(Difference("Output", [], [], []))
    code = {"sources": sources, "new_dormant": new_dormant_code(first[0], second[0])}
    return render_template("compare.html", sides=sides, differences=differences, diffs=diffs, **code)
