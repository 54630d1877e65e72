"""A report as a STIX 2.1 bundle."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from stix2 import EqualityComparisonExpression, ObservationExpression, StringConstant, v21

from blastcell.config._attack import technique_name
from blastcell.model._display import inert, one_line, shorten
from blastcell.model._report import Indicator, Report, Sample
from blastcell.model._team import Case
from blastcell.report._summary import (
    case_uuid,
    is_actionable,
    review_sentence,
    stable_uuid,
    verdict_sentences,
    weighty_techniques,
)

_RESULTS = {"malicious": "malicious", "suspicious": "suspicious", "inconclusive": "unknown", "clean": "benign"}
_MAX_BODY = 10_000
_HOST = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)+"
# The class for each type of indicator, and the form that STIX wants its value in.
_VALUES = {
    "url": (v21.URL, r"[a-z]+://[\w.-]+(:\d+)?([/?].*)?"),
    "domain": (v21.DomainName, _HOST),
    "ipv4": (v21.IPv4Address, r".+"),
    "ipv6": (v21.IPv6Address, r".+"),
    "email": (v21.EmailAddress, rf"[\w+-]+(\.[\w+-]+)*@{_HOST}"),
}


def _observed(indicator: Indicator) -> Any:
    """None for what STIX has no object for."""
    if indicator.type == "sha256":
        return v21.File(hashes={"SHA-256": indicator.value})
    value = indicator.value
    if indicator.type == "url":
        value = quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", value), safe="%/:?@!$&'()*+,;=")
    kind, form = _VALUES.get(indicator.type, (None, ""))
    return kind(value=value) if kind and re.fullmatch(form, value, re.ASCII | re.IGNORECASE) else None


def _pattern(seen: Any) -> str:
    path, value = (
        ("file:hashes.'SHA-256'", seen.hashes["SHA-256"]) if seen.type == "file" else (f"{seen.type}:value", seen.value)
    )
    return str(ObservationExpression(EqualityComparisonExpression(path, StringConstant(value))))


class _Objects:
    """The objects of one bundle, in the order of their making."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._by = dict[str, Any]()
        self.all: list[Any] = []
        self._by["created_by_ref"] = self.add(v21.Identity, name="Blastcell", identity_class="system")

    def add(self, kind: Any, about: str = "", **facts: Any) -> Any:
        when = self._report.finished_at
        modified = max(when, self._report.review.at) if self._report.review else when
        uuid = stable_uuid(self._report, kind._type, about)
        self.all.append(kind(id=f"{kind._type}--{uuid}", created=when, modified=modified, **self._by, **facts))
        return self.all[-1]

    def relate(self, source: Any, how: str, target: Any) -> None:
        self.add(v21.Relationship, source.id + target.id, relationship_type=how, source_ref=source, target_ref=target)


def _subject(sample: Sample) -> Any:
    url = _observed(Indicator("url", sample.name)) if sample.kind == "url" else None
    hashes = {"MD5": sample.md5, "SHA-1": sample.sha1, "SHA-256": sample.sha256}
    return url or v21.File(name=one_line(sample.name, 255), size=sample.size, hashes=hashes)


def _of_mail(report: Report) -> Iterator[Any]:
    """The mail that was reported, with its sender, and the files in a mail or a document."""
    for mail in (one for one in report.mail if not one.wrapper):
        sender = _observed(Indicator("email", mail.sender.address)) if mail.sender else None
        said = {"subject": mail.header("Subject"), "message_id": mail.header("Message-ID"), "body": mail.text}
        facts = {name: inert(shorten(value, _MAX_BODY)) for name, value in said.items() if value}
        yield from filter(
            None, (sender, v21.EmailMessage(is_multipart=False, from_ref=sender, **facts) if facts else None)
        )
    for member in report.members if report.documents else ():
        if member.sha256:
            yield v21.File(name=one_line(member.name, 255), size=member.size, hashes={"SHA-256": member.sha256})


def _add_detection(objects: _Objects, report: Report, analysis: Any, observed: list[Any]) -> None:
    name = one_line(report.sample.name, 255)
    when = report.finished_at
    malware = objects.add(
        v21.Malware,
        name=name,
        description=verdict_sentences(report),
        is_family=False,
        malware_types=["unknown"],
        aliases=list(dict.fromkeys(family.name for family in report.families)),
    )
    objects.relate(analysis, "dynamic-analysis-of" if report.run else "analysis-of", malware)
    common = {
        "description": f"Seen in analysis {report.id}",
        "indicator_types": ["malicious-activity" if report.standing_verdict == "malicious" else "anomalous-activity"],
        "pattern_type": "stix",
        "valid_from": when,
    }
    for one in observed:
        name = one_line(one.get("value") or one.hashes["SHA-256"], 255)
        objects.relate(
            objects.add(v21.Indicator, one.id, name=name, pattern=_pattern(one), **common), "indicates", malware
        )
    for key in weighty_techniques(report):
        facts = {
            "name": technique_name(key) or key,
            "external_references": [{"source_name": "mitre-attack", "external_id": key}],
        }
        objects.relate(malware, "uses", objects.add(v21.AttackPattern, key, **facts))


def _objects_of(report: Report) -> list[Any]:
    objects = _Objects(report)
    subject = _subject(report.sample)
    said = verdict_sentences(report)
    found = {indicator: _observed(indicator) for indicator in report.indicators}
    seen = list({one.id: one for one in found.values() if one and one.id != subject.id}.values())
    known = {one.id for one in (subject, *seen)}
    context = list({one.id: one for one in _of_mail(report) if one.id not in known}.values())
    objects.all += [subject, *seen, *context]
    analysis = objects.add(
        v21.MalwareAnalysis,
        product="blastcell",
        result=_RESULTS[report.verdict],
        result_name=report.verdict,
        sample_ref=subject if subject.type == "file" else None,  # STIX allows no URL there.
        submitted=report.submitted_at,
        analysis_ended=report.finished_at,
        analysis_sco_refs=[*seen, *context] if subject.type == "file" else [subject, *seen, *context],
    )
    others = "".join(f"\n{indicator.type}: {one_line(indicator.value)}" for indicator, one in found.items() if not one)
    objects.add(v21.Note, abstract="Verdict", content=said + others, object_refs=[analysis])
    if review := report.review:
        opinion = "agree" if review.verdict == report.verdict else "disagree"
        objects.add(
            v21.Opinion,
            opinion=opinion,
            object_refs=[analysis],
            explanation=review_sentence(review),
            authors=[review.by],
            labels=[review.verdict],
        )
    if is_actionable(report):
        only_context = {one.id for indicator, one in found.items() if one and indicator.context}
        named = seen if report.sample.kind == "session" else [subject, *seen]
        _add_detection(objects, report, analysis, [one for one in named if one.id not in only_context])
    facts = {"name": f"Blastcell analysis {report.id}: {report.standing_verdict}", "published": report.finished_at}
    objects.add(
        v21.Report,
        description=said,
        report_types=["malware"],
        object_refs=objects.all[1:],
        labels=[*report.tags],
        **facts,
    )
    return objects.all


def _bundle(objects: Iterable[Any], uuid: str) -> str:
    return str(v21.Bundle(*objects, id=f"bundle--{uuid}").serialize(indent=1)) + "\n"


def render(report: Report) -> str:
    return _bundle(_objects_of(report), stable_uuid(report))


def render_case(case: Case, reports: Iterable[Report]) -> str:
    """The objects of each analysis, with what they saw only once, and a grouping of their reports."""
    objects = {one.id: one for report in reports for one in _objects_of(report)}
    grouped = [one for one in objects.values() if one.type == "report"]
    grouping = v21.Grouping(
        id=f"grouping--{case_uuid(case, 'grouping')}",
        created=case.at,
        name=f"Blastcell case {case.id}: {case.name}",
        context="malware-analysis",
        object_refs=grouped,
    )
    return _bundle([*objects.values(), grouping], case_uuid(case))
