"""Applying the analysts' suppressions to findings."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from blastcell.model.display import one_line, timestamp
from blastcell.model.policy.suppressions import Suppression
from blastcell.model.results.gaps import SUPPRESSED
from blastcell.model.results.report import Finding, Gap
from blastcell.scoring.verdict import worst_first


def _note(suppression: Suppression) -> Gap:
    until = timestamp(suppression.expires_at)[:10]
    return SUPPRESSED.gap(
        f"{suppression.rule}, by {suppression.by}, until {until}: {one_line(suppression.reason, 200)}"
    )


def suppressed(
    findings: Sequence[Finding], suppressions: Sequence[Suppression], files: Collection[str | None]
) -> tuple[tuple[Finding, ...], list[Gap]]:
    """Lower each suppressed finding to `info`, and return a note for it that says why."""
    kept = []
    notes = []
    for finding in findings:
        suppression = next((one for one in suppressions if one.covers(finding, files)), None)
        if suppression:
            notes.append(_note(suppression))
        kept.append(replace(finding, severity="info", excused_by=suppression.id) if suppression else finding)
    return worst_first(kept), notes
