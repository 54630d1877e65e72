"""What two analyses have in common, and what only one of them has."""

import shlex
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from blastcell.model._display import defang, defang_within
from blastcell.model._report import Report

_ASPECTS: dict[str, Callable[[Report], Iterable[str]]] = {
    "Findings": lambda report: (f"{one.title} ({one.severity})" for one in report.findings),
    "Gaps": lambda report: (gap.message for gap in report.gaps if gap.blocking),
    "Indicators": lambda report: (defang(one.value) for one in report.indicators),
    "Requests": lambda report: (f"{one.method} {defang(one.url)}" for one in report.network.http),
    "Links": lambda report: (defang(link.url) for link in report.links),
    "Commands": lambda report: (defang_within(shlex.join(process.argv)) for process in report.processes),
    "Changed files": lambda report: (f"{one.path} ({', '.join(one.actions)})" for one in report.files if one.changed),
    "Registry": lambda report: (f"{one.action} {one.key} {one.value or ''}" for one in report.registry),
    "Members": lambda report: (f"{one.path} {(one.sha256 or '')[:12]}" for one in report.members),
}


class Difference(Struct, frozen=True):
    """One aspect of two analyses."""

    title: str
    only_first: list[str]
    only_second: list[str]
    both: list[str]


def compare(first: Sequence[Report], second: Sequence[Report]) -> list[Difference]:
    """Each side is an analysis's report and those of its members. An aspect that neither has is left out."""
    found = []
    for title, lines_of in _ASPECTS.items():
        # A head already has its members' findings and gaps.
        sides = (first[:1], second[:1]) if title in ("Findings", "Gaps") else (first, second)
        ours, theirs = (dict.fromkeys(line for report in side for line in lines_of(report)) for side in sides)
        only_first = [line for line in ours if line not in theirs]
        only_second = [line for line in theirs if line not in ours]
        if ours or theirs:
            found.append(Difference(title, only_first, only_second, [line for line in ours if line in theirs]))
    return found
