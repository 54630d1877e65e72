"""An analysis: while it waits, while it runs, and its report."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

from apiflask import APIBlueprint
from flask import Response, render_template, request
from msgspec import Struct

from blastcell.model.display import program_name
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Event
from blastcell.model.pipeline_requests import Live, ShowLive
from blastcell.model.results.report import Member, Report
from blastcell.report.final_indicators import with_final_indicators
from blastcell.store.history.analyses import AnalysisRecord
from blastcell.store.history.query import quoted
from blastcell.store.pipeline_socket import ask

from ... import _downloads as downloads
from ... import _inputs as inputs
from ..._access import find_analyses, note_viewing
from ..._backend import backend
from ..._events import event_page, shortly_before
from ._matrix import matrix
from ._process_tree import MAX_LANES, findings_by_process, timeline, tree_order

T = TypeVar("T")
routes = APIBlueprint("report", __name__, enable_openapi=False)
_RELATED = 20
_INDICATORS_COMPARED = 25


class Excerpt(Struct, Generic[T], frozen=True):
    """One page of a list."""

    items: Sequence[T]
    start: int
    size: int
    total: int


def part(entries: Sequence[T], wanted: bool = True) -> Excerpt[T]:
    query = inputs.load(inputs.ListQuery, request.args)
    start = query.get("after", 0) if wanted else 0
    return Excerpt(entries[start : start + query["limit"]], start, query["limit"], len(entries))


def open_report(number: int, *, whole: bool = False) -> tuple[AnalysisRecord, Report]:
    analyses = backend().store.analyses
    analysis = analyses.get(number)
    revision = inputs.load(inputs.RevisionQuery, request.args).get("revision")
    return analysis, analyses.report(analysis, revision, whole=whole)


def render(template: str, analysis: AnalysisRecord, report: Report, **values: Any) -> str:
    return render_template(
        f"report/{template}",
        analysis=analysis,
        report=report,
        revisions=backend().store.analyses.revisions(analysis.id),
        programs={process.id: program_name(process.path) for process in report.processes},
        **values,
    )


@routes.app_template_global()
def in_tree_order(members: Sequence[Member]) -> list[Member]:
    return sorted(members, key=lambda member: member.path.split("/"))


def _events(analysis: AnalysisRecord, report: Report) -> Iterator[Event]:
    return backend().store.folder(analysis).events(report.revision)


def _others(analysis: AnalysisRecord, field: str, value: str) -> list[AnalysisRecord]:
    return [
        other
        for other in find_analyses(quoted(field, value), _RELATED)[0]
        if (other.parent or other.id) != (analysis.parent or analysis.id)
    ]


def _unfinished(analysis: AnalysisRecord) -> str:
    shared = backend()
    live = Live()
    if analysis.status == "running":
        with contextlib.suppress(ApplianceError):
            live = ask(shared.home, ShowLive(analysis.id), Live)
    return render_template(
        "unfinished.html",
        analysis=analysis,
        position=shared.queue.position(analysis),
        live=live,
        tree=tree_order(live.processes),
    )


@routes.get("/analyses/<int:id>")
def overview(id: int) -> str:
    if not (analysis := backend().store.analyses.get(id)).revision:
        return _unfinished(analysis)
    analysis, report = open_report(id)
    report = with_final_indicators(report, backend().settings.never_block())
    same_file = _others(analysis, "hash", analysis.sha256)
    sharing: dict[AnalysisRecord, str] = {}
    for indicator in [one for one in report.indicators if not one.context][:_INDICATORS_COMPARED]:
        for other in _others(analysis, "indicator", indicator.value):
            if other not in same_file:
                sharing.setdefault(other, indicator.value)
    if any(mail.text for mail in report.mail):
        note_viewing(analysis, "the text of its mail")
    changed = [file for file in report.files if file.changed]
    return render("overview.html", analysis, report, same_file=same_file, sharing=sharing, changed=changed)


@routes.get("/analyses/<int:id>/members")
def members(id: int) -> str:
    analysis, report = open_report(id, whole=True)
    return render("members.html", analysis, report, rows=part(in_tree_order(report.members)))


@routes.get("/analyses/<int:id>/screen")
def screen(id: int) -> str:
    return render("screen.html", *open_report(id))


@routes.get("/analyses/<int:id>/screenshots/<sha256>.png")
def screenshot(id: int, sha256: str) -> Response:
    return downloads.screenshot(backend().store.analyses.get(id), sha256)


@routes.get("/analyses/<int:id>/static")
def static_facts(id: int) -> str:
    analysis, report = open_report(id)
    note_viewing(analysis, "its strings")
    return render("static.html", analysis, report)


@routes.get("/analyses/<int:id>/processes")
def processes(id: int) -> str:
    analysis, report = open_report(id, whole=True)
    return render(
        "processes.html",
        analysis,
        report,
        rows=part(tree_order(report.processes)),
        blamed=findings_by_process(report.findings, _events(analysis, report)),
        timeline=timeline(report, _events(analysis, report)),
        max_lanes=MAX_LANES,
    )


@routes.get("/analyses/<int:id>/attack")
def attack(id: int) -> str:
    analysis, report = open_report(id)
    return render("attack.html", analysis, report, matrix=matrix(report.findings))


@routes.get("/analyses/<int:id>/network")
def network(id: int) -> str:
    analysis, report = open_report(id, whole=True)
    lists = {name: getattr(report.network, name) for name in report.network.__struct_fields__}
    lists["indicators"] = with_final_indicators(report, backend().settings.never_block()).indicators
    parts = {name: part(entries, request.args.get("list") == name) for name, entries in lists.items()}
    return render("network.html", analysis, report, parts=parts)


@routes.get("/analyses/<int:id>/events")
def events(id: int) -> str:
    analysis, report = open_report(id)
    query = inputs.load(inputs.EventQuery, request.args)
    query |= {"order": "time", "words": query.pop("q", "")}
    if 0 < (at := request.args.get("at", 0, int)) <= report.totals["events"]:
        query["after"] = shortly_before(analysis, report.revision, at)
    page = event_page(analysis, query)
    actions = Counter(event.action for event in _events(analysis, report))
    cited = {item.event: finding for finding in reversed(report.findings) for item in finding.evidence}
    return render("events.html", analysis, report, page=page, cited=cited, actions=actions)
