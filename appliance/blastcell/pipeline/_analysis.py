"""One analysis, stage by stage."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import msgspec
from msgspec import Struct

from blastcell.config._settings import Settings
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import EVIDENCE_VERSION, Behaviour, Manifest, Matches, Traffic
from blastcell.model._job import Identity
from blastcell.model._machine import EMULATION_WARNING
from blastcell.model._report import Gap, Report, Run, Seconds
from blastcell.model._rules import ScanBehaviour, ScanContent
from blastcell.network._capture import PCAP_HEADER
from blastcell.pipeline._children import Children, memory_file
from blastcell.pipeline._guests import Guest
from blastcell.pipeline._launch_plan import plan_launch
from blastcell.pipeline._rulebook import Rulebook
from blastcell.pipeline._run import CancelledError, run_sample
from blastcell.pipeline._slot import Slot
from blastcell.report._assemble import Judgement, assemble, capped
from blastcell.scoring._verdict import score, verdict, worst_first
from blastcell.store._analyses import Analysis
from blastcell.store._evidence import Folder, sync, write_whole
from blastcell.store._locks import locked
from blastcell.store._store import Store

TakeSlot = Callable[[str], AbstractContextManager[tuple[Guest, Slot]]]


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
        with _gap_on_failure(gaps, "Identifying the sample"):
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
        guest, slot = opened.enter_context(take_slot(options.profile))
        plan = plan_launch(analysis.name, identity.launcher, options, guest.profile)
        limits = stages.settings.limits
        outcome = run_sample(slot, plan, content, stages.store.folders, folder, options.timeout, limits, cancelled)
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
    return Manifest(EVIDENCE_VERSION, sample, run, (*gaps, *outcome.gaps), outcome.began_at)


def _judge(stages: Stages, analysis: Analysis) -> Report:
    """Make the next revision of the report. It depends on nothing but the sealed evidence and the rules."""
    folder, run_child = stages.store.folder(analysis), stages.children.run
    manifest = folder.manifest()
    if manifest is None:
        raise ApplianceError(f"Analysis {analysis.id} has no sealed evidence.")
    gaps, events_path = list(manifest.gaps), folder.events_path(analysis.revision + 1)
    traffic, behaviour, matches, digest = Traffic(), Behaviour(), list[Matches](), ""

    if has_traffic(folder):
        with _gap_on_failure(gaps, "Decoding the traffic"):
            traffic = run_child("traffic", "", Traffic, folder)
    with _gap_on_failure(gaps, "Reading the trace"), events_path.open("wb") as events:
        if manifest.run:
            behaviour = run_child("behaviour", traffic.network, Behaviour, folder, [events])
    with _gap_on_failure(gaps, "Loading the rules"):
        rules = stages.rulebook.current()
        digest = rules.digest
        gaps += rules.gaps()
    if digest and behaviour.events:
        failing = _gap_on_failure(gaps, "Scanning the behaviour")
        with failing, rules.open("behaviour") as saved, events_path.open("rb") as lines:
            matches.append(run_child("scoring", ScanBehaviour(), Matches, folder, [saved, lines]))
    if digest:
        with _gap_on_failure(gaps, "Scanning the files"), rules.open("content") as saved:
            matches.append(run_child("scoring", ScanContent(manifest.sample, behaviour.kept), Matches, folder, [saved]))

    gaps += [*traffic.gaps, *behaviour.gaps, *(gap for found in matches for gap in found.gaps)]
    findings = worst_first([finding for found in matches for finding in found.findings])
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
    return report


def has_traffic(folder: Folder) -> bool:
    return any(pcap.stat().st_size > len(PCAP_HEADER) for pcap in folder.segments("pcap"))


@contextlib.contextmanager
def _gap_on_failure(gaps: list[Gap], stage: str) -> Iterator[None]:
    try:
        yield
    except ApplianceError as error:
        gaps.append(Gap("stage_failed", f"{stage} failed. {error}", True))
