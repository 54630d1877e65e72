"""Applying the analysts' exceptions to findings."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from blastcell.model.display import one_line, timestamp
from blastcell.model.results.gaps import EXCUSED
from blastcell.model.results.report import Finding, Gap
from blastcell.model.suppressions import Excuse
from blastcell.scoring.verdict import worst_first


def _note(excuse: Excuse) -> Gap:
    until = timestamp(excuse.expires_at)[:10]
    return EXCUSED.gap(f"{excuse.rule}, by {excuse.by}, until {until}: {one_line(excuse.reason, 200)}")


def excused(
    findings: Sequence[Finding], excuses: Sequence[Excuse], files: Collection[str | None]
) -> tuple[tuple[Finding, ...], list[Gap]]:
    """A finding that is covered stays in the report as `info`, and a note says why."""
    kept = []
    notes = []
    for finding in findings:
        excuse = next((one for one in excuses if one.covers(finding, files)), None)
        if excuse:
            notes.append(_note(excuse))
        kept.append(replace(finding, severity="info", excused_by=excuse.id) if excuse else finding)
    return worst_first(kept), notes
