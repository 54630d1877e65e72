"""A report's links, grouped by the sites that they lead to."""

from collections import defaultdict
from typing import NamedTuple

from blastcell.model.results.documents import LINK_GROUPS, PICTURE, Link, LinkGroup
from blastcell.model.results.report import Report
from blastcell.report.blame import cited_locations, weights

_GROUPS = {
    "unknown": "unknown site",
    "open": "anyone can publish there",
    "sender": "the sender's own site",
    "established": "established site",
    "ours": "our own site",
}


class Site(NamedTuple):
    """The links to one site. `first` is the oddest of them, and `number` its index among the report's links."""

    first: Link
    number: int
    links: int

    @property
    def description(self) -> str:
        return "remote pictures only" if self.first.how == PICTURE else _GROUPS[self.first.group]


def sites_of(report: Report) -> list[Site]:
    """List the sites, the odd one first: what a finding cites, then what needs a visit, and remote pictures last."""
    cited = cited_locations(report)
    weighed = weights(report)

    def rank(number: int) -> tuple[int, ...]:
        link = report.links[number]
        severity = cited.get(f"link-{number}", 0)
        is_cleared = link.trusted or bool(link.cleared)
        return -severity, link.how == PICTURE, is_cleared, -weighed[link.document], LINK_GROUPS.index(link.group)

    by_site = defaultdict[tuple[str, LinkGroup], list[int]](list)
    for number in sorted(range(len(report.links)), key=rank):
        link = report.links[number]
        by_site[link.site or link.host, link.group].append(number)
    return [Site(report.links[numbers[0]], numbers[0], len(numbers)) for numbers in by_site.values()]
