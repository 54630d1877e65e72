"""Suppressions, which analysts make for false alarms. The pages and the API call them exceptions."""

import hashlib
from collections.abc import Collection

from msgspec import Struct

from blastcell.model.results.report import Finding, Verdict

MAX_DAYS = 365


def evidence_digests(finding: Finding) -> set[str]:
    """Hash a finding's evidence. A suppression stores no text from a sample, because samples can be deleted."""
    return {hashlib.sha256(item.text.encode()).hexdigest()[:32] for item in finding.evidence}


def shows_all_its_evidence(finding: Finding) -> bool:
    """Tell whether a finding lists all of its matches. One with many lists only the first few."""
    return 0 < finding.matches <= len(finding.evidence)


class Suppression(Struct, frozen=True):
    """An exception to one rule: in the file with this `sha256`, or else wherever it has no other `evidence` than this.

    It was made from the report on `analysis`. Times are in seconds since 1970.
    """

    id: str
    rule: str
    reason: str
    by: str
    analysis: int
    made_at: float
    expires_at: float
    sha256: str | None = None
    evidence: tuple[str, ...] = ()

    def covers(self, finding: Finding, files: Collection[str | None]) -> bool:
        """Tell whether this suppresses a finding. `files` has the digests of the sample and of its containers."""
        if finding.rule != self.rule or finding.severity == "info":
            return False
        if self.sha256:
            return self.sha256 in files
        return shows_all_its_evidence(finding) and evidence_digests(finding) <= {*self.evidence}


class Change(Struct, frozen=True):
    """An analysis that a suppression would affect, with its verdict before and after."""

    analysis: int
    name: str
    verdict: Verdict
    score: int
    new_verdict: Verdict
    new_score: int
