"""Everything that is stored, behind one handle."""

import contextlib

from blastcell.config._settings import Home
from blastcell.store._analyses import Analyses, Analysis
from blastcell.store._database import Database
from blastcell.store._evidence import Folder
from blastcell.store._folders import Folders
from blastcell.store._locks import locked


class Store:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.db = Database(home.store / "blastcell.db")
        self.folders = Folders(home.store)
        self.analyses = Analyses(self.db, self.folders)

    def folder(self, analysis: Analysis) -> Folder:
        return self.folders.get(analysis.folder)

    def clear_run(self, analysis: Analysis) -> None:
        self.folders.clear_run(self.folder(analysis), {analysis.sha256})

    def sweep(self) -> None:
        """Tidy up after commands that were killed. Work that is still going holds its folder's lock."""
        self.folders.sweep(self.analyses.folder_names)
        for analysis in self.analyses.with_status("running"):
            if analysis.source != "cli":
                continue
            with contextlib.suppress(BlockingIOError), locked(self.folder(analysis).path, wait=False):
                if self.analyses.end(analysis.id, "failed", "The command that ran this analysis was killed."):
                    self.clear_run(analysis)
