"""Cases: named groups of analyses."""

import time
from collections.abc import Sequence

from msgspec import Struct

from blastcell.model.display import some_of
from blastcell.model.errors import ConflictError, NotFoundError
from blastcell.store._database import Database
from blastcell.store.access.audit import Actor, Audit
from blastcell.store.history.analyses import MAX_ID, AnalysisRecord
from blastcell.store.triage import typed_text

MAX_CASE_NAME = 200
MAX_IN_CASE = 1000


class CaseRecord(Struct, frozen=True):
    """A case's record. `owner` is the id of the account that made it."""

    id: int
    name: str
    made_by: str
    made_at: float
    owner: int | None = None


def _name(typed: str) -> str:
    return typed_text(" ".join(typed.split()), "The name of a case", MAX_CASE_NAME)


class Cases:
    """The cases. An analysis may be in several, and deleting a case leaves its analyses."""

    def __init__(self, db: Database, audit: Audit) -> None:
        self._db = db
        self._audit = audit

    def create(self, actor: Actor, owner: int, name: str, analyses: Sequence[AnalysisRecord]) -> CaseRecord:
        """Create a case that holds these analyses, which may be none."""
        with self._db.transaction():
            number = self._db.insert("cases", name=_name(name), made_by=actor.name, owner=owner, made_at=time.time())
            case = self.get(number)
            self._audit.add(actor, "opened case", f"case {number}, {case.name}")
            self.add(actor, case, analyses)
        return case

    def get(self, number: int) -> CaseRecord:
        """Return a case. Raise NotFoundError if there is none with this number."""
        if 0 < number <= MAX_ID:
            for case in self._db.typed(CaseRecord, "SELECT * FROM cases WHERE id = ?", [number]):
                return case
        raise NotFoundError(f"There is no case {number}.")

    def named(self, typed: str) -> CaseRecord | None:
        """Find the newest case of this name, whatever its capitals."""
        wanted = _name(typed).casefold()
        cases = self._db.typed(CaseRecord, "SELECT * FROM cases ORDER BY id DESC")
        return next((case for case in cases if case.name.casefold() == wanted), None)

    def page(self, limit: int, after: int | None = None) -> tuple[list[CaseRecord], int | None]:
        """Return a page of cases, newest first, and the `after` of the next page."""
        sql = "SELECT * FROM cases WHERE id < ? ORDER BY id DESC LIMIT ?"
        found = self._db.typed(CaseRecord, sql, [after or MAX_ID, limit + 1])
        return found[:limit], found[limit - 1].id if len(found) > limit else None

    def holding(self, analysis: AnalysisRecord) -> list[CaseRecord]:
        """List the cases that hold an analysis."""
        sql = "SELECT cases.* FROM case_analyses JOIN cases ON id = case_id WHERE analysis = ? ORDER BY id"
        return self._db.typed(CaseRecord, sql, [analysis.id])

    def add(self, actor: Actor, case: CaseRecord, analyses: Sequence[AnalysisRecord]) -> None:
        """Add analyses to a case, all or none. One that is already in it is skipped."""
        link = """INSERT OR IGNORE INTO case_analyses SELECT cases.id, analyses.id FROM cases, analyses
                  WHERE cases.id = ? AND analyses.id = ? RETURNING analysis"""
        with self._db.transaction():
            added = [f"analysis {one.id}" for one in analyses if self._db.rows(link, [case.id, one.id])]
            if self._db.value("SELECT count(*) FROM case_analyses WHERE case_id = ?", [case.id]) > MAX_IN_CASE:
                raise ConflictError(f"A case holds at most {MAX_IN_CASE:,} analyses.")
            if added:
                self._audit.add(actor, "added to case", f"case {case.id}: {some_of(added, 25)}")

    def take_out(self, actor: Actor, case: CaseRecord, analysis: AnalysisRecord) -> None:
        """Take an analysis out of a case, without deleting it."""
        unlink = "DELETE FROM case_analyses WHERE case_id = ? AND analysis = ? RETURNING analysis"
        with self._db.transaction():
            if self._db.rows(unlink, [case.id, analysis.id]):
                self._audit.add(actor, "took out of case", f"case {case.id}: analysis {analysis.id}")

    def rename(self, actor: Actor, case: CaseRecord, name: str) -> None:
        """Rename a case. Names need not be unique."""
        with self._db.transaction():
            self._db.rows("UPDATE cases SET name = ? WHERE id = ?", [_name(name), case.id])
            self._audit.add(actor, "renamed case", f"case {case.id}, {_name(name)}")

    def delete(self, actor: Actor, case: CaseRecord) -> None:
        """Delete a case, but not its analyses."""
        with self._db.transaction():
            self._db.rows("DELETE FROM cases WHERE id = ?", [case.id])
            self._audit.add(actor, "deleted case", f"case {case.id}, {case.name}")
