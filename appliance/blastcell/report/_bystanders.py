"""Leaving out indicators that belong to innocent parties, such as the colleague who reported a mail."""

import re

from msgspec.structs import replace

from blastcell.model.results.documents import Link
from blastcell.model.results.report import SEVERITIES, Mail, Report
from blastcell.report._indicators import CONFIGURATION, RUN, of_sender
from blastcell.report.blame import cited_locations, holders_of_members, lineage, weights

_SIGNIFICANT = SEVERITIES.index("medium")


def is_a_reporters(mail: Mail) -> bool:
    """Tell whether a mail is only a colleague's covering note."""
    return mail.wrapper and mail.sender is not None and mail.sender.is_ours


def _innocent_documents(report: Report) -> set[int]:
    """Find the reporter's own documents, and in a mailbox those of each mail that has no finding."""
    weighed = weights(report)
    mail = {one.document: one for one in report.mail}
    has_a_culprit = any(weighed[one.document or 0] >= _SIGNIFICANT for one in report.mail if not one.wrapper)
    innocent = set()
    for number in range(len(report.documents)):
        holders = [at for at in lineage(report, number) if at in mail]
        if not holders:
            continue
        is_suspect = any(weighed[at] >= _SIGNIFICANT for at in holders if not mail[at].wrapper)
        if is_a_reporters(mail[holders[0]]) or (has_a_culprit and not is_suspect and not mail[holders[0]].wrapper):
            innocent.add(number)
    return innocent


def _only_shown(links: tuple[Link, ...]) -> set[str]:
    """Find the hosts that a link's text names while it leads elsewhere. They belong to the imitated party."""
    shown = {word for link in links if not link.trusted for word in re.findall(r"[\w.-]+", link.text.lower())}
    return shown - {link.host for link in links if link.how != "text"}


def without_bystanders(report: Report) -> Report:
    """Drop the indicators that come only from innocent parties."""
    innocent = _innocent_documents(report)
    cited = cited_locations(report)
    only_shown = _only_shown(report.links)
    holders = holders_of_members(report)
    flagged_members = {child.path for child in report.children if child.verdict != "clean"}
    of_bystanders = set[str | None]()
    of_the_author = set[str | None]()
    for number, link in enumerate(report.links):
        is_significant = cited.get(f"link-{number}", 0) >= _SIGNIFICANT
        is_innocent = not is_significant and (link.document in innocent or link.host in only_shown)
        (of_bystanders if is_innocent else of_the_author).update((link.url, link.host))
    for mail in report.mail:
        values = [one.value for one in of_sender(mail.sender)] if mail.sender else []
        (of_bystanders if mail.document in innocent else of_the_author).update(values)
    for member in report.members:
        is_innocent = holders.get(member.path) in innocent and member.path not in flagged_members
        (of_bystanders if is_innocent else of_the_author).add(member.sha256)

    dropped = of_bystanders - of_the_author
    kept = tuple(one for one in report.indicators if one.value not in dropped or one.source in (RUN, CONFIGURATION))
    total = report.totals.get("indicators", 0) - (len(report.indicators) - len(kept))
    return replace(report, indicators=kept, totals=report.totals | {"indicators": total})
