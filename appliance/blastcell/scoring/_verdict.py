"""From findings and gaps to a score and a verdict. docs/rules.md explains the arithmetic."""

from collections.abc import Sequence

from blastcell.model._report import SEVERITIES, Finding, Gap, ScorePart, Verdict

POINTS = {"info": 0, "low": 1, "medium": 3, "high": 5, "critical": 8}
SUSPICIOUS, MALICIOUS, MAX_SCORE = 3, 7, 10
_MAX_LOW_POINTS = SUSPICIOUS - 1


def worst_first(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: (-SEVERITIES.index(finding.severity), finding.rule)))


def score(findings: Sequence[Finding]) -> tuple[int, tuple[ScorePart, ...]]:
    """Each tactic counts once, for its worst finding. Low findings alone never reach `suspicious`."""
    parts, tactics, low_points = [], set(), 0
    for finding in worst_first(findings):
        points = POINTS[finding.severity]
        if not points or finding.tactic in tactics:
            continue
        if finding.severity == "low":
            if low_points == _MAX_LOW_POINTS:
                continue
            low_points += points
        tactics.add(finding.tactic)
        parts.append(ScorePart(points, f"{finding.title} ({finding.severity}, {finding.tactic})", finding.rule))
    if len(tactics) > 1 and parts[0].points >= SUSPICIOUS:
        parts.append(ScorePart(1, f"A chain across {len(tactics)} tactics"))
    return min(MAX_SCORE, sum(part.points for part in parts)), tuple(parts)


def verdict(points: int, gaps: Sequence[Gap]) -> Verdict:
    if points >= SUSPICIOUS:
        return "malicious" if points >= MALICIOUS else "suspicious"
    return "inconclusive" if any(gap.blocking for gap in gaps) else "clean"
