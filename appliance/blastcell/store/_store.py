"""Everything that is stored, behind one handle."""

import contextlib
import shutil
import time

from blastcell.config._settings import Home
from blastcell.model._errors import ConflictError, NotFoundError
from blastcell.store._accounts import Accounts
from blastcell.store._analyses import Analyses, Analysis
from blastcell.store._audit import Actor, Audit
from blastcell.store._credentials import Tokens
from blastcell.store._database import Database
from blastcell.store._evidence import Folder
from blastcell.store._folders import Folders
from blastcell.store._index import Index
from blastcell.store._locks import locked


class Store:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.db = Database(home.store / "blastcell.db")
        self.folders = Folders(home.store)
        self.index = Index(self.db)
        self.analyses = Analyses(self.db, self.folders, self.index)
        self.audit = Audit(self.db)
        self.accounts = Accounts(self.db, self.audit)
        self.tokens = Tokens(self.db, self.accounts, self.audit)
        if self.db.read_fact("not_indexed") is not None:
            self._index_everything()

    def _index_everything(self) -> None:
        """After a migration that brought a new index."""
        for analysis in self.db.typed(Analysis, "SELECT * FROM analyses"):
            report = None
            with contextlib.suppress(NotFoundError, OSError):
                report = self.analyses.report(analysis)
            self.index.add(analysis.id, analysis.sample(""), analysis.submitted_by, report)
        self.db.set_fact("not_indexed", None)

    def free_mib(self) -> int:
        return shutil.disk_usage(self.home.store).free >> 20

    def folder(self, analysis: Analysis) -> Folder:
        return self.folders.get(analysis.folder)

    def clear_run(self, analysis: Analysis) -> None:
        self.folders.clear_run(self.folder(analysis), analysis.inputs)

    def pack(self, analysis: Analysis) -> None:
        """Compress the evidence of an analysis that has ended, and note its size. The caller holds its lock."""
        self.db.rows("UPDATE analyses SET stored_bytes = ? WHERE id = ?", [self.folder(analysis).pack(), analysis.id])

    def pin(self, actor: Actor, analysis: Analysis, *, pinned: bool) -> None:
        with self.db.transaction():
            self.db.rows("UPDATE analyses SET pinned = ? WHERE id = ?", [pinned, analysis.id])
            self.audit.add(actor, "pinned" if pinned else "unpinned", f"analysis {analysis.id}")

    def cancel(self, actor: Actor, analysis: Analysis) -> None:
        """A run that is under way notices within a second."""
        with self.db.transaction():
            if not self.analyses.end(analysis.id, "cancelled", f"Cancelled by {actor.name}."):
                raise ConflictError(f"Analysis {analysis.id} has already ended.")
            self.audit.add(actor, "cancelled", f"analysis {analysis.id}")

    def delete(self, actor: Actor, analysis: Analysis) -> None:
        with self.db.transaction():
            if self.db.value("SELECT pinned FROM analyses WHERE id = ?", [analysis.id]):
                raise ConflictError(f"Analysis {analysis.id} is pinned. Unpin it first.")
            self.index.remove(analysis.id)
            if self.db.rows("DELETE FROM analyses WHERE id = ? RETURNING id", [analysis.id]):
                self.audit.add(actor, "deleted", f"analysis {analysis.id}, {analysis.sha256}")
                self.db.set_fact("deleted_at", str(time.time()))
        self.remove_if_deleted(analysis)

    def remove_if_deleted(self, analysis: Analysis) -> None:
        """Whoever is at work in the folder of a deleted analysis calls this too, after letting go of it."""
        if not self.db.value("SELECT 1 FROM analyses WHERE id = ?", [analysis.id]):
            with (
                contextlib.suppress(BlockingIOError, FileNotFoundError),
                locked(self.folder(analysis).path, wait=False),
            ):
                self.folders.remove(self.folder(analysis))

    def purge_deleted(self) -> None:
        """Drop what deleted analyses left in the search index and in free pages. Works in short transactions."""
        if deleted_at := self.db.read_fact("deleted_at"):
            while self.index.merge():
                time.sleep(0.1)
            self.db.rows("DELETE FROM facts WHERE name = 'deleted_at' AND value = ?", [deleted_at])
        self.db.shrink()

    def sweep(self) -> None:
        """Tidy up after commands that were killed. Work that is still going holds its folder's lock."""
        self.folders.sweep(self.analyses.folder_names)
        for analysis in self.analyses.with_status("running"):
            if analysis.source != "cli":
                continue
            with contextlib.suppress(BlockingIOError), locked(self.folder(analysis).path, wait=False):
                if self.analyses.end(analysis.id, "failed", "The command that ran this analysis was killed."):
                    self.clear_run(analysis)
