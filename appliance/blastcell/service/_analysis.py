"""One analysis, stage by stage."""

import contextlib
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from blastcell.evidence._digests import seal
from blastcell.evidence._durable import sync, write_whole
from blastcell.evidence._locks import locked
from blastcell.judging._judge import judge_evidence
from blastcell.model._errors import ApplianceError
from blastcell.model._report import Report
from blastcell.report._assemble import assemble, capped, with_children
from blastcell.running._job import TakeSlot, detonate
from blastcell.running._watch import CancelledError
from blastcell.service._metrics import count_report
from blastcell.service._pipeline import Stages
from blastcell.store._analyses import Analysis
from blastcell.store._similar import similar_to


def analyse(
    stages: Stages, analysis: Analysis, take_slot: TakeSlot, cancelled: Callable[[], bool] = lambda: False
) -> Report:
    """Run the sample, or each member of an archive, unless that is done; then judge and publish the report.

    An ApplianceError is a fault of ours that trying again may cure. What the sample may have caused becomes a gap.
    """
    store, folder = stages.store, stages.store.folder(analysis)
    if (manifest := folder.sound_manifest()) is None and analysis.kind == "session":
        return judge(stages, analysis)  # It cannot be run again.
    if manifest is None:
        store.clear_run(analysis)
        manifest = detonate(stages, analysis, take_slot, cancelled)
        _unless_the_launcher_died(stages)
        seal(folder, manifest)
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


def judge(stages: Stages, analysis: Analysis) -> Report:
    """Make the next revision of the report. Its verdict depends on nothing but the sealed evidence and the rules."""
    analyses = stages.store.analyses
    folder = stages.store.folder(analysis)
    sample = analysis.sample(analysis.type or "unknown")
    members = {one.member or "": analyses.report(one) for one in analyses.children(analysis) if one.revision}
    events_path = folder.events_path(analysis.revision + 1)
    with events_path.open("w+b") as events:
        case = judge_evidence(stages.children, stages.rulebook.current, folder, sample, members, events)

    whole = with_children(assemble(analysis, case.manifest, case.behaviour, case.judgement), members)
    whole = replace(whole, static=case.static, similar=similar_to(stages.store.db, analysis, case.static))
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
