"""The queue. Each change of state is one statement that names the state it leaves, so an analysis ends exactly once."""

import contextlib
import time
from collections.abc import Iterator

from blastcell.config.settings import Limits, Settings
from blastcell.model.errors import ApplianceError
from blastcell.store._database import Database
from blastcell.store.history.analyses import AnalysisRecord

_STAGES = 8
_SPARE_SECONDS = 120


def seconds_allowed(limits: Limits) -> int:
    """Return the time that one analysis may take in addition to its timeout."""
    own = 2 * limits.restore_seconds + _STAGES * limits.stage_seconds + round(limits.scaled(_SPARE_SECONDS))
    return own + limits.fetch_seconds


class Queue:
    """The analyses that wait or run. Its state is all in the database, so any process may have one."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings.queue
        self._limits = settings.limits

    def enter(self, number: int, priority: int) -> None:
        deadline = time.time() + self._settings.wait_seconds
        self._db.rows("UPDATE analyses SET priority = ?, deadline = ? WHERE id = ?", [priority, deadline, number])

    def has_work(self) -> bool:
        """Tell whether any analysis is waiting."""
        return bool(self._db.value("SELECT 1 FROM analyses WHERE status = 'queued' LIMIT 1"))

    def count(self, status: str, source: str | None = None) -> int:
        """Count the analyses that have this status, from one source or from all."""
        sql = "SELECT count(*) FROM analyses WHERE status = ? AND source = coalesce(?, source)"
        return int(self._db.value(sql, [status, source]))

    def position(self, analysis: AnalysisRecord) -> int | None:
        """Return an analysis's position in the queue, counted from 1, or None if it is not waiting."""
        if analysis.status != "queued":
            return None
        sql = "SELECT count(*) FROM analyses WHERE status = 'queued' AND (-priority, id) <= (?, ?)"
        return max(1, int(self._db.value(sql, [-analysis.priority, analysis.id])))

    def first(self, count: int) -> list[AnalysisRecord]:
        """List the analyses that will be claimed next, in order."""
        sql = "SELECT * FROM analyses WHERE status = 'queued' ORDER BY priority DESC, id LIMIT ?"
        return self._db.typed(AnalysisRecord, sql, [count])

    def claim(self) -> AnalysisRecord | None:
        """Take the next analysis and mark it running, in one statement, so that nobody else gets it."""
        claimed = self._db.typed(
            AnalysisRecord,
            """UPDATE analyses SET status = 'running', attempts = attempts + 1,
                   deadline = ? + json_extract(options, '$.timeout')
               WHERE id = (SELECT id FROM analyses INDEXED BY analyses_in_queue WHERE status = 'queued'
                           ORDER BY priority DESC, id LIMIT 1)
               RETURNING *""",
            [time.time() + seconds_allowed(self._limits)],
        )
        return claimed[0] if claimed else None

    def still_runs(self, analysis: AnalysisRecord) -> bool:
        """Tell whether an analysis is still running, and has not been cancelled, deleted or given up."""
        return bool(self._db.value("SELECT 1 FROM analyses WHERE id = ? AND status = 'running'", [analysis.id]))

    def _move_deadline(self, analysis: AnalysisRecord, seconds: float) -> None:
        move = "UPDATE analyses SET deadline = deadline + ? WHERE id = ? AND status = 'running'"
        self._db.rows(move, [seconds, analysis.parent or analysis.id])

    def allow_another_run(self, analysis: AnalysisRecord) -> None:
        """Extend an analysis's deadline by enough for another run within the same attempt."""
        self._move_deadline(analysis, analysis.options.timeout + seconds_allowed(self._limits))

    @contextlib.contextmanager
    def waiting(self, analysis: AnalysisRecord) -> Iterator[None]:
        """Stop an analysis's clock while it waits for a lease, for up to queue.wait_seconds."""
        began = time.monotonic()
        self._move_deadline(analysis, self._settings.wait_seconds)
        try:
            yield
        finally:
            with contextlib.suppress(ApplianceError):  # It then has longer, and its caller keeps the lease.
                self._move_deadline(analysis, time.monotonic() - began - self._settings.wait_seconds)

    def put_back(self, analysis: AnalysisRecord) -> None:
        """Requeue an analysis because the service is stopping. The attempt does not count."""
        self._db.rows(
            "UPDATE analyses SET status = 'queued', attempts = attempts - 1 WHERE id = ? AND status = 'running'",
            [analysis.id],
        )

    def retry(self, analysis: AnalysisRecord, reason: str) -> None:
        """Requeue an analysis after a fault of the appliance, or fail it if it has had all its attempts."""
        now = time.time()
        if analysis.attempts < self._settings.attempts:
            change = "status = 'queued', error = :reason, deadline = :deadline"
        else:
            change = "status = 'failed', error = :reason, deadline = NULL, finished_at = :now"
            reason = f"{reason} It was tried {analysis.attempts} {'times' if analysis.attempts > 1 else 'time'}."
        self._db.rows(
            f"UPDATE analyses SET {change} WHERE id = :id AND status = 'running'",
            {"id": analysis.id, "reason": reason, "now": now, "deadline": now + self._settings.wait_seconds},
        )

    def recover(self) -> None:
        """Requeue interrupted analyses at start-up, and reset the deadlines so that downtime does not count."""
        killed = "SELECT * FROM analyses WHERE status = 'running' AND source != 'cli' AND parent IS NULL"
        for analysis in self._db.typed(AnalysisRecord, killed):
            self.retry(analysis, "The service was killed while this analysis ran.")
        self._db.rows(  # A session's recording exists only once, so judging it is never given up for good.
            """UPDATE analyses SET status = 'queued', attempts = 0, finished_at = NULL
               WHERE status IN ('failed', 'cancelled') AND kind = 'session' AND revision = 0"""
        )
        deadline = time.time() + self._settings.wait_seconds
        self._db.rows("UPDATE analyses SET deadline = ? WHERE status = 'queued'", [deadline])

    def expire(self) -> list[int]:
        """End the analyses that are past their deadline, and return their ids. A session's recording has none."""
        waited = f"It waited in the queue for more than {self._settings.wait_seconds:,} s (queue.wait_seconds)."
        overdue = "SELECT 1 FROM analyses WHERE status IN ('queued', 'running') AND kind != 'session' AND deadline < ?"
        if not self._db.value(overdue, [time.time()]):  # Looking takes no write lock.
            return []
        expired = self._db.rows(
            """UPDATE analyses SET status = 'failed', finished_at = :now, deadline = NULL,
                   error = iif(status = 'queued', :waited, 'It was still running at its deadline.')
               WHERE status IN ('queued', 'running') AND kind != 'session' AND deadline < :now RETURNING id""",
            {"now": time.time(), "waited": waited},
        )
        return [row["id"] for row in expired]
