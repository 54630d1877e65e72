"""What the pipeline counts, since it started. The web role adds the state of things, and serves both."""

from contextlib import AbstractContextManager

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest

from blastcell.model.results.report import VERDICTS, Report

_REGISTRY = CollectorRegistry()
_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
STAGE_SECONDS = Histogram(
    "blastcell_stage_seconds", "Time in each stage", ["stage"], buckets=_BUCKETS, registry=_REGISTRY
)
FAULTS = Counter("blastcell_failed_attempts", "Attempts that a fault of the appliance ended", registry=_REGISTRY)
STARVED = Counter("blastcell_starved_runs", "Runs that lacked CPU and were begun again", registry=_REGISTRY)
WORKER_JOBS = Counter(
    "blastcell_worker_jobs", "Jobs given to workers, by how that ended", ["worker", "outcome"], registry=_REGISTRY
)
_VERDICTS = Counter("blastcell_verdicts", "First reports, by verdict", ["verdict"], registry=_REGISTRY)
_GAPS = Counter("blastcell_gaps", "First reports with a kind of gap", ["kind", "blocking"], registry=_REGISTRY)


def count_report(report: Report) -> None:
    if report.revision > 1:
        return
    _VERDICTS.labels(report.verdict).inc()
    for kind, blocking in {(gap.kind, gap.blocking) for gap in report.gaps}:
        _GAPS.labels(kind[:40], str(blocking).lower()).inc()
    if report.run and report.sample.kind != "session":
        for stage, seconds in (
            ("wait", report.run.seconds.start),
            ("run", report.run.seconds.run),
            ("total", report.run.seconds.total),
        ):
            STAGE_SECONDS.labels(stage).observe(seconds)


def metrics_text() -> str:
    for verdict in VERDICTS:  # so that each is there from the start
        _VERDICTS.labels(verdict)
    return generate_latest(_REGISTRY).decode()


def timed(stage: str) -> AbstractContextManager[object]:
    """Count the time in a block towards a stage."""
    timer: AbstractContextManager[object] = STAGE_SECONDS.labels(stage).time()
    return timer
