"""Which of a report's mails, links and attachments earned its verdict."""

from collections import Counter
from collections.abc import Iterator

from blastcell.model.results.report import FLAGGED, SEVERITIES, Mail, Report

_WEIGHT_OF_A_FLAGGED_MEMBER = len(SEVERITIES)


def cited_locations(report: Report) -> dict[str, int]:
    """Map each location that a finding cites to the rank of its worst severity.

    Findings without points are left out.
    """
    ranks: dict[str, int] = {}
    for finding in report.findings:
        rank = SEVERITIES.index(finding.severity)
        for item in finding.evidence if rank else ():
            if item.place and not item.place.startswith("dormant-"):
                ranks[item.place] = max(rank, ranks.get(item.place, 0))
    return ranks


def _document_at(report: Report, location: str) -> int | None:
    kind, number = location.split("-")[:2]
    index = int(number)
    if kind == "link":
        return report.links[index].document if index < len(report.links) else None
    if kind == "header":
        return report.mail[index].document if index < len(report.mail) else None
    return index


def lineage(report: Report, document: int | None) -> Iterator[int]:
    """Yield a document's number, and then those of the documents that hold it."""
    while document is not None and document < len(report.documents):
        yield document
        parent = report.documents[document].parent
        document = parent if parent is not None and parent < document else None


def holders_of_members(report: Report) -> dict[str, int]:
    """Map each member's path to the document that holds it, also through archives."""
    holders = {path: number for number, document in enumerate(report.documents) for path in document.members}
    for member in report.members:
        if member.inside in holders:
            holders.setdefault(member.path, holders[member.inside])
    return holders


def weights(report: Report) -> Counter[int]:
    """Weigh the evidence in each document, with that in all that it holds."""
    holders = holders_of_members(report)
    evidence = [(_document_at(report, location), rank) for location, rank in cited_locations(report).items()]
    evidence += [
        (holders.get(one.path), _WEIGHT_OF_A_FLAGGED_MEMBER) for one in report.children if one.verdict in FLAGGED
    ]
    found = Counter[int]()
    for document, rank in evidence:
        for number in lineage(report, document):
            found[number] = max(found[number], rank)
    return found


def worst_mail_first(report: Report) -> list[Mail]:
    """Sort the mails so that the one that earned the verdict leads, and those that only report another come last."""
    weighed = weights(report)
    return sorted(report.mail, key=lambda mail: (mail.wrapper, -weighed.get(mail.document or 0, 0)))
