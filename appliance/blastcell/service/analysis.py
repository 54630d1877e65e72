"""One analysis from start to end, and judging one again."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable
from functools import partial

import msgspec
from msgspec.structs import replace

from blastcell.evidence.durable import sync, write_whole
from blastcell.evidence.locks import locked
from blastcell.judging.judge import judge_folder
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Manifest
from blastcell.model.job import AUTO, Options
from blastcell.model.results.gaps import LOCKED, WRONG_PASSWORD
from blastcell.model.results.report import THEN, Member, Report
from blastcell.platforms.kinds import OPENERS
from blastcell.report.assemble import Heading, capped, with_unused_stages
from blastcell.running.context import RunContext
from blastcell.running.inputs import Job
from blastcell.running.members import siblings_of
from blastcell.running.watch import Cancelled, CancelledError
from blastcell.service._metrics import count_report
from blastcell.service._scheduling.leases import Lease, Leases, Need, run_somewhere
from blastcell.service._scheduling.local_host import LocalHost
from blastcell.service._threads import task_group
from blastcell.service.pipeline import Pipeline
from blastcell.store.history.analyses import AnalysisRecord
from blastcell.store.history.similar import similar_to
from blastcell.store.queue import Queue
from blastcell.store.store import Store

_MOST_MEMBERS_AT_ONCE = 32


class Analyser:
    """Analyses samples for any number of threads. Judging needs no lease, and is limited to one for each core."""

    def __init__(self, pipeline: Pipeline, leases: Leases, host: LocalHost) -> None:
        self._pipeline = pipeline
        self._store = pipeline.store
        self._queue = Queue(pipeline.store.db, pipeline.settings)
        self._leases = leases
        self._judges = threading.Semaphore(host.size.cores)
        self._host = host
        self._unjudged: set[int] = set()

    def unjudged(self) -> int:
        """Return how many analyses have run and have no report yet."""
        return len(self._unjudged)

    def analyse(self, analysis: AnalysisRecord, lease: Lease, cancelled: Cancelled) -> Report:
        """Run the sample under its lease, analyse its members, judge the evidence and publish the report.

        What an earlier attempt finished is not done again. An ApplianceError is a fault of ours that another may cure.
        """
        store = self._store
        folder = store.folder(analysis)
        with contextlib.closing(lease):
            manifest = folder.sound_manifest()
            if manifest is None and analysis.kind != "session":  # A session cannot be run again.
                store.clear_run(analysis)
                next_lease = partial(self._begin_again, analysis, cancelled)
                manifest = run_somewhere(self._context(), _job(store, analysis), folder, lease, cancelled, next_lease)
        if manifest and manifest.to_run:
            self._analyse_members(analysis, manifest, cancelled)
        self._unjudged.add(analysis.id)
        try:
            if manifest and manifest.run:
                self._host.give_way()
            with self._judges:
                return judge_and_publish(self._pipeline, analysis)
        finally:
            self._unjudged.discard(analysis.id)

    def _context(self) -> RunContext:
        """Return the context for a run, with the desktop profiles of all hosts."""
        own = self._pipeline.context
        return dataclasses.replace(own, desktops=own.desktops | self._leases.desktops())

    def _wait_for(self, analysis: AnalysisRecord, need: Need, cancelled: Cancelled) -> Lease:
        with self._queue.waiting(analysis):
            return self._leases.wait_for(need, cancelled)

    def _begin_again(self, analysis: AnalysisRecord, cancelled: Cancelled, need: Need) -> Lease:
        self._store.clear_run(analysis)
        self._queue.allow_another_run(analysis)
        return self._wait_for(analysis, need, cancelled)

    def _analyse_members(self, analysis: AnalysisRecord, manifest: Manifest, cancelled: Cancelled) -> None:
        """Analyse the members in parallel while the queue is empty, and otherwise one at a time."""
        self._store.drop_unreported_members(analysis)
        reported = self._store.analyses.members_of(analysis).keys()
        members = [one for one in manifest.members if one.path in manifest.to_run and one.path not in reported]
        with task_group(_MOST_MEMBERS_AT_ONCE) as tasks:

            def is_over() -> bool:
                return tasks.has_failed() or cancelled()

            for member in members:
                tasks.wait_for_room(alone=self._queue.has_work)
                tasks.add(self._begin_member(analysis, member, is_over))

    def _begin_member(self, analysis: AnalysisRecord, member: Member, cancelled: Cancelled) -> Callable[[], None]:
        """Get a lease and a record for a member, and return a function that does the rest of its analysis."""
        # How a member is opened may depend on what it came in, which its own analysis does not see.
        launcher = member.launcher if member.launcher and member.launcher in OPENERS else AUTO
        limits = self._pipeline.settings.limits
        with contextlib.ExitStack() as opened:
            lease = opened.enter_context(contextlib.closing(self._wait_for(analysis, Need(), cancelled)))
            child = opened.enter_context(self._store.new_child(analysis, member, limits, launcher))
            if child is None:
                raise CancelledError
            held = opened.pop_all()

        def finish() -> None:
            with held:
                self.analyse(child, lease, cancelled)

        return finish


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
    """Add notes for the passwords and the staged content that the analyst gave and that were of no use."""
    if options.passwords and any(gap.kind == LOCKED.name for gap in report.gaps):
        report = replace(report, gaps=(*report.gaps, WRONG_PASSWORD.gap()))
    return with_unused_stages(report, options.stages)


def _publish(pipeline: Pipeline, analysis: AnalysisRecord, whole: Report) -> Report:
    """Store a report, and return it as it is shown, with its lists capped."""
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
