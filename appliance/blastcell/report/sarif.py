"""SARIF 2.1.0, for the code scanning of a CI system. A blocking gap is a result too, so no result means clean."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from blastcell.model.display import defang_within, one_line
from blastcell.model.results.dormant import Dormant
from blastcell.model.results.gaps import DORMANT_CODE
from blastcell.model.results.report import FLAGGED, Finding, Report
from blastcell.report.summary import when_it_happens
from blastcell.version import VERSION

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# SARIF's level, and a score in the range that code scanning gives that severity.
_LEVELS = {"low": ("note", "2.0"), "medium": ("warning", "5.5"), "high": ("error", "8.0"), "critical": ("error", "9.5")}


class _Result(NamedTuple):
    rule: dict[str, Any]
    text: str
    dormant: Dormant | None = None  # the code that it points at


def _literal(text: str) -> str:
    """Escape the text of a SARIF message, in which brackets would make a link and braces an argument."""
    return re.sub(r"[\\\[\]]", r"\\\g<0>", defang_within(one_line(text, 1000))).replace("{", "{{").replace("}", "}}")


def _rule(name: str, title: str, explanation: str, level: str, properties: Mapping[str, object]) -> dict[str, Any]:
    return {
        "id": name,
        "shortDescription": {"text": title},
        "fullDescription": {"text": title},
        "help": {"text": explanation},
        "defaultConfiguration": {"level": level},
        "properties": properties,
    }


def _code_behind(report: Report, finding: Finding) -> Dormant | None:
    """Return the dormant code that a finding cites, or whose waking gave its first evidence."""
    for item in finding.evidence[:1]:
        if item.place.startswith("dormant-"):
            return next((one for one in report.dormant if item.text.endswith(one.does[-100:])), None)
        if item.in_member:
            return next((one for one in report.dormant if one.variation == item.in_member.analysis), None)
    return None


def _location(path: str, report: Report, dormant: Dormant | None) -> dict[str, Any]:
    """Point at a line. A file inside a package or a diff is named by its own path."""
    is_inside = dormant is not None and dormant.file != report.sample.name
    uri = dormant.file if dormant and is_inside else path
    return {
        "artifactLocation": {"uri": quote(uri, errors="replace")},
        "region": {"startLine": max(1, dormant.line if dormant else 1)},
    }


def _results(report: Report) -> Iterator[_Result]:
    for finding in report.findings:
        if finding.severity in _LEVELS:
            level, score = _LEVELS[finding.severity]
            properties = {"tags": ["security", finding.tactic, *finding.attack], "security-severity": score}
            rule = _rule(finding.rule, finding.title, "Its report has the events that show this.", level, properties)
            reasons = (
                f"{item.text} (layer {item.layer})" if item.layer else item.text for item in finding.evidence[:3]
            )
            yield _Result(rule, f"{finding.title}: {'; '.join(reasons)}", _code_behind(report, finding))
    for dormant in report.dormant:
        if dormant.matters and (not dormant.woken or report.verdict in FLAGGED):
            title = "Sensitive code that runs only under a condition"
            rule = _rule("dormant_code", title, "Read the code and its condition.", "warning", {"tags": ["security"]})
            yield _Result(rule, f"It {dormant.does}. {when_it_happens(dormant)}", dormant)
    for gap in report.gaps:
        is_told_above = gap.kind == DORMANT_CODE.name and report.dormant
        if gap.blocking and not is_told_above:
            title = f"The analysis is not complete: {gap.kind.replace('_', ' ')}"
            yield _Result(
                _rule(f"gap/{gap.kind}", title, gap.advice or title, "warning", {"tags": ["gap"]}), gap.message
            )


def render_all(reports: Mapping[str, Report]) -> str:
    """Render one SARIF run, with each report's results located at its path."""
    rules = {}
    results = []
    for path, report in reports.items():
        for number, (rule, text, dormant) in enumerate(_results(report)):
            rules[rule["id"]] = rule
            same_again = f"{path} {rule['id']} {number if rule['id'].startswith(('gap/', 'dormant_code')) else ''}"
            results.append(
                {
                    "ruleId": rule["id"],
                    "level": rule["defaultConfiguration"]["level"],
                    "message": {"text": _literal(text)},
                    "locations": [{"physicalLocation": _location(path, report, dormant)}],
                    "partialFingerprints": {
                        "blastcell/v1": hashlib.sha256(same_again.encode(errors="replace")).hexdigest()
                    },
                    "properties": {"analysis": report.id, "verdict": report.verdict, "sha256": report.sample.sha256},
                }
            )
    run = {
        "tool": {"driver": {"name": "Blastcell", "version": VERSION, "rules": list(rules.values())}},
        "results": results,
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def render(report: Report) -> str:
    return render_all({report.sample.name: report})
