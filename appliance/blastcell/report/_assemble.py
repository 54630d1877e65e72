"""Putting the stages' results together into one report."""

import time

from msgspec import Struct
from msgspec.structs import asdict, replace

from blastcell.model._display import timestamp
from blastcell.model._evidence import Behaviour, Manifest
from blastcell.model._report import MAX_LISTED, SCHEMA, Finding, Gap, Network, Report, ScorePart, Verdict
from blastcell.report._indicators import indicators
from blastcell.store._analyses import Analysis


class Judgement(Struct, frozen=True):
    rules_digest: str
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]
    score: int
    score_parts: tuple[ScorePart, ...]
    verdict: Verdict


def assemble(analysis: Analysis, manifest: Manifest, behaviour: Behaviour, judgement: Judgement) -> Report:
    """The whole report. `capped` makes the one that is shown."""
    finished, run = analysis.finished_at or time.time(), manifest.run
    if run:
        seconds = replace(run.seconds, total=round(finished - analysis.submitted_at, 4))
        run = replace(run, stdout=behaviour.stdout, stderr=behaviour.stderr, seconds=seconds)
    found = indicators(behaviour)
    lists = {
        "findings": judgement.findings,
        "processes": behaviour.processes,
        "files": behaviour.files,
        "indicators": found,
        "children": (),
        **asdict(behaviour.network),
    }
    return Report(
        schema=SCHEMA,
        id=analysis.id,
        revision=analysis.revision + 1,
        submitted_at=timestamp(analysis.submitted_at),
        finished_at=timestamp(finished),
        sample=manifest.sample,
        run=run,
        processes=behaviour.processes,
        files=behaviour.files,
        network=behaviour.network,
        indicators=found,
        children=(),
        decoded=behaviour.decoded,
        totals={**{name: len(entries) for name, entries in lists.items()}, "events": behaviour.events},
        **asdict(judgement),
    )


def capped(report: Report) -> Report:
    network = Network(**{name: entries[:MAX_LISTED] for name, entries in asdict(report.network).items()})
    lists = {name: getattr(report, name)[:MAX_LISTED] for name in ("findings", "processes", "files", "indicators")}
    return replace(report, network=network, **lists)
