"""One analysis, stage by stage."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager

import msgspec
from msgspec import Struct

from blastcell.config._settings import Settings
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import EVIDENCE_VERSION, Manifest
from blastcell.model._job import Identity
from blastcell.model._machine import EMULATION_WARNING
from blastcell.model._report import Finding, Gap, Report, Run, Seconds
from blastcell.pipeline._authority import own_authority
from blastcell.pipeline._children import Children, memory_file
from blastcell.pipeline._guests import Guest
from blastcell.pipeline._launch_plan import plan_launch
from blastcell.pipeline._reading import gap_on_failure, match, observe
from blastcell.pipeline._rulebook import Rulebook
from blastcell.pipeline._run import CancelledError, run_sample
from blastcell.pipeline._slot import Slot
from blastcell.report._assemble import Judgement, assemble, capped
from blastcell.scoring._verdict import score, verdict
from blastcell.store._analyses import Analysis
from blastcell.store._evidence import Folder, sync, write_whole
from blastcell.store._locks import locked
from blastcell.store._store import Store

TakeSlot = Callable[[str, bool], AbstractContextManager[tuple[Guest, Slot]]]


class UnbuiltProfileError(Exception):
    pass


class Stages(Struct, frozen=True):
    """What every analysis needs."""

    store: Store
    settings: Settings
    children: Children
    rulebook: Rulebook


def analyse(
    stages: Stages, analysis: Analysis, take_slot: TakeSlot, cancelled: Callable[[], bool] = lambda: False
) -> Report:
    """Run the sample unless its evidence is already sealed, then judge the evidence and publish the report.

    An ApplianceError is a fault of ours that trying again may cure. What the sample may have caused becomes a gap.
    """
    folder = stages.store.folder(analysis)
    if folder.manifest() is None:
        stages.store.clear_run(analysis)
        manifest = _detonate(stages, analysis, folder, take_slot, cancelled)
        _unless_the_launcher_died(stages)
        folder.seal(manifest)
    return _judge(stages, analysis)


def _unless_the_launcher_died(stages: Stages) -> None:
    """Its death takes the guest and every child with it. That says nothing of the sample, so it is not made a gap."""
    if stages.children.launcher_has_died():
        raise ApplianceError("The launcher died.")


def rescore(stages: Stages, number: int) -> Report:
    analyses = stages.store.analyses
    analyses.report(analyses.get(number))  # Raises, with the reason, if there is nothing to rescore.
    with locked(stages.store.folder(analyses.get(number)).path):
        return _judge(stages, analyses.get(number))


def _detonate(
    stages: Stages, analysis: Analysis, folder: Folder, take_slot: TakeSlot, cancelled: Callable[[], bool]
) -> Manifest:
    options, gaps = analysis.options, list[Gap]()
    with contextlib.ExitStack() as opened:
        content = opened.enter_context(memory_file())
        identity = Identity("unknown", None)
        with gap_on_failure(gaps, "Identifying the sample"):
            identity = stages.children.run("intake", analysis.sha256, Identity, folder, [content])
        sample = analysis.sample(identity.type)
        if identity.launcher is None:
            reason = f"The sample was not run: its type ({identity.type}) is not one that Blastcell can start."
            return Manifest(EVIDENCE_VERSION, sample, None, (*gaps, Gap("not_run", reason, True)))
        if identity.adaptations:
            gaps.append(Gap("adapted", f"The copy that ran was adapted: {', '.join(identity.adaptations)}.", False))
            content.seek(0)
        else:
            content = opened.enter_context((folder.files / analysis.sha256).open("rb"))
        try:
            profile = stages.settings.guest.chosen(options.profile)
            guest, slot = opened.enter_context(take_slot(profile, options.network == "none"))
        except UnbuiltProfileError:
            reason = f"The sample was not run. Build its guest with `blastcell guest build {profile}`, then restart."
            return Manifest(EVIDENCE_VERSION, sample, None, (*gaps, Gap("not_run", reason, True)))
        with folder.new_segment("journal") as journal, folder.new_segment("bait") as bait:
            staged = {stage.url: (folder.files / stage.sha256).read_bytes() for stage in options.stages}
            slot.open_internet(own_authority(stages.store.home), staged, journal)
            bait.write(msgspec.json.encode(slot.bait))
        plan = plan_launch(analysis.name, identity.launcher, options, guest.profile, slot.bait)
        outcome = run_sample(slot, plan, content, stages.store.folders, folder, stages.settings.limits, cancelled)
    start, ran = outcome.started_at - analysis.submitted_at, outcome.ended_at - outcome.started_at
    run = Run(
        profile=guest.name,
        image_digest=guest.image_digest,
        accelerator=guest.machine.accelerator,
        user=options.user,
        command=plan.argv,
        ended=outcome.ended,
        exit_code=outcome.exit_code,
        lost_events=outcome.lost_events,
        lost_packets=outcome.lost_packets,
        seconds=Seconds(round(start, 4), round(ran, 4), 0),
        warning=EMULATION_WARNING if guest.machine.accelerator == "tcg" else None,
    )
    if options.network == "none":
        gaps.append(Gap("no_network", "The network answered nothing, as was asked.", False))
    baseline = stages.store.folders.keep(folder, guest.baseline)
    return Manifest(EVIDENCE_VERSION, sample, run, (*gaps, *outcome.gaps), outcome.began_at, baseline)


def _judge(stages: Stages, analysis: Analysis) -> Report:
    """Make the next revision of the report. It depends on nothing but the sealed evidence and the rules."""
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
    points, parts = score(findings)
    whole = assemble(
        analysis, manifest, behaviour, Judgement(digest, findings, tuple(gaps), points, parts, verdict(points, gaps))
    )
    report = capped(whole)
    _unless_the_launcher_died(stages)
    sync(events_path)
    if report != whole:
        write_whole(folder.whole_report_path(report.revision), msgspec.json.encode(whole))
    if not stages.store.analyses.add_report(analysis, report):
        raise CancelledError
    with contextlib.suppress(OSError, ApplianceError):  # The report stands. Upkeep will try again.
        stages.store.pack(analysis)
    return report
