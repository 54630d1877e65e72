"""Exceptions to rules, which analysts make for false alarms. In code they are excuses, since Python has the word."""

import hashlib
from collections.abc import Collection

from msgspec import Struct

from blastcell.model.results.report import Finding, Verdict

MAX_DAYS = 365


def evidence_digests(finding: Finding) -> set[str]:
    """An exception holds no text of a sample's, which may be deleted."""
    return {hashlib.sha256(item.text.encode()).hexdigest()[:32] for item in finding.evidence}


def shows_all_its_evidence(finding: Finding) -> bool:
    """A finding lists only its first few reasons."""
    return 0 < finding.matches <= len(finding.evidence)


class Excuse(Struct, frozen=True):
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
        """`files` are the digests of the sample, and of what it came in."""
        if finding.rule != self.rule or finding.severity == "info":
            return False
        if self.sha256:
            return self.sha256 in files
        return shows_all_its_evidence(finding) and evidence_digests(finding) <= {*self.evidence}


class Change(Struct, frozen=True):
    """An analysis that has a finding which an exception covers, and its verdict with and without that."""

    analysis: int
    name: str
    verdict: Verdict
    score: int
    new_verdict: Verdict
    new_score: int
