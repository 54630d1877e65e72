"""Putting the stages' results together into one report."""

import time
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from blastcell.model.display import one_line, shorten, some_of, timestamp, without_terminal_codes
from blastcell.model.evidence import Behaviour, Manifest
from blastcell.model.guest.screen import Screenshot
from blastcell.model.job import StagedContent, staged_url_key
from blastcell.model.results import report as model
from blastcell.model.results.documents import SHOWN_TEXT
from blastcell.model.results.gaps import STAGE_UNUSED
from blastcell.report._indicators import ATTACHMENT, MEMBER, distinct, indicators, of_configuration
from blastcell.report.summary import emulation_warning
from blastcell.report.variations import evidence_prefix

_CAPPED = ("findings", "processes", "files", "indicators", "members", "registry", "links", "dormant")


class Heading(Struct, frozen=True):
    """The identity of a report that is to be made. `sample` is used if the manifest is lost."""

    id: int
    revision: int
    sample: model.Sample
    submitted_at: float
    finished_at: float | None = None
    came_in: str | None = None  # for a member: the SHA-256 of what was submitted
    has_supplied_files: bool = False  # attachments, or content for URLs


class Judgement(Struct, frozen=True):
    """The findings, gaps and verdict of an analysis."""

    rules_digest: str
    findings: tuple[model.Finding, ...]
    gaps: tuple[model.Gap, ...]
    score: int
    score_parts: tuple[model.ScorePart, ...]
    verdict: model.Verdict
    proofs: dict[str, bool]


def assemble(heading: Heading, manifest: Manifest, behaviour: Behaviour, judgement: Judgement) -> model.Report:
    """Assemble the whole report. `capped` shortens it for display."""
    finished = heading.finished_at or time.time()
    run = manifest.run
    if run:
        # A session's analysis is submitted only when the session closes.
        total = max(finished - heading.submitted_at, run.seconds.start + run.seconds.run)
        seconds = replace(run.seconds, total=round(total, 4))
        run = replace(run, stdout=behaviour.stdout, stderr=behaviour.stderr, seconds=seconds)
    is_session = manifest.sample.kind == "session"
    if run and is_session:  # Much of it went to a terminal.
        run = replace(run, stdout=without_terminal_codes(run.stdout), stderr=without_terminal_codes(run.stderr))
    found = indicators(behaviour, manifest)
    lists = {
        "findings": judgement.findings,
        "processes": behaviour.processes,
        "files": behaviour.files,
        "indicators": found,
        "children": (),
        "members": manifest.members,
        "registry": behaviour.registry,
        "documents": manifest.documents,
        "links": manifest.links,
        "screenshots": behaviour.screenshots,
        **asdict(behaviour.network),
    }
    return model.Report(
        schema=model.SCHEMA,
        id=heading.id,
        revision=heading.revision,
        submitted_at=timestamp(heading.submitted_at),
        finished_at=timestamp(finished),
        sample=manifest.sample,
        run=run,
        processes=behaviour.processes,
        files=behaviour.files,
        network=behaviour.network,
        indicators=found,
        children=(),
        decoded=behaviour.decoded,
        members=manifest.members,
        mail=manifest.mail,
        documents=tuple(replace(one, text=shorten(one.text, SHOWN_TEXT)) for one in manifest.documents),
        links=manifest.links,
        registry=behaviour.registry,
        screenshots=behaviour.screenshots,
        visit=behaviour.visit,
        uploads=tuple(model.SessionFile(path, digest) for digest, path in manifest.supplied.items() if is_session),
        layers=behaviour.layers,
        installation=behaviour.installation,
        dependencies=manifest.dependencies,
        totals={
            **{name: len(entries) for name, entries in lists.items()},
            "events": behaviour.events,
            "memory": len(behaviour.memory),
        },
        **asdict(judgement),
    )


def _screenshots_of(members: Mapping[str, model.Report]) -> Iterator[Screenshot]:
    for path, member in members.items():
        for one in member.screenshots:
            yield replace(one, member=f"{path}{model.THEN}{one.member}" if one.member else path)


def with_families(report: model.Report, families: Sequence[model.Family]) -> model.Report:
    """Add malware families to a report, with the addresses and wallets in their configurations as indicators."""
    found = distinct((*report.indicators, *(one for family in families for one in of_configuration(family.config))))
    return replace(
        report, families=tuple(families), indicators=found, totals=report.totals | {"indicators": len(found)}
    )


def _in_member(path: str) -> str:
    return f"In {one_line(path, 120)}: "


def _as_cited_by_its_archive(item: model.Evidence, member: model.Report, where: str) -> model.Evidence:
    return model.Evidence(None, where + item.text, in_member=item.in_member or model.InMember(member.id, item.event))


def own_findings(report: model.Report) -> list[model.Finding]:
    """Return a report's findings without those that were added from its members and its variations."""
    prefixes = (*(_in_member(child.path) for child in report.children), *map(evidence_prefix, report.variations))
    found = []
    for finding in report.findings:
        own = tuple(item for item in finding.evidence if not item.text.startswith(prefixes))
        if own == finding.evidence:
            found.append(finding)
        elif own:
            found.append(replace(finding, evidence=own, matches=len(own)))
    return found


def _harmful(members: Mapping[str, model.Report], source: str) -> Iterator[model.Indicator]:
    for member in members.values():
        if member.verdict in model.FLAGGED and member.sample.kind == "file":
            yield model.Indicator("sha256", member.sample.sha256, source)


def _of_clean_members(members: Mapping[str, model.Report], verdict: model.Verdict) -> Iterator[model.Indicator]:
    """Yield what harmless files contacted. Lying beside a harmful one does not make that worth blocking."""
    context = "only a clean member has it" if verdict in model.FLAGGED else ""
    for member in members.values():
        if member.verdict == "clean":
            yield from (replace(one, context=one.context or context) for one in member.indicators)


def with_unused_stages(report: model.Report, stages: Sequence[StagedContent]) -> model.Report:
    """Add a note for each supplied download that the sample never fetched, with what it asked for instead."""
    downloads = report.network.downloads
    used = {staged_url_key(one.url) for one in downloads if one.staged}
    notes = []
    for stage in stages:
        key = staged_url_key(stage.url)
        if key in used:
            continue
        same_path = [one.url for one in downloads if staged_url_key(one.url).partition("?")[0] == key.partition("?")[0]]
        instead = f" It asked for {some_of(same_path)}, whose query differs." if same_path else ""
        notes.append(STAGE_UNUSED.gap(f"The file was supplied for {one_line(stage.url, 200)}.{instead}"))
    return replace(report, gaps=(*report.gaps, *notes))


def with_children(report: model.Report, members: Mapping[str, model.Report]) -> model.Report:
    """Merge the members' findings and indicators into an archive's report, which takes the worst verdict and score."""
    if not members:
        return report
    findings = {finding.rule: finding for finding in report.findings}
    gaps = list(report.gaps)
    for path, member in members.items():
        where = _in_member(path)
        gaps += (replace(gap, message=where + gap.message) for gap in member.gaps)
        for finding in member.findings:
            cited = tuple(_as_cited_by_its_archive(item, member, where) for item in finding.evidence)
            earlier = findings.get(finding.rule, replace(finding, evidence=(), matches=0))
            if not finding.excused_by:  # It counts if it does in any one member.
                earlier = replace(earlier, severity=finding.severity, excused_by=None)
            evidence = (*earlier.evidence, *cited)[:10]
            matches = earlier.matches + finding.matches
            findings[finding.rule] = replace(earlier, evidence=evidence, matches=matches)
    worst = min((report, *members.values()), key=lambda one: (model.VERDICTS.index(one.verdict), -one.score))
    lists = {
        "findings": tuple(sorted(findings.values(), key=lambda one: (-model.SEVERITIES.index(one.severity), one.rule))),
        "indicators": distinct(
            (
                *_harmful(members, ATTACHMENT if report.mail else MEMBER),
                *report.indicators,
                *(found for one in members.values() if one.verdict != "clean" for found in one.indicators),
                *_of_clean_members(members, worst.verdict),
            )
        ),
        "children": tuple(
            model.Child(member.id, path, member.verdict, emulation_warning(member)) for path, member in members.items()
        ),
        "screenshots": (*report.screenshots, *_screenshots_of(members)),
        "dormant": (*report.dormant, *(one for member in members.values() for one in member.dormant)),
        "variations": (*report.variations, *(one for member in members.values() for one in member.variations)),
    }
    fetched = (replace(one, process=None) for member in members.values() for one in member.network.downloads)
    network = replace(report.network, downloads=(*report.network.downloads, *fetched))
    totals = report.totals | {name: len(entries) for name, entries in lists.items()}
    totals["downloads"] = len(network.downloads)
    proofs = {
        name: holds and all(member.proofs.get(name) for member in members.values())
        for name, holds in report.proofs.items()
    }
    judged = {"verdict": worst.verdict, "score": worst.score, "score_parts": worst.score_parts, "proofs": proofs}
    named = [family for one in (report, *members.values()) for family in one.families]
    families = tuple(family for at, family in enumerate(named) if family not in named[:at])
    installation = report.installation or next(filter(None, (one.installation for one in members.values())), None)
    report = replace(report, installation=installation)
    return replace(report, families=families, gaps=tuple(gaps), network=network, totals=totals, **judged, **lists)


def capped(report: model.Report) -> model.Report:
    """Return the report for display, with each list cut to MAX_LISTED. Its totals still count everything."""
    network = model.Network(**{name: entries[: model.MAX_LISTED] for name, entries in asdict(report.network).items()})
    lists = {name: getattr(report, name)[: model.MAX_LISTED] for name in _CAPPED}
    return replace(report, network=network, **lists)
