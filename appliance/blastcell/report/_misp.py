"""A report as a MISP event, unpublished and for the importing organisation only."""

import json
from collections.abc import Iterator
from datetime import datetime

from pymisp import MISPEvent

from blastcell.config._attack import techniques
from blastcell.model._display import one_line
from blastcell.model._report import Indicator, Report
from blastcell.report._indicators import ATTACHMENT, REPLY_TO, SENDER
from blastcell.report._summary import is_actionable, stable_uuid, verdict_sentences, weighty_techniques
from blastcell.report._warning_lists import with_context

_THREAT_LEVELS = {"malicious": 1, "suspicious": 2, "clean": 3, "inconclusive": 4}  # high, medium, low, undefined
_NETWORK = "Network activity"
_TYPES = {
    "url": ("url", _NETWORK),
    "domain": ("domain", _NETWORK),
    "ipv4": ("ip-dst", _NETWORK),
    "ipv6": ("ip-dst", _NETWORK),
    "email": ("email-dst", _NETWORK),
    "sha256": ("sha256", "Artifacts dropped"),
}
_DELIVERY = "Payload delivery"
_OF_DELIVERY = {
    ("email", SENDER): "email-src",
    ("email", REPLY_TO): "email-reply-to",
    ("ipv4", SENDER): "ip-src",
    ("ipv6", SENDER): "ip-src",
    ("sha256", ATTACHMENT): "sha256",
}
_HEADERS = {"Subject": "email-subject", "Message-ID": "email-message-id"}
_ONLY_CONTEXT = False  # as `to_ids`: nothing should be detected by it


def _attribute(indicator: Indicator) -> tuple[str, str, str]:
    value = one_line(indicator.value)
    if delivered := _OF_DELIVERY.get((indicator.type, indicator.source)):
        return delivered, _DELIVERY, value
    if indicator.type == "mining_pool":
        host, _, port = value.rpartition(":")
        return "ip-dst|port" if host.replace(".", "").isdigit() else "hostname|port", _NETWORK, f"{host}|{port}"
    if indicator.type == "wallet" and not value.startswith("0x"):
        return "xmr" if len(value) > 90 else "btc", "Financial fraud", value
    return *_TYPES.get(indicator.type, ("text", "Other")), value


def _of_mail(report: Report) -> Iterator[tuple[str, str, str]]:
    """The mail that was reported, and the files in a mail or a document."""
    for mail in (one for one in report.mail if not one.wrapper):
        said = {kind: mail.header(name) for name, kind in _HEADERS.items()}
        if mail.sender:
            said |= {"email-src": mail.sender.address, "email-src-display-name": mail.sender.name}
        yield from ((kind, _DELIVERY, one_line(value, 1000)) for kind, value in said.items() if value.strip())
    for member in report.members if report.documents else ():
        if member.sha256:
            yield "filename|sha256", _DELIVERY, f"{one_line(member.name, 255).replace('|', '_')}|{member.sha256}"


def render(report: Report) -> str:
    sample = report.sample
    event = MISPEvent()
    detect = is_actionable(report)
    finished = datetime.fromisoformat(report.finished_at)
    event.from_dict(
        uuid=stable_uuid(report),
        info=f"Blastcell analysis {report.id}, {report.verdict}: {one_line(sample.name, 200)}",
        date=finished.date(),
        threat_level_id=_THREAT_LEVELS[report.verdict],
        analysis=1 if report.verdict == "inconclusive" else 2,  # ongoing, complete
        distribution=0,
    )
    own = (
        {"url": sample.name}
        if sample.kind == "url"
        else {"md5": sample.md5, "sha1": sample.sha1, "sha256": sample.sha256}
    )
    is_blockable = sample.kind != "url" or not with_context([Indicator("url", sample.name)])[0].context
    rows = [
        (kind, _DELIVERY, value, detect and is_blockable) for kind, value in own.items() if sample.kind != "session"
    ]
    if sample.kind == "file":
        rows.append(("filename", _DELIVERY, one_line(sample.name, 255), _ONLY_CONTEXT))
    rows.append(("text", "External analysis", verdict_sentences(report), _ONLY_CONTEXT))
    rows += ((*_attribute(indicator), detect and not indicator.context) for indicator in report.indicators)
    listed = {row[:3] for row in rows}
    rows += ((*row, _ONLY_CONTEXT) for row in _of_mail(report) if row not in listed)
    for kind, category, value, to_ids in dict.fromkeys(rows):
        event.add_attribute(
            kind, value, category=category, to_ids=to_ids, uuid=stable_uuid(report, kind, category, value)
        )
    for name in dict.fromkeys(family.name.replace('"', "'") for family in report.families):
        event.add_tag(f'blastcell:family="{name}"')
    event.add_tag(f'blastcell:verdict="{report.verdict}"')
    for key in weighty_techniques(report):
        if key in techniques():
            event.add_tag(f'misp-galaxy:mitre-attack-pattern="{techniques()[key].name} - {key}"')
    return json.dumps({"Event": json.loads(event.to_json())}, indent=1) + "\n"
