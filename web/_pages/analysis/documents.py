"""What was read in an analysis: its mail and documents, their links and their facts."""

from apiflask import APIBlueprint
from flask import Response, redirect, request, url_for
from flask.typing import ResponseReturnValue

from blastcell.model.errors import NotFoundError
from blastcell.model.job import is_url
from blastcell.model.results.documents import Document, Link
from blastcell.model.results.report import FLAGGED, VERDICTS, Mail, Member, Report
from blastcell.model.results.sentences import ASKED_FOR
from blastcell.report.blame import weights
from blastcell.report.mail.link_sites import Site, sites_of
from blastcell.report.mail.why_safe import why_it_is_safe
from blastcell.store.history.analyses import AnalysisRecord

from ... import _appliance as appliance
from ... import _downloads as downloads
from ..._access import actor, needs, note_viewing
from ..._backend import backend
from .report import open_report, part, render

routes = APIBlueprint("documents", __name__, enable_openapi=False)
_LINKS_ABOVE = 5


@routes.app_template_global()
def location_url(report: Report, location: str) -> str:
    """Return the address of the link, header or code that a piece of evidence cites."""
    kind, *written = location.split("-")
    numbers = [int(number) for number in written if number.isdecimal()] or [0]
    revision = request.args.get("revision")
    if kind == "dormant":
        return url_for("report.overview", id=report.id, revision=revision, _anchor=location)
    if kind == "link":
        after = max(0, numbers[0] - _LINKS_ABOVE)
        return url_for("documents.links", id=report.id, revision=revision, after=after, _anchor=location)
    is_a_header = kind == "header" and numbers[0] < len(report.mail)
    number = report.mail[numbers[0]].document or 0 if is_a_header else numbers[0]
    return url_for("documents.document", id=report.id, number=number, revision=revision, _anchor=location)


@routes.app_template_global()
def link_sites(report: Report) -> list[Site]:
    return sites_of(report)


@routes.app_template_global()
def why_safe(report: Report) -> str:
    return why_it_is_safe(report)


@routes.app_template_filter()
def asked_for(kind: str) -> str:
    return ASKED_FOR[kind]


@routes.app_template_global()
def visits_of(report: Report) -> dict[str, AnalysisRecord]:
    """Map each link that has been opened, or is being opened, to that analysis."""
    store = backend().store
    return {url: store.analyses.get(visit) for url, visit in store.visits.of(report.id).items()}


@routes.app_template_test()
def openable(link: Link) -> bool:
    return link.url.startswith(("http://", "https://")) and is_url(link.url)


@routes.app_template_global()
def body_of(report: Report, mail: Mail) -> str | None:
    """Return the digest of the HTML that shows a mail."""
    if mail.document is None:
        return None
    return report.documents[mail.document].body


@routes.app_template_global()
def attached_files(report: Report) -> list[Member]:
    """List a mail's attachments, the worst first. Forwarded mail is left out, and pictures come last."""
    mail = {one.path for one in report.mail}
    verdicts = {child.path: VERDICTS.index(child.verdict) for child in report.children}
    weighed = weights(report)
    evidence = {document.path: weighed[number] for number, document in enumerate(report.documents)}

    def rank(member: Member) -> tuple[object, ...]:
        verdict = verdicts.get(member.path, len(VERDICTS))
        is_flagged = verdict < len(FLAGGED)
        is_a_picture = member.type.endswith(" picture")
        return not is_flagged, -evidence.get(member.path, 0), verdict, is_a_picture, member.path.split("/")

    return sorted((member for member in report.members if member.path not in mail), key=rank)


@routes.app_template_global()
def documents_by_path(report: Report) -> dict[str, tuple[int, Document]]:
    """Map each path to its document and that document's number. For a mailbox, this is its first mail."""
    return {one.path: (number, one) for number, one in reversed(list(enumerate(report.documents)))}


@routes.get("/analyses/<int:id>/documents")
def listing(id: int) -> str:
    analysis, report = open_report(id)
    mail = {one.document: one for one in report.mail}
    return render("documents.html", analysis, report, rows=part(list(enumerate(report.documents))), mail=mail)


@routes.get("/analyses/<int:id>/documents/<int:number>")
def document(id: int, number: int) -> str:
    analysis, report = open_report(id, whole=True)
    if number >= len(report.documents):
        raise NotFoundError(f"Analysis {id} has no such document.")
    note_viewing(analysis, f"document {number}")
    mail_number = next((at for at, mail in enumerate(report.mail) if mail.document == number), None)
    own_links = [link for link in report.links if link.document == number]
    values = {"number": number, "document": report.documents[number], "mail_number": mail_number, "links": own_links}
    return render("document.html", analysis, report, **values)


@routes.get("/analyses/<int:id>/links")
def links(id: int) -> str:
    analysis, report = open_report(id, whole=True)
    return render("links.html", analysis, report, rows=part(report.links))


@routes.get("/analyses/<int:id>/pictures/<sha256>.png")
def picture(id: int, sha256: str) -> Response:
    """Send a picture of a document, but only one that the appliance drew itself."""
    analysis, report = open_report(id)
    if not any(sha256 in one.pictures for one in report.documents):
        raise NotFoundError(f"Analysis {id} has no such picture.")
    return Response(downloads.kept_file(analysis, sha256).read_bytes(), mimetype="image/png")


@routes.get("/analyses/<int:id>/mail/<sha256>.png")
def drawn_mail(id: int, sha256: str) -> Response:
    """Send a picture of a mail. Drawing takes longer than judging, so it is done only for those who look."""
    _, report = open_report(id)
    if not any(one.body == sha256 for one in report.documents):
        raise NotFoundError(f"Analysis {id} has no such mail.")
    return Response(appliance.draw_mail(id, sha256), mimetype="image/png")


@routes.post("/analyses/<int:id>/links/<int:number>/open")
@needs("analyst")
def open_link(id: int, number: int) -> ResponseReturnValue:
    analysis, report = open_report(id, whole=True)
    if number >= len(report.links):
        raise NotFoundError(f"Analysis {id} has no such link.")
    visit = backend().submissions.visit_link(analysis, report.links[number].url, actor(), "web")
    return redirect(url_for("report.overview", id=visit), 303)


@routes.get("/analyses/<int:id>/download/facts")
def facts(id: int) -> Response:
    analysis, report = open_report(id)
    return downloads.facts(analysis, report.revision)
