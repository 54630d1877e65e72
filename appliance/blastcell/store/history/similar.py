"""Finding samples that are nearly the same, by their TLSH, and taking those that are deleted out of reports."""

import contextlib
from pathlib import Path
from typing import Any

import msgspec
import tlsh

from blastcell.evidence.durable import write_whole
from blastcell.evidence.folders import Folders
from blastcell.evidence.locks import locked
from blastcell.model.results.report import Similar, Static
from blastcell.store._database import Database
from blastcell.store.history.analyses import AnalysisRecord
from blastcell.store.history.index import tlsh_terms

MAX_DISTANCE = 50
_SHOWN = 10
_PER_TERM = 30


def similar_to(db: Database, analysis: AnalysisRecord, static: Static | None) -> tuple[Similar, ...]:
    """List similar samples, nearest first. Only hashes that share a sixteenth are compared, so a few are missed."""
    if not (static and static.tlsh):
        return ()
    newest = """SELECT * FROM (SELECT id, name, verdict, sha256, tlsh FROM terms CROSS JOIN analyses ON id = analysis
                WHERE term = ? AND kind != 'session' ORDER BY analysis DESC LIMIT 1000) WHERE sha256 != ? LIMIT ?"""
    rows = (row for one in tlsh_terms(static.tlsh) for row in db.rows(newest, [one, analysis.sha256, _PER_TERM]))
    others = {row["sha256"]: row for row in sorted(rows, key=lambda row: row["id"]) if row["tlsh"]}.values()
    found = (Similar(row["id"], row["name"], row["verdict"], tlsh.diff(static.tlsh, row["tlsh"])) for row in others)
    return tuple(sorted((one for one in found if one.distance <= MAX_DISTANCE), key=lambda one: one.distance))[:_SHOWN]


def _strike(path: Path, gone: int) -> None:
    """Remove a deleted analysis from a stored report's list of similar ones, and change nothing else."""
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
        report = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        listed = report.get("similar", [])
        if (kept := [one for one in listed if one["id"] != gone]) != listed:
            write_whole(path, msgspec.json.encode(report | {"similar": kept}))


def forget_deleted(db: Database, folders: Folders) -> bool:
    """Take deleted analyses out of the stored reports that name them. False if one of those is busy just now."""
    stale = """SELECT analysis, other, folder, revision FROM likenesses JOIN analyses ON id = analysis
               WHERE other NOT IN (SELECT id FROM analyses)"""
    for row in db.rows(stale):
        folder = folders.get(row["folder"])
        with contextlib.suppress(BlockingIOError):
            with contextlib.suppress(FileNotFoundError), locked(folder.path, wait=False):
                for revision in range(1, row["revision"] + 1):
                    _strike(folder.report_path(revision), row["other"])
                    _strike(folder.whole_report_path(revision), row["other"])
            db.rows("DELETE FROM likenesses WHERE analysis = :analysis AND other = :other", row)
    return not db.rows(stale)
