"""What two analyses have in common, and what only one of them has."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from blastcell.model.display import defang, defang_within
from blastcell.model.results.report import Changes, Finding, Report, Verdict
from blastcell.report.comparing.source_diffs import new_dormant_code

_ADDRESS = r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w.])"
# What differs between any two runs, or any two versions of a package.
_INCIDENTAL = re.compile(
    rf"({_ADDRESS})|(?<=[-@_])\d+(?:\.\d+)+(?:(?:a|b|rc|\.post|\.dev)\d+)?|(?<=/proc/)\d+"
    r"|(?<=/tmp/)[^/\s']+|(?<=/tmp)\w{8}\b|(?<=_)[0-9a-f]{32}\b|(?<=-)\d+(?=\.txt)"
)
_PACKAGES_OWN = re.compile(r"/home/[^/]+/incoming/|/var/cache/fetched/|/run/setup/|/tmp/|.*/__pycache__")


def _normalised(line: str) -> str:
    return _INCIDENTAL.sub(lambda found: found[1] or "*", line)


def _files(report: Report, *, changed: bool) -> Iterable[str]:
    for one in report.files:
        if one.changed == changed and not (_is_a_package(report) and _PACKAGES_OWN.match(one.path)):
            yield f"{one.path} ({', '.join(one.actions)})" if changed else one.path


def _is_a_package(report: Report) -> bool:
    return any(process.phase == "install" for process in report.processes)


def _commands(report: Report) -> Iterable[str]:
    """Yield the commands of a run, without the one with which Blastcell installs a package."""
    own = (one for one in report.processes if one.parent or one.phase not in ("install", "dependencies"))
    return (defang_within(shlex.join(process.argv)) for process in own)


_ASPECTS: dict[str, Callable[[Report], Iterable[str]]] = {
    "Findings": lambda report: (f"{one.title} ({one.severity})" for one in report.findings),
    "Gaps": lambda report: (gap.message for gap in report.gaps if gap.blocking),
    "Indicators": lambda report: (defang(one.value) for one in report.indicators),
    "Requests": lambda report: (f"{one.method} {defang(one.url)}" for one in report.network.http),
    "Links": lambda report: (defang(link.url) for link in report.links),
    "Commands": _commands,
    "Changed files": lambda report: _files(report, changed=True),
    "Files read": lambda report: _files(report, changed=False),
    "Registry": lambda report: (f"{one.action} {one.key} {one.value or ''}" for one in report.registry),
    "Members": lambda report: (f"{one.path} {(one.sha256 or '')[:12]}" for one in report.members),
    "Dependencies": lambda report: (
        f"{one.name} {one.version}" for one in report.dependencies if not one.is_the_sample
    ),
}
_WITH_INCIDENTALS = ("Commands", "Changed files", "Files read")


class Difference(Struct, frozen=True):
    """The differences between two analyses in one aspect, such as their changed files."""

    title: str
    only_first: list[str]
    only_second: list[str]
    both: list[str]


def compare(first: Sequence[Report], second: Sequence[Report]) -> list[Difference]:
    """Compare two analyses, each given as its report and those of its members.

    Aspects that neither has are left out.
    """
    found = []
    for title, lines_of in _ASPECTS.items():
        # A head already has its members' findings and gaps.
        sides = (first[:1], second[:1]) if title in ("Findings", "Gaps") else (first, second)
        key = _normalised if title in _WITH_INCIDENTALS and _is_a_package(second[0]) else str
        ours, theirs = ({key(line): line for report in side for line in lines_of(report)} for side in sides)
        only_first = [line for known, line in ours.items() if known not in theirs]
        only_second = [line for known, line in theirs.items() if known not in ours]
        if ours or theirs:
            both = [line for known, line in ours.items() if known in theirs]
            found.append(Difference(title, only_first, only_second, both))
    return found


def _new_findings(old: Report, new: Report) -> Iterable[Finding]:
    """Yield the new report's findings with only the evidence that the old one lacks.

    A finding with more matches than before counts as new, since not all of its evidence is shown.
    """
    before = {finding.rule: finding for finding in old.findings}
    for finding in new.findings:
        known = before.get(finding.rule, replace(finding, evidence=(), matches=0))
        seen = {_normalised(item.text) for item in known.evidence}
        fresh = tuple(item for item in finding.evidence if _normalised(item.text) not in seen)
        if fresh or finding.matches > known.matches:
            yield replace(finding, evidence=fresh or finding.evidence)


def changes(old: Sequence[Report], new: Sequence[Report]) -> Changes:
    """Return what the new analysis does that the old one did not. Each side is given as for `compare`."""
    findings = tuple(_new_findings(old[0], new[0]))
    hosts = [{one.value for one in side[0].indicators if one.type in ("domain", "ipv4", "ipv6")} for side in (old, new)]
    has_news = any(finding.severity != "info" for finding in findings) or not hosts[1] <= hosts[0]
    verdict: Verdict
    if has_news and new[0].verdict in ("suspicious", "malicious"):
        verdict = new[0].verdict
    else:
        verdict = "inconclusive" if any(gap.blocking for gap in new[0].gaps) else "clean"
    added = {
        one.title: tuple(one.only_second) for one in compare(old, new) if one.only_second and one.title != "Findings"
    }
    return Changes(old[0].id, new[0].id, verdict, findings, added, new_dormant_code(old[0], new[0]))
