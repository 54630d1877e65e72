"""The record of each analysis, and of each revision of its report."""

import time
from typing import Literal

import msgspec
from msgspec import Struct

from blastcell.model._errors import BadInputError
from blastcell.model._job import Options
from blastcell.model._report import Report, Sample, Verdict
from blastcell.store._database import Database
from blastcell.store._evidence import Folder, write_whole
from blastcell.store._folders import Folders, Received

Status = Literal["queued", "running", "done", "failed", "cancelled"]
Source = Literal["cli", "web", "api"]
MAX_ID = 2**63 - 1
MAX_NAME = 1024


class NotFoundError(BadInputError):
    pass


class Analysis(Struct, frozen=True):
    id: int
    folder: str
    status: Status
    source: Source
    submitted_by: str
    name: str
    size: int
    md5: str
    sha1: str
    sha256: str
    options_json: str = msgspec.field(name="options")
    submitted_at: float = 0
    finished_at: float | None = None
    error: str | None = None
    type: str | None = None
    verdict: Verdict | None = None
    score: int | None = None
    revision: int = 0

    @property
    def options(self) -> Options:
        return msgspec.json.decode(self.options_json, type=Options)

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    def sample(self, type_name: str) -> Sample:
        return Sample("file", self.name, self.size, type_name, self.md5, self.sha1, self.sha256)


class Analyses:
    def __init__(self, db: Database, folders: Folders) -> None:
        self._db, self._folders = db, folders

    def add(self, folder: Folder, sample: Received, name: str, options: Options, source: Source, by: str) -> Analysis:
        """The command line runs its own analysis at once. Everything else waits in the queue."""
        return self.get(
            self._db.insert(
                "analyses",
                folder=folder.path.name,
                status="running" if source == "cli" else "queued",
                source=source,
                submitted_by=by,
                name=name[:MAX_NAME],
                options=msgspec.json.encode(options).decode(),
                submitted_at=time.time(),
                **msgspec.structs.asdict(sample),
            )
        )

    def get(self, number: int) -> Analysis:
        if 0 < number <= MAX_ID:
            for analysis in self._db.typed(Analysis, "SELECT * FROM analyses WHERE id = ?", [number]):
                return analysis
        raise NotFoundError(f"There is no analysis {number}.")

    def with_status(self, status: Status) -> list[Analysis]:
        return self._db.typed(Analysis, "SELECT * FROM analyses WHERE status = ? ORDER BY id", [status])

    def folder_names(self) -> set[str]:
        return {row["folder"] for row in self._db.rows("SELECT folder FROM analyses")}

    def report(self, analysis: Analysis, revision: int | None = None) -> Report:
        if not analysis.revision:
            reason = f": {analysis.error}" if analysis.error else "."
            raise NotFoundError(f"Analysis {analysis.id} has no report. It is {analysis.status}{reason}")
        if revision is not None and not 1 <= revision <= analysis.revision:
            raise NotFoundError(f"Analysis {analysis.id} has revisions 1 to {analysis.revision}.")
        return self._folders.get(analysis.folder).report(revision or analysis.revision)

    def add_report(self, analysis: Analysis, report: Report) -> bool:
        """Publish the next revision. False if the analysis was cancelled or deleted meanwhile."""
        write_whole(self._folders.get(analysis.folder).report_path(report.revision), msgspec.json.encode(report))
        facts = {"verdict": report.verdict, "score": report.score, "revision": report.revision}
        with self._db.transaction():
            if not self._db.rows(
                """UPDATE analyses SET status = 'done', error = NULL, type = :type, verdict = :verdict, score = :score,
                       revision = :revision, finished_at = coalesce(finished_at, :now)
                   WHERE id = :id AND revision = :revision - 1 AND status IN ('running', 'done') RETURNING id""",
                {**facts, "id": analysis.id, "type": report.sample.type, "now": time.time()},
            ):
                return False
            self._db.insert(
                "revisions", analysis=analysis.id, rules_digest=report.rules_digest, made_at=time.time(), **facts
            )
        return True

    def end(self, number: int, status: Literal["failed", "cancelled"], reason: str) -> bool:
        """End an analysis without a report. False if it had already ended."""
        return bool(
            self._db.rows(
                """UPDATE analyses SET status = ?, error = ?, finished_at = ?
                   WHERE id = ? AND status IN ('queued', 'running') RETURNING id""",
                [status, reason, time.time(), number],
            )
        )
