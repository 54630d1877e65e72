"""One analysis, stage by stage."""

import contextlib
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import Manifest
from blastcell.model._intake import Examine, Examined
from blastcell.model._report import Finding, Gap, Report, Static
from blastcell.pipeline._detonation import TakeSlot, detonate
from blastcell.pipeline._metrics import count_report
from blastcell.pipeline._reading import gap_on_failure, match, observe
from blastcell.pipeline._run import CancelledError
from blastcell.pipeline._stages import Stages
from blastcell.report._assemble import Judgement, assemble, capped, with_children
from blastcell.scoring._verdict import score, verdict
from blastcell.store._analyses import Analysis
from blastcell.store._evidence import sync, write_whole
from blastcell.store._locks import locked
from blastcell.store._similar import similar_to


def analyse(
    stages: Stages, analysis: Analysis, take_slot: TakeSlot, cancelled: Callable[[], bool] = lambda: False
) -> Report:
    """Run the sample, or each member of an archive, unless that is done; then judge and publish the report.

    An ApplianceError is a fault of ours that trying again may cure. What the sample may have caused becomes a gap.
    """
    store, folder = stages.store, stages.store.folder(analysis)
    if (manifest := folder.manifest()) is None:
        store.clear_run(analysis)
        manifest = detonate(stages, analysis, take_slot, cancelled)
        _unless_the_launcher_died(stages)
        folder.seal(manifest)
    done = {child.member for child in store.analyses.children(analysis) if child.revision}
    for member in manifest.members:
        if member.path in manifest.to_run and member.path not in done:
            with store.new_child(analysis, member, stages.settings.limits) as child:
                if child is None or cancelled():
                    raise CancelledError
                analyse(stages, child, take_slot, cancelled)
    return judge(stages, analysis)


def _unless_the_launcher_died(stages: Stages) -> None:
    """Its death takes the guest and every child with it. That says nothing of the sample, so it is not made a gap."""
    if stages.children.launcher_has_died():
        raise ApplianceError("The launcher died.")


def rescore(stages: Stages, number: int) -> Report:
    """An archive and its members are rescored together."""
    analyses = stages.store.analyses
    analyses.revision(asked := analyses.get(number))  # Raises, with the reason, if there is nothing to rescore.
    head = analyses.get(asked.parent or number)
    for analysis in (*analyses.children(head), head):
        if analysis.revision:
            with locked(stages.store.folder(analysis).path):
                judge(stages, analyses.get(analysis.id))
    return analyses.report(analyses.get(number))


def _examine(stages: Stages, analysis: Analysis, gaps: list[Gap]) -> Static | None:
    examined = Examined()
    if analysis.kind == "file":
        with gap_on_failure(gaps, "Reading its headers and strings"):
            examined = stages.children.run("intake", Examine(analysis.sha256), Examined, stages.store.folder(analysis))
    gaps += examined.gaps
    return examined.static


def _member_reports(stages: Stages, analysis: Analysis, manifest: Manifest, gaps: list[Gap]) -> dict[str, Report]:
    analyses = stages.store.analyses
    reports = {one.member or "": analyses.report(one) for one in analyses.children(analysis) if one.revision}
    if missing := len({*manifest.to_run} - reports.keys()):
        gaps.append(Gap("member_not_run", f"{missing} of its members have no report.", True))
    return reports


def judge(stages: Stages, analysis: Analysis) -> Report:
    """Make the next revision of the report. Its verdict depends on nothing but the sealed evidence and the rules."""
    folder = stages.store.folder(analysis)
    manifest = folder.manifest()
    if manifest is None:
        raise ApplianceError(f"Analysis {analysis.id} has no sealed evidence.")
    gaps, events_path = list(manifest.gaps), folder.events_path(analysis.revision + 1)
    if manifest.run and not (folder.segments("trace") and folder.segments("pcap")):
        gaps.append(Gap("evidence_missing", "The run's trace or capture is no longer in the store.", True))
    findings, digest = tuple[Finding, ...](), ""
    with events_path.open("w+b") as events:
        behaviour = observe(stages.children, folder, events, gaps)
        with gap_on_failure(gaps, "Loading the rules"):
            rules = stages.rulebook.current()
            digest = rules.digest
            gaps += rules.gaps()
            findings = match(stages.children, rules, folder, manifest.sample, behaviour, events, gaps)
    static, members = _examine(stages, analysis, gaps), _member_reports(stages, analysis, manifest, gaps)

    points, parts = score(findings)
    judgement = Judgement(digest, findings, tuple(gaps), points, parts, verdict(points, gaps))
    whole = with_children(assemble(analysis, manifest, behaviour, judgement), members)
    whole = replace(whole, static=static, similar=similar_to(stages.store.db, analysis, static))
    report = capped(whole)
    _unless_the_launcher_died(stages)
    sync(events_path)
    if report != whole:
        write_whole(folder.whole_report_path(report.revision), msgspec.json.encode(whole))
    if not stages.store.analyses.add_report(analysis, report):
        raise CancelledError
    count_report(report)
    with contextlib.suppress(OSError, ApplianceError):  # The report stands. Upkeep will try again.
        stages.store.pack(analysis)
    return report
