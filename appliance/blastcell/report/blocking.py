"""What to block. Every page and every export asks `to_block`, and nothing else decides it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from blastcell.model.log_samples.types import LOG_TYPES
from blastcell.model.results.report import FLAGGED, Indicator, Report
from blastcell.report._bystanders import is_a_reporters
from blastcell.report._indicators import distinct, of_sample
from blastcell.report.blame import cited_locations

_HOSTS = ("domain", "ipv4", "ipv6")
_ONLY_LOGGED = "only seen in the log"
_HOSTS_IN_A_SHORTLIST = 3


def of_the_sample(report: Report) -> list[Indicator]:
    """Name the sample itself, unless it is a session, a log or a colleague's covering note."""
    is_a_covering_note = any(is_a_reporters(mail) and not mail.path for mail in report.mail)
    return [] if is_a_covering_note or report.sample.type in LOG_TYPES else of_sample(report.sample)


def _behind_findings(report: Report) -> set[str]:
    """Collect the words of the findings' evidence, among which are the hosts and URLs that it names."""
    texts = [item.text for one in report.findings if one.severity != "info" for item in one.evidence]
    cited = cited_locations(report)
    texts += [link.url for number, link in enumerate(report.links) if f"link-{number}" in cited]
    texts += [download.url for download in report.network.downloads]
    return {word for text in texts for word in (*text.split(), *re.findall(r"[\w.-]+", text.lower()))}


def with_context_of_a_log(report: Report, found: Sequence[Indicator]) -> tuple[Indicator, ...]:
    """Keep all that a log shows from being blocked, unless a finding names it. Most is the machine's ordinary work."""
    if report.sample.type not in LOG_TYPES:
        return tuple(found)
    named = _behind_findings(report)
    return tuple(one if one.context or one.value in named else replace(one, context=_ONLY_LOGGED) for one in found)


def to_block(report: Report) -> list[Indicator]:
    """List what is safe to block, with the sample and what lies behind its findings first.

    `report` comes from `with_final_indicators`. The list is empty unless its standing verdict is a flagged one.
    """
    if report.standing_verdict not in FLAGGED:
        return []
    behind_findings = _behind_findings(report)
    ranked = sorted(report.indicators, key=lambda one: (one.value not in behind_findings, one.type not in _HOSTS))
    own = of_the_sample(report)
    # No two copies of a mail have the same hash, so that is of the least use.
    found = distinct((*ranked, *own) if report.mail else (*own, *ranked))
    unsafe = {(one.type, one.value) for one in report.indicators if one.context}
    return [one for one in found if (one.type, one.value) not in unsafe]


def shortlist(found: Sequence[Indicator], most: int = 6) -> list[Indicator]:
    """Pick a few, in their order: the first hosts, the first of each other type, and then the next."""
    hosts = [one for one in found if one.type in _HOSTS][:_HOSTS_IN_A_SHORTLIST]
    first_of_type = {one.type: one for one in reversed(found) if one.type not in _HOSTS}
    preferred = {*hosts, *first_of_type.values()}
    chosen = set(sorted(found, key=lambda one: one not in preferred)[:most])
    return [one for one in found if one in chosen]


def names_of_files(report: Report) -> dict[str, str]:
    """Map each hash in a report to the name or the path of its file."""
    names = {one.sha256: one.path for listed in (report.files, report.members, report.uploads) for one in listed}
    names[report.sample.sha256] = report.sample.name
    return {digest: name for digest, name in names.items() if digest}


def heading_of_indicators(report: Report) -> str:
    """Name the list that a report opens with. Only a flagged one has something to block."""
    if report.standing_verdict in FLAGGED:
        return "What to block"
    return "Links" if (report.documents or report.mail) and not report.run else "What it contacted and made"


def headline_indicators(report: Report) -> list[Indicator]:
    """List the indicators that are shown under `heading_of_indicators`."""
    if report.standing_verdict in FLAGGED:
        return to_block(report)
    is_only_read = heading_of_indicators(report) == "Links"
    return [one for one in report.indicators if one.type == "url" or not is_only_read]
