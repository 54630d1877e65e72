"""A report as a STIX 2.1 bundle."""

import re
from typing import Any
from urllib.parse import quote

from stix2 import EqualityComparisonExpression, ObservationExpression, StringConstant, v21

from blastcell.config._attack import technique_name
from blastcell.model._display import one_line
from blastcell.model._report import Indicator, Report
from blastcell.report._summary import is_actionable, stable_uuid, verdict_sentences

_RESULTS = {"malicious": "malicious", "suspicious": "suspicious", "inconclusive": "unknown", "clean": "benign"}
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


def render(report: Report) -> str:
    sample, when = report.sample, report.finished_at

    def made(kind: Any, *about: str, **facts: Any) -> Any:
        return kind(id=f"{kind._type}--{stable_uuid(report, kind._type, *about)}", created=when, modified=when, **facts)

    author = made(v21.Identity, name="Blastcell", identity_class="system")
    by = {"created_by_ref": author}
    hashes = {"MD5": sample.md5, "SHA-1": sample.sha1, "SHA-256": sample.sha256}
    subject = _observed(Indicator("url", sample.name)) if sample.kind == "url" else None
    subject = subject or v21.File(name=one_line(sample.name, 255), size=sample.size, hashes=hashes)
    found = {indicator: _observed(indicator) for indicator in report.indicators}
    seen = {one.id: one for one in found.values() if one and one.id != subject.id}
    analysis = made(
        v21.MalwareAnalysis,
        product="blastcell",
        result=_RESULTS[report.verdict],
        result_name=report.verdict,
        sample_ref=subject if subject.type == "file" else None,
        submitted=report.submitted_at,
        analysis_ended=when,
        analysis_sco_refs=[*seen, *[subject.id] * (subject.type != "file")],
        **by,
    )
    others = "".join(f"\n{indicator.type}: {one_line(indicator.value)}" for indicator, one in found.items() if not one)
    objects = [subject, *seen.values(), analysis]
    objects.append(
        made(v21.Note, abstract="Verdict", content=verdict_sentences(report) + others, object_refs=[analysis], **by)
    )

    if is_actionable(report):
        kind = "malicious-activity" if report.verdict == "malicious" else "anomalous-activity"
        malware = made(
            v21.Malware,
            name=one_line(sample.name, 255),
            description=verdict_sentences(report),
            is_family=False,
            malware_types=["unknown"],
            **by,
        )
        objects += [
            malware,
            made(
                v21.Relationship,
                "analysis",
                relationship_type="dynamic-analysis-of" if report.run else "analysis-of",
                source_ref=analysis,
                target_ref=malware,
                **by,
            ),
        ]
        for one in (subject, *seen.values()):
            facts = {
                "name": one_line(one.get("value") or one.hashes["SHA-256"], 255),
                "description": f"Seen in analysis {report.id}",
            }
            indicator = made(
                v21.Indicator,
                one.id,
                pattern=_pattern(one),
                pattern_type="stix",
                valid_from=when,
                indicator_types=[kind],
                **facts,
                **by,
            )
            objects += [
                indicator,
                made(
                    v21.Relationship,
                    one.id,
                    relationship_type="indicates",
                    source_ref=indicator,
                    target_ref=malware,
                    **by,
                ),
            ]
        for key in sorted({key for finding in report.findings if finding.severity != "info" for key in finding.attack}):
            source = [{"source_name": "mitre-attack", "external_id": key}]
            technique = made(v21.AttackPattern, key, name=technique_name(key) or key, external_references=source, **by)
            objects += [
                technique,
                made(v21.Relationship, key, relationship_type="uses", source_ref=malware, target_ref=technique, **by),
            ]
    title = f"Blastcell analysis {report.id}: {report.verdict}"
    whole = made(
        v21.Report,
        name=title,
        description=verdict_sentences(report),
        report_types=["malware"],
        published=when,
        object_refs=objects,
        **by,
    )
    return str(v21.Bundle(author, *objects, whole, id=f"bundle--{stable_uuid(report)}").serialize(indent=1)) + "\n"
