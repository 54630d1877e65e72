"""Adding what the variations of a run did to its report."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from blastcell.model.code import Variation
from blastcell.model.display import one_line
from blastcell.model.results import report as model
from blastcell.model.results.dormant import VariationRun
from blastcell.report._indicators import distinct

T = TypeVar("T")
_MAX_EVIDENCE = 10
_MAX_DEEDS = 8
_OF_ONE_RUN = (
    "time",
    "local_port",
    "process",
    "read_by",
    "address",
    "answers",
    "sent",
    "received",
    "first_bytes",
    "headers",
    "body",
)


def evidence_prefix(variation: VariationRun) -> str:
    """Return the words with which each piece of a variation's evidence begins."""
    return f"When run {one_line(variation.name, 120)}: "


def _new(known: Iterable[T], found: Iterable[T], key: Callable[[T], Hashable]) -> list[T]:
    seen = set(map(key, known))
    return [one for one in found if key(one) not in seen]


def _flow_key(entry: Any) -> Hashable:
    """Identify a request, a query or a connection by what would be the same in any run."""
    is_only_an_address = isinstance(entry, model.Connection) and not entry.host
    return (
        is_only_an_address and entry.address,
        *(value for name, value in asdict(entry).items() if name not in _OF_ONE_RUN),
    )


def _without_its_process(entry: Any) -> Any:
    """Drop an entry's links to processes, which are those of another run."""
    return replace(entry, process=None, **({"read_by": None} if isinstance(entry, model.Leak) else {}))


def _merged_network(known: model.Network, found: model.Network) -> model.Network:
    lists = {}
    for name, entries in asdict(known).items():
        lists[name] = (*entries, *map(_without_its_process, _new(entries, getattr(found, name), _flow_key)))
    return model.Network(**lists)


def _new_files(known: model.Report, found: model.Report) -> list[model.FileActivity]:
    files = _new(known.files, found.files, lambda file: (file.path, file.changed))
    return [replace(file, process=0, event=None) for file in files if not file.path.startswith("/run/setup/")]


def _deeds(first: model.Report, found: model.Report) -> tuple[str, ...]:
    """Describe what a variation did that the first run did not."""
    findings = _new(first.findings, found.findings, lambda finding: finding.rule)
    leaks = _new(first.network.leaks, found.network.leaks, _flow_key)
    names = _new(first.network.dns, found.network.dns, lambda query: query.name)
    lines = (
        *(finding.title for finding in findings if finding.severity != "info"),
        *(f"Sent {leak.path} to {leak.host}" for leak in leaks),
        *(f"Contacted {query.name}" for query in names),
        *(f"Changed {file.path}" for file in _new_files(first, found) if file.changed),
    )
    return tuple(one_line(line, 300) for line in dict.fromkeys(lines))[:_MAX_DEEDS]


def _merged_findings(
    known: Sequence[model.Finding], found: model.Report, run: VariationRun
) -> tuple[model.Finding, ...]:
    findings = {finding.rule: finding for finding in known}
    for finding in found.findings:
        earlier = findings.get(finding.rule, replace(finding, evidence=(), matches=0))
        fresh = _new(earlier.evidence, finding.evidence, lambda item: item.text)
        cited = (
            model.Evidence(None, evidence_prefix(run) + item.text, in_member=model.InMember(run.id, item.event))
            for item in fresh
        )
        evidence = (*earlier.evidence, *cited)[:_MAX_EVIDENCE]
        findings[finding.rule] = replace(earlier, evidence=evidence, matches=earlier.matches + len(fresh))
    return tuple(sorted(findings.values(), key=lambda one: (-model.SEVERITIES.index(one.severity), one.rule)))


def _with_one(report: model.Report, run: VariationRun, found: model.Report) -> model.Report:
    files = sorted((*report.files, *_new_files(report, found)), key=lambda file: not file.changed)
    lists: dict[str, Any] = {
        "findings": _merged_findings(report.findings, found, run),
        "files": tuple(files),
        "indicators": distinct((*report.indicators, *found.indicators)),
        "variations": (*report.variations, run),
    }
    network = _merged_network(report.network, found.network)
    totals = report.totals | {name: len(entries) for name, entries in (lists | asdict(network)).items()}
    merged = replace(report, network=network, totals=totals, **lists)
    if found.verdict in model.FLAGGED and found.score > report.score:
        return replace(merged, verdict=found.verdict, score=found.score, score_parts=found.score_parts)
    return merged


def with_variations(first: model.Report, varied: Sequence[tuple[Variation, model.Report]]) -> model.Report:
    """Merge the variations' findings, traffic, files and indicators into a report, which takes the worst score."""
    report = first
    for variation, found in varied:
        report = _with_one(
            report, VariationRun(variation.name, variation.forced, found.id, _deeds(first, found)), found
        )
    return report
