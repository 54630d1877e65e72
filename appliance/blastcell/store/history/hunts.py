"""Hunts: rules that are tried on all stored evidence, newest first. Each step is stored, so a restart loses none."""

import time

import msgspec
from msgspec import Struct

from blastcell.model.display import timestamp
from blastcell.model.errors import NotFoundError, TryLaterError
from blastcell.model.rules import Trial
from blastcell.model.team import Hunt, HuntResults, HuntStatus
from blastcell.store._database import Database
from blastcell.store.access.accounts import Account
from blastcell.store.access.audit import Actor, Audit
from blastcell.store.history.analyses import MAX_ID, AnalysisRecord
from blastcell.store.history.search import count_matches, search

MAX_RUNNING = 10
KEPT = 100
_RETRY_SECONDS = 60


class HuntRecord(Struct, frozen=True):
    """A hunt's record. The analyses with an id less than `below` are still to be scanned."""

    id: int
    text: str
    query: str
    made_by: str
    owner: int
    sees_all: bool
    made_at: float
    status: HuntStatus
    total: int
    scanned: int
    below: int
    error: str | None


def reported(query: str) -> str:
    """Narrow a search to the analyses that have evidence to scan."""
    return f"status:done {query}"


class Hunts:
    """The hunts. The web role starts and stops them, and the pipeline runs them."""

    def __init__(self, db: Database, audit: Audit) -> None:
        self._db = db
        self._audit = audit

    def start(self, actor: Actor, account: Account, text: str, query: str) -> HuntRecord:
        """Start a hunt through the stored analyses that the account may see, and drop the oldest finished hunts."""
        sees_all = account.may("admin")
        total = count_matches(self._db, reported(query), None if sees_all else account.id)
        with self._db.transaction():
            if len(self.running()) >= MAX_RUNNING:
                raise TryLaterError("busy", f"{MAX_RUNNING} hunts are running. Stop one, or wait.", _RETRY_SECONDS)
            below = self._db.value("SELECT coalesce(max(id), 0) + 1 FROM analyses")
            who = {"made_by": actor.name, "owner": account.id, "sees_all": sees_all, "made_at": time.time()}
            number = self._db.insert("hunts", text=text, query=query, status="running", total=total, below=below, **who)
            self._db.rows("DELETE FROM hunts WHERE status != 'running' AND id <= ?", [number - KEPT])
            self._audit.add(actor, "started hunt", f"hunt {number}")
        return self.get(number)

    def get(self, number: int) -> HuntRecord:
        """Return a hunt. Raise NotFoundError if there is none with this number."""
        if 0 < number <= MAX_ID:
            for hunt in self._db.typed(HuntRecord, "SELECT * FROM hunts WHERE id = ?", [number]):
                return hunt
        raise NotFoundError(f"There is no hunt {number}.")

    def all(self, owner: int | None) -> list[HuntRecord]:
        """List the hunts of one account, or of all accounts, newest first."""
        sql = "SELECT * FROM hunts WHERE owner = coalesce(?, owner) ORDER BY id DESC"
        return self._db.typed(HuntRecord, sql, [owner])

    def running(self) -> list[HuntRecord]:
        """List the running hunts, oldest first."""
        return self._db.typed(HuntRecord, "SELECT * FROM hunts WHERE status = 'running' ORDER BY id")

    def next_analysis(self, hunt: HuntRecord) -> AnalysisRecord | None:
        """Return the next analysis that a hunt must scan, or None when it has scanned all."""
        found, _ = search(self._db, reported(hunt.query), 1, hunt.below, None if hunt.sees_all else hunt.owner)
        return found[0] if found else None

    def record(self, hunt: HuntRecord, trial: Trial) -> None:
        """Record the result of scanning one analysis, which may have been deleted meanwhile."""
        step = """UPDATE hunts SET below = ?, scanned = scanned + 1, total = max(total, scanned + 1)
                  WHERE id = ? AND status = 'running' RETURNING id"""
        keep = "INSERT INTO hunt_results SELECT ?, id, ?, ? FROM analyses WHERE id = ?"
        with self._db.transaction():
            if self._db.rows(step, [trial.analysis, hunt.id]) and (trial.findings or trial.problems):
                self._db.rows(
                    keep, [hunt.id, bool(trial.findings), msgspec.json.encode(trial).decode(), trial.analysis]
                )

    def end(self, hunt: HuntRecord, status: HuntStatus, error: str | None = None) -> None:
        """End a hunt, unless it has already ended."""
        self._db.rows(
            """UPDATE hunts SET status = :status, error = :error, total = iif(:status = 'done', scanned, total)
               WHERE id = :id AND status = 'running'""",
            {"status": status, "error": error, "id": hunt.id},
        )

    def describe(self, hunt: HuntRecord) -> Hunt:
        """Describe a hunt and its progress for the API."""
        count = "SELECT count(*) FROM hunt_results WHERE hunt = ? AND has_matched = ?"
        return Hunt(
            id=hunt.id,
            status=hunt.status,
            by=hunt.made_by,
            at=timestamp(hunt.made_at),
            text=hunt.text,
            query=hunt.query,
            total=hunt.total,
            scanned=hunt.scanned,
            matched=self._db.value(count, [hunt.id, 1]),
            unscanned=self._db.value(count, [hunt.id, 0]),
            error=hunt.error,
        )

    def results(self, hunt: HuntRecord, limit: int, after: int | None = None) -> HuntResults:
        """Return a page of a hunt's results so far."""
        sql = "SELECT trial FROM hunt_results WHERE hunt = ? AND analysis < ? ORDER BY analysis DESC LIMIT ?"
        rows = self._db.rows(sql, [hunt.id, after or MAX_ID, limit + 1])
        trials = tuple(msgspec.json.decode(row["trial"], type=Trial) for row in rows)
        return HuntResults(trials[:limit], trials[limit - 1].analysis if len(trials) > limit else None)
