"""Converting stored values to the API's responses."""

import msgspec
from flask import Response

from blastcell.model import api
from blastcell.model.display import timestamp
from blastcell.model.results.report import Report
from blastcell.report.comparing.source_diffs import source_diffs
from blastcell.store.history.analyses import AnalysisRecord

from ._backend import backend


def answer(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def describe(analysis: AnalysisRecord, position: int | None = None) -> api.Analysis:
    return api.Analysis(
        id=analysis.id,
        status=analysis.status,
        verdict=analysis.verdict,
        score=analysis.score,
        name=analysis.name,
        size=analysis.size,
        sha256=analysis.sha256,
        submitted_by=analysis.submitted_by,
        submitted_at=timestamp(analysis.submitted_at),
        finished_at=timestamp(analysis.finished_at) if analysis.finished_at else None,
        error=analysis.error if analysis.ended else None,
        position=position,
        pinned=analysis.pinned,
        parent=analysis.parent,
        review=analysis.review,
        tags=analysis.tags,
        assignee=analysis.assignee,
    )


def compared_sources(old: Report, new: Report) -> dict[str, tuple[str, ...]]:
    """Return the diff of each source file that differs between two analyses."""
    store = backend().store
    return source_diffs(old, store.sources_of(old), new, store.sources_of(new))
