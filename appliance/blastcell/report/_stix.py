"""A report as a STIX 2.1 bundle."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import quote

from stix2 import EqualityComparisonExpression, ObservationExpression, StringConstant, v21

from blastcell.config.attack import technique_name
from blastcell.model.display import inert, one_line, shorten
from blastcell.model.results.report import FLAGGED, VERDICTS, Indicator, Report, Sample, Verdict
from blastcell.model.team import Case
from blastcell.report._standing import Standing
from blastcell.report.summary import case_uuid, review_sentence, scored_techniques, stable_uuid, verdict_sentences

_RESULTS = {"malicious": "malicious", "suspicious": "suspicious", "inconclusive": "unknown", "clean": "benign"}
_INDICATOR_TYPES = {"malicious": "malicious-activity", "suspicious": "anomalous-activity"}
# Addresses change hands soonest.
_LIFETIMES = {"ipv4-addr": timedelta(days=30), "ipv6-addr": timedelta(days=30), "url": timedelta(days=90)}
_LONGEST_LIFETIME = timedelta(days=365)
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
    """Return the STIX object for an indicator, or None if STIX has none for it."""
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
    """The objects of one bundle, in the order in which they were added. `name` makes an object's id."""

    def __init__(self, name: Callable[..., str], created: str, modified: datetime) -> None:
        self._name = name
        self._created = datetime.fromisoformat(created)
        self._modified = max(modified, self._created)
        self._by = dict[str, Any]()
        self.all: list[Any] = []
        self._by["created_by_ref"] = self.add(v21.Identity, name="Blastcell", identity_class="system")

    def add(self, kind: Any, about: str = "", **facts: Any) -> Any:
        times = {"created": self._created, "modified": self._modified}
        self.all.append(kind(id=f"{kind._type}--{self._name(kind._type, about)}", **times, **self._by, **facts))
        return self.all[-1]

    def indicator(self, seen: Any, description: str, verdict: Verdict | None) -> Any:
        """Add the indicator for something observed. Without a verdict, it tells a platform to stop blocking that."""
        lifetime = _LIFETIMES.get(seen.type, _LONGEST_LIFETIME) if verdict else timedelta(seconds=1)
        return self.add(
            v21.Indicator,
            seen.id,
            name=one_line(seen.get("value") or seen.hashes["SHA-256"], 255),
            description=description,
            indicator_types=[_INDICATOR_TYPES.get(verdict or "", "benign")],
            pattern=_pattern(seen),
            pattern_type="stix",
            valid_from=self._created,
            valid_until=self._modified + lifetime,
            revoked=verdict is None,
        )

    def relate(self, source: Any, how: str, target: Any) -> None:
        self.add(v21.Relationship, source.id + target.id, relationship_type=how, source_ref=source, target_ref=target)


def _subject(sample: Sample) -> Any:
    url = _observed(Indicator("url", sample.name)) if sample.kind == "url" else None
    hashes = {"MD5": sample.md5, "SHA-1": sample.sha1, "SHA-256": sample.sha256}
    return url or v21.File(name=one_line(sample.name, 255), size=sample.size, hashes=hashes)


def _of_mail(report: Report) -> Iterator[Any]:
    """Yield the objects for the reported mail, its sender, and the files in a mail or a document."""
    for mail in (one for one in report.mail if not one.wrapper):
        sender = _observed(Indicator("email", mail.sender.address)) if mail.sender else None
        text = {"subject": mail.header("Subject"), "message_id": mail.header("Message-ID"), "body": mail.text}
        facts = {name: inert(shorten(value, _MAX_BODY)) for name, value in text.items() if value}
        yield from filter(
            None, (sender, v21.EmailMessage(is_multipart=False, from_ref=sender, **facts) if facts else None)
        )
    for member in report.members if report.documents else ():
        if member.sha256:
            yield v21.File(name=one_line(member.name, 255), size=member.size, hashes={"SHA-256": member.sha256})


def _observables(report: Report, indicators: Iterable[Indicator]) -> dict[str, Any]:
    """Map the values to their objects, as far as STIX has one for them."""
    own = {report.sample.sha256: _subject(report.sample)} if report.sample.kind == "file" else {}
    found = {one.value: own.get(one.value) or _observed(one) for one in indicators}
    return {value: seen for value, seen in found.items() if seen}


def _add_malware(objects: _Objects, report: Report, analysis: Any) -> Any:
    malware = objects.add(
        v21.Malware,
        name=one_line(report.sample.name, 255),
        description=verdict_sentences(report),
        is_family=False,
        malware_types=["unknown"],
        aliases=list(dict.fromkeys(family.name for family in report.families)),
    )
    objects.relate(analysis, "dynamic-analysis-of" if report.run else "analysis-of", malware)
    for key in scored_techniques(report):
        facts = {
            "name": technique_name(key) or key,
            "external_references": [{"source_name": "mitre-attack", "external_id": key}],
        }
        objects.relate(malware, "uses", objects.add(v21.AttackPattern, key, **facts))
    return malware


def _objects_of(standing: Standing, *, with_indicators: bool) -> list[Any]:
    report = standing.report
    objects = _Objects(partial(stable_uuid, report), report.finished_at, standing.changed_at)
    subject = _subject(report.sample)
    text = verdict_sentences(report)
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
    objects.add(v21.Note, abstract="Verdict", content=text + others, object_refs=[analysis])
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
    malware = _add_malware(objects, report, analysis) if report.standing_verdict in FLAGGED else None
    if with_indicators:
        description = f"Seen in analysis {report.id}"
        blocked = {one.id: one for one in _observables(report, standing.blocked).values()}
        for one in blocked.values():
            objects.relate(objects.indicator(one, description, report.standing_verdict), "indicates", malware)
        withdrawn = {one.id: one for one in _observables(report, standing.withdrawn).values() if one.id not in blocked}
        for one in withdrawn.values():
            objects.indicator(one, description, None)
    facts = {"name": f"Blastcell analysis {report.id}: {report.standing_verdict}", "published": report.finished_at}
    objects.add(
        v21.Report,
        description=text,
        report_types=["malware"],
        object_refs=objects.all[1:],
        labels=[*report.tags],
        **facts,
    )
    return objects.all


def _bundle(objects: Iterable[Any], uuid: str) -> str:
    return str(v21.Bundle(*objects, id=f"bundle--{uuid}").serialize(indent=1)) + "\n"


def render(standing: Standing) -> str:
    return _bundle(_objects_of(standing, with_indicators=True), stable_uuid(standing.report))


def _indicators_of_case(case: Case, standings: list[Standing], known: dict[str, Any]) -> list[Any]:
    """Make one indicator for each value, however many of the case's analyses have it."""
    objects = _Objects(partial(case_uuid, case), case.at, max(one.changed_at for one in standings))
    description = f"Seen in case {case.id}"
    made: dict[str, Any] = {}
    for standing in sorted(standings, key=lambda one: VERDICTS.index(one.report.standing_verdict)):
        report = standing.report
        for value, seen in _observables(report, standing.blocked).items():
            if value not in made:
                made[value] = objects.indicator(seen, description, report.standing_verdict)
            objects.relate(made[value], "indicates", known[f"malware--{stable_uuid(report, 'malware', '')}"])
    for standing in standings:
        for value, seen in _observables(standing.report, standing.withdrawn).items():
            if value not in made:
                made[value] = objects.indicator(seen, description, None)
    return list({one.id: one for one in objects.all}.values())


def render_case(case: Case, standings: Iterable[Standing]) -> str:
    """Bundle the objects of each analysis, with what they saw only once, and a grouping of their reports."""
    listed = list(standings)
    objects = {one.id: one for standing in listed for one in _objects_of(standing, with_indicators=False)}
    objects |= {one.id: one for one in _indicators_of_case(case, listed, objects)}
    grouped = [one for one in objects.values() if one.type in ("report", "indicator")]
    grouping = v21.Grouping(
        id=f"grouping--{case_uuid(case, 'grouping')}",
        created=case.at,
        modified=max(datetime.fromisoformat(case.at), *(one.changed_at for one in listed)),
        name=f"Blastcell case {case.id}: {case.name}",
        context="malware-analysis",
        object_refs=grouped,
    )
    return _bundle([*objects.values(), grouping], case_uuid(case))
