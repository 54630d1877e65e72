"""Reports and evidence."""

from typing import Any

import msgspec
from apiflask import APIBlueprint
from flask import Response
from msgspec.structs import replace

from blastcell.model.api import EventPage, ListPage
from blastcell.model.errors import NotFoundError
from blastcell.model.results.report import Changes, Report
from blastcell.report.comparing.comparison import changes

from .. import _downloads as downloads
from .. import _inputs as inputs
from .._access import needs, note_viewing, visible_analysis
from .._answers import answer, compared_sources
from .._backend import backend
from .._events import event_page
from .specification import answers

routes = APIBlueprint("results", __name__, tag="Results")
_ZIP = "application/zip"


@routes.get("/analyses/<int:id>/report")
@routes.input(inputs.RevisionQuery, location="query", arg_name="query")
@answers(routes, 200, Report, 404)
def report(id: int, query: dict[str, int]) -> Response:
    """Get the report

    Each list holds at most 5,000 entries; `totals` has the true lengths. Until the analysis is done, this is a 404.
    """
    analyses = backend().store.analyses
    return answer(analyses.report(analyses.get(id), query.get("revision")))


@routes.get("/analyses/<int:id>/report/<name>")
@routes.input(inputs.ListQuery, location="query", arg_name="query")
@answers(routes, 200, ListPage, 404)
def report_list(id: int, name: str, query: dict[str, int]) -> Response:
    """Page through one of the report's lists, past its cap

    `name` is any key of `totals` but `events`.
    """
    analyses = backend().store.analyses
    whole = analyses.report(analyses.get(id), query.get("revision"), whole=True)
    if name not in (names := whole.totals.keys() - {"events"}):
        raise NotFoundError(f"A report has no such list. Choose from: {', '.join(sorted(names))}.")
    entries = getattr(whole if hasattr(whole, name) else whole.network, name)
    start = query.get("after", 0)
    end = start + query["limit"]
    return answer(ListPage(msgspec.to_builtins(entries[start:end]), end if end < len(entries) else None, len(entries)))


class _Since(inputs.Query):
    since = inputs.number("The analysis to compare it with, such as that of an earlier version.", 1, required=True)


@routes.get("/analyses/<int:id>/changes")
@routes.input(_Since, location="query", arg_name="query")
@answers(routes, 200, Changes, 404)
def changes_since(id: int, query: dict[str, int]) -> Response:
    """Get what an analysis shows that another did not"""
    old, new = (backend().store.analyses.family_reports(visible_analysis(one)) for one in (query["since"], id))
    sources = compared_sources(old[0], new[0])
    for report in (old[0], new[0]) if sources else ():
        note_viewing(visible_analysis(report.id), "its content, in a comparison")
    return answer(replace(changes(old, new), sources=sources))


@routes.get("/analyses/<int:id>/export/<form>")
@routes.input(inputs.RevisionQuery, location="query", arg_name="query")
@answers(routes, 200, "application/octet-stream", 404)
def export(id: int, form: str, query: dict[str, int]) -> Response:
    """Download the report as a file for other tools

    `form` is `stix` (2.1), `misp`, `csv` (the indicators), `sarif` (the findings), `html` or `pdf`.
    """
    return downloads.exported(backend().store.analyses.get(id), form, query.get("revision"))


@routes.get("/analyses/<int:id>/screenshots/<sha256>")
@answers(routes, 200, "image/png", 404)
def screenshot(id: int, sha256: str) -> Response:
    """Get one of the report's screenshots, as a PNG that the appliance encoded"""
    return downloads.screenshot(backend().store.analyses.get(id), sha256)


@routes.get("/analyses/<int:id>/events")
@routes.input(inputs.EventQuery, location="query", arg_name="query")
@answers(routes, 200, EventPage, 404)
def events(id: int, query: dict[str, Any]) -> Response:
    """Page through the events"""
    return answer(event_page(backend().store.analyses.get(id), query))


@routes.get("/analyses/<int:id>/facts")
@routes.input(inputs.RevisionQuery, location="query", arg_name="query")
@answers(routes, 200, "text/plain", 404)
def facts(id: int, query: dict[str, int]) -> Response:
    """Download the facts of its mail and documents, as rules see them"""
    return downloads.facts(backend().store.analyses.get(id), query.get("revision"))


@routes.get("/analyses/<int:id>/pcap")
@needs("analyst")
@answers(routes, 200, "application/vnd.tcpdump.pcap", 404)
def pcap(id: int) -> Response:
    """Download the packet capture"""
    return downloads.pcap(backend().store.analyses.get(id))


@routes.get("/analyses/<int:id>/pcapng")
@needs("analyst")
@answers(routes, 200, downloads.PCAPNG, 404)
def pcapng(id: int) -> Response:
    """Download the packet capture with its TLS keys in it, which Wireshark shows in clear"""
    return downloads.pcapng(backend().store.analyses.get(id))


@routes.get("/analyses/<int:id>/memory")
@needs("analyst")
@answers(routes, 200, _ZIP, 404)
def memory(id: int) -> Response:
    """Download the memory dumps, in a zip with the password `infected`

    `dump-N.bin` has the pages that one process had written, and `dump-N.map` the address of each stretch. A `memory`
    event with the detail `dump` of N tells whose it is.
    """
    return downloads.memory(backend().store.analyses.get(id))


@routes.get("/analyses/<int:id>/sample")
@needs("analyst")
@answers(routes, 200, _ZIP, 404)
def sample(id: int) -> Response:
    """Download the sample, in a zip with the password `infected`"""
    analysis = backend().store.analyses.get(id)
    return downloads.one_file(analysis, analysis.sha256)


@routes.get("/analyses/<int:id>/files")
@needs("analyst")
@answers(routes, 200, _ZIP, 404)
def all_files(id: int) -> Response:
    """Download every dropped file, in a zip with the password `infected`

    Each is named by its SHA-256, which the report's `files` ties to a path.
    """
    return downloads.all_files(backend().store.analyses.get(id))


@routes.get("/analyses/<int:id>/files/<sha256>")
@needs("analyst")
@answers(routes, 200, _ZIP, 404)
def one_file(id: int, sha256: str) -> Response:
    """Download one dropped file, in a zip with the password `infected`"""
    return downloads.one_file(backend().store.analyses.get(id), sha256)
