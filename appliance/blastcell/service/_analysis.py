"""One analysis from start to end, and judging one again."""

import contextlib

import msgspec
from msgspec.structs import replace

from blastcell.evidence._durable import sync, write_whole
from blastcell.evidence._locks import locked
from blastcell.judging._judge import judge_folder
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import Manifest
from blastcell.model._gaps import LOCKED, WRONG_PASSWORD
from blastcell.model._job import AUTO, Options
from blastcell.model._report import THEN, Report
from blastcell.platforms._kinds import OPENERS
from blastcell.report._assemble import Heading, capped, with_unused_stages
from blastcell.running._inputs import Job
from blastcell.running._job import run_job
from blastcell.running._launch import TakeSlot
from blastcell.running._members import siblings_of
from blastcell.running._watch import Cancelled, CancelledError
from blastcell.service._metrics import count_report
from blastcell.service._pipeline import Pipeline
from blastcell.store._analyses import AnalysisRecord
from blastcell.store._similar import similar_to
from blastcell.store._store import Store


def analyse(
    pipeline: Pipeline, analysis: AnalysisRecord, take_slot: TakeSlot, cancelled: Cancelled = lambda: False
) -> Report:
    """Run the sample, analyse its members, judge the evidence and publish the report.

    What an earlier attempt finished is not done again. An ApplianceError is a fault of ours that trying again may cure.
    """
    store = pipeline.store
    folder = store.folder(analysis)
    manifest = folder.sound_manifest()
    if manifest is None and analysis.kind != "session":  # A session cannot be run again.
        store.clear_run(analysis)
        manifest = run_job(pipeline.equipment, _job(store, analysis), folder, take_slot, cancelled)
    if manifest:
        _analyse_members(pipeline, analysis, manifest, take_slot, cancelled)
    report = _judge(pipeline, analysis)
    return _publish(pipeline, analysis, report)


def judge_and_publish(pipeline: Pipeline, analysis: AnalysisRecord) -> Report:
    """Make the next revision of the report, from sealed evidence. The caller holds the folder's lock."""
    return _publish(pipeline, analysis, _judge(pipeline, analysis))


def rescore(pipeline: Pipeline, number: int) -> Report:
    """Judge stored evidence with today's rules. An archive and its members are rescored together."""
    analyses = pipeline.store.analyses
    asked = analyses.get(number)
    analyses.revision(asked)  # Raises, with the reason, if there is nothing to rescore.
    head = analyses.get(asked.parent or number)
    for analysis in (*reversed(analyses.children(head)), head):  # What a member downloaded comes before that member.
        if analysis.revision:
            with locked(pipeline.store.folder(analysis).path):
                judge_and_publish(pipeline, analyses.get(analysis.id))
    return analyses.report(analyses.get(number))


def _job(store: Store, analysis: AnalysisRecord) -> Job:
    job = Job(analysis.sample("unknown"), analysis.options, analysis.submitted_at, number=analysis.id)
    if analysis.parent is None:
        return job
    holder, path = store.analyses.holder_of(analysis)
    depth = 1 + (analysis.member or "").count(THEN)
    return replace(job, siblings=siblings_of(store.folder(holder), path), depth=depth)


def _analyse_members(
    pipeline: Pipeline, analysis: AnalysisRecord, manifest: Manifest, take_slot: TakeSlot, cancelled: Cancelled
) -> None:
    reported = {path for path, child in pipeline.store.analyses.members_of(analysis).items() if child.revision}
    for member in manifest.members:
        if member.path in manifest.to_run and member.path not in reported:
            # How a member is opened may depend on what it came in, which its own analysis does not see.
            launcher = member.launcher if member.launcher in OPENERS else None
            with pipeline.store.new_child(analysis, member, pipeline.settings.limits, launcher or AUTO) as child:
                if child is None or cancelled():
                    raise CancelledError
                analyse(pipeline, child, take_slot, cancelled)


def _judge(pipeline: Pipeline, analysis: AnalysisRecord) -> Report:
    store = pipeline.store
    heading = Heading(
        id=analysis.id,
        revision=analysis.revision + 1,
        sample=analysis.sample(analysis.type or "unknown"),
        submitted_at=analysis.submitted_at,
        finished_at=analysis.finished_at,
        came_in=store.analyses.get(analysis.parent).sha256 if analysis.parent else None,
    )
    children = store.analyses.members_of(analysis)
    members = {path: store.analyses.report(child) for path, child in children.items() if child.revision}
    never_block = pipeline.settings.never_block()
    report = judge_folder(
        pipeline.jails, pipeline.rulebook.current, store.folder(analysis), heading, members, never_block
    )
    pipeline.jails.require_the_spawner()
    if analysis.parent is None:
        report = _with_notes_on_options(report, analysis.options)
    return replace(report, similar=similar_to(store.db, analysis, report.static))


def _with_notes_on_options(report: Report, options: Options) -> Report:
    """What the analyst gave, and was of no use."""
    if options.passwords and any(gap.kind == LOCKED.name for gap in report.gaps):
        report = replace(report, gaps=(*report.gaps, WRONG_PASSWORD.gap()))
    return with_unused_stages(report, options.stages)


def _publish(pipeline: Pipeline, analysis: AnalysisRecord, whole: Report) -> Report:
    """Return the report as it is shown, with its lists capped."""
    folder = pipeline.store.folder(analysis)
    report = capped(whole)
    sync(folder.events_path(report.revision))
    if report != whole:
        write_whole(folder.whole_report_path(report.revision), msgspec.json.encode(whole))
    if not pipeline.store.analyses.add_report(analysis, report):
        raise CancelledError
    count_report(report)
    with contextlib.suppress(OSError, ApplianceError):  # The report stands. Upkeep will try again.
        pipeline.store.pack(analysis)
    return report
