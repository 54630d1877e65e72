"""A report as a MISP event, unpublished and for the importing organisation only."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime

from pymisp import MISPEvent

from blastcell.config.attack import techniques
from blastcell.model.display import one_line
from blastcell.model.results.report import VERDICTS, Indicator, Report, Verdict
from blastcell.model.team import Case
from blastcell.report._indicators import ATTACHMENT, MEMBER, REPLY_TO, SENDER
from blastcell.report._standing import Standing
from blastcell.report.summary import case_uuid, scored_techniques, stable_uuid, verdict_sentences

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
    ("sha256", MEMBER): "sha256",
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
    """Yield the attributes of the reported mail, and of the files in a mail or a document."""
    for mail in (one for one in report.mail if not one.wrapper):
        headers = {kind: mail.header(name) for name, kind in _HEADERS.items()}
        if mail.sender:
            headers |= {"email-src": mail.sender.address, "email-src-display-name": mail.sender.name}
        yield from ((kind, _DELIVERY, one_line(value, 1000)) for kind, value in headers.items() if value.strip())
    for member in report.members if report.documents else ():
        if member.sha256:
            yield "filename|sha256", _DELIVERY, f"{one_line(member.name, 255).replace('|', '_')}|{member.sha256}"


def _rows(standing: Standing) -> dict[tuple[str, str, str], bool]:
    """Map each attribute's type, category and value to its `to_ids` flag."""
    report = standing.report
    sample = report.sample
    blocked = {one.value for one in standing.blocked}
    rows = {}
    if sample.kind == "url":
        rows["url", _DELIVERY, sample.name] = sample.name in blocked
    if sample.kind == "file":
        digests = {"md5": sample.md5, "sha1": sample.sha1, "sha256": sample.sha256}
        rows |= {(kind, _DELIVERY, value): sample.sha256 in blocked for kind, value in digests.items()}
        rows["filename", _DELIVERY, one_line(sample.name, 255)] = _ONLY_CONTEXT
    rows["text", "External analysis", verdict_sentences(report)] = _ONLY_CONTEXT
    own_values = {value for _, _, value in rows}
    for one in (*report.indicators, *standing.withdrawn):
        if one.value not in own_values:
            rows.setdefault(_attribute(one), one.value in blocked)
    for row in _of_mail(report):
        rows.setdefault(row, _ONLY_CONTEXT)
    return rows


def _tags(report: Report) -> Iterator[str]:
    own = [("family", family.name) for family in report.families]
    own.append(("verdict", report.verdict))
    if report.review:
        own.append(("review", report.review.verdict))
    own += (("tag", tag) for tag in report.tags)
    yield from (f'blastcell:{kind}="{value.replace(chr(34), chr(39))}"' for kind, value in own)
    for key in scored_techniques(report):
        if key in techniques():
            yield f'misp-galaxy:mitre-attack-pattern="{techniques()[key].name} - {key}"'


def _event(uuid: str, info: str, when: str, verdict: Verdict) -> MISPEvent:
    event = MISPEvent(force_timestamps=True)
    event.from_dict(
        uuid=uuid,
        info=info,
        date=datetime.fromisoformat(when).date(),
        threat_level_id=_THREAT_LEVELS[verdict],
        analysis=1 if verdict == "inconclusive" else 2,  # ongoing, complete
        distribution=0,
    )
    return event


def _serialised(event: MISPEvent, tags: Iterable[str]) -> str:
    for tag in dict.fromkeys(tags):
        event.add_tag(tag)
    return json.dumps({"Event": json.loads(event.to_json())}, indent=1) + "\n"


def render(standing: Standing) -> str:
    report = standing.report
    info = f"Blastcell analysis {report.id}, {report.standing_verdict}: {one_line(report.sample.name, 200)}"
    event = _event(stable_uuid(report), info, report.finished_at, report.standing_verdict)
    event.timestamp = standing.changed_at  # MISP updates only what is newer than its own copy.
    changed = {"timestamp": standing.changed_at, "force_timestamps": True}
    for (kind, category, value), to_ids in _rows(standing).items():
        uuid = stable_uuid(report, kind, category, value)
        event.add_attribute(kind, value, category=category, to_ids=to_ids, uuid=uuid, **changed)
    return _serialised(event, _tags(report))


def render_case(case: Case, standings: Iterable[Standing]) -> str:
    """Make one event that has each value once. A value has `to_ids` set if any of its analyses blocks it."""
    first_rows: dict[str, tuple[str, str, str]] = {}
    occurrences: dict[str, dict[int, bool]] = {}
    tags = list[str]()
    verdicts = list[Verdict]()
    changed_at = datetime.fromisoformat(case.at)
    for standing in standings:
        report = standing.report
        for row, to_ids in _rows(standing).items():
            value = row[2]
            first_rows.setdefault(value, row)
            seen = occurrences.setdefault(value, {})
            seen[report.id] = to_ids or seen.get(report.id, False)
        tags += _tags(report)
        verdicts.append(report.standing_verdict)
        changed_at = max(changed_at, standing.changed_at)
    worst = min(verdicts, key=VERDICTS.index)
    event = _event(case_uuid(case), f"Blastcell case {case.id}: {case.name}", case.at, worst)
    event.timestamp = changed_at
    changed = {"timestamp": changed_at, "force_timestamps": True}
    for kind, category, value in first_rows.values():
        seen = occurrences[value]
        facts = {"to_ids": any(seen.values()), "comment": f"Analysis {', '.join(map(str, seen))}"}
        uuid = case_uuid(case, kind, category, value)
        event.add_attribute(kind, value, category=category, uuid=uuid, **changed, **facts)
    return _serialised(event, tags)
