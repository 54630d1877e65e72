"""Cases: the list, and each with its analyses and their merged indicators."""

from collections import defaultdict

from apiflask import APIBlueprint
from flask import Response, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blastcell.report.blocking import to_block
from blastcell.report.exports import CASE_FORMATS
from blastcell.report.final_indicators import with_final_indicators
from blastcell.store.history.analyses import AnalysisRecord

from .. import _cases as cases
from .. import _inputs as inputs
from .._access import account, actor, needs, visible_analysis
from .._backend import backend
from .analysis.report import part

routes = APIBlueprint("cases", __name__, enable_openapi=False)


def _merged(analyses: list[AnalysisRecord]) -> list[tuple[tuple[str, str], list[int]]]:
    """List what is safe to block in some analyses, with those that have each value. The most shared come first."""
    seen_in = defaultdict[tuple[str, str], list[int]](list)
    for analysis in (one for one in analyses if one.revision):
        report = with_final_indicators(backend().store.analyses.report(analysis), backend().settings.never_block())
        for one in to_block(report):
            seen_in[one.type, one.value].append(analysis.id)
    return sorted(seen_in.items(), key=lambda entry: -len(entry[1]))


@routes.get("/cases")
def listing() -> str:
    query = inputs.load(inputs.PageQuery, request.args)
    found, after = backend().store.cases.page(query["limit"], query.get("after"))
    return render_template("cases.html", cases=[(case, cases.analyses_in(case)) for case in found], after=after)


@routes.post("/cases")
@needs("analyst")
def create() -> ResponseReturnValue:
    name = request.form.get("name", "")
    if case := backend().store.cases.named(name):
        flash("There was already a case of that name. This is it.")
    else:
        case = backend().store.cases.create(actor(), account().id, name, [])
    return redirect(url_for(".page", case=case.id), 303)


@routes.get("/cases/<int:case>")
def page(case: int) -> str:
    record = backend().store.cases.get(case)
    analyses = cases.analyses_in(record)
    facts = {"rows": part(_merged(analyses)), "formats": CASE_FORMATS, "may_delete": cases.may_delete(record)}
    return render_template("case.html", case=record, analyses=analyses, **facts)


@routes.get("/cases/<int:case>/export/<form>")
def export(case: int, form: str) -> Response:
    return cases.exported(backend().store.cases.get(case), form)


@routes.post("/cases/<int:case>/name")
@needs("analyst")
def rename(case: int) -> ResponseReturnValue:
    stored = backend().store.cases
    stored.rename(actor(), stored.get(case), request.form.get("name", ""))
    return redirect(url_for(".page", case=case), 303)


@routes.post("/cases/<int:case>/analyses/<int:id>/remove")
@needs("analyst")
def take_out(case: int, id: int) -> ResponseReturnValue:
    stored = backend().store.cases
    stored.take_out(actor(), stored.get(case), visible_analysis(id))
    return redirect(url_for(".page", case=case), 303)


@routes.post("/cases/<int:case>/delete")
@needs("analyst")
def delete(case: int) -> ResponseReturnValue:
    cases.delete(backend().store.cases.get(case))
    flash(f"Case {case} is deleted. Its analyses stay.")
    return redirect(url_for(".listing"), 303)
