"""From findings, proofs and gaps to a score and a verdict. docs/rules.md explains the arithmetic."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict

from blastcell.model.results.gaps import KINDS, SCORE_CAPPED, UNPROVEN, with_advice
from blastcell.model.results.proofs import FAILURES, Proofs
from blastcell.model.results.report import SEVERITIES, Finding, Gap, ScorePart, Verdict

POINTS = {"info": 0, "low": 1, "medium": 3, "high": 5, "critical": 8}
SUSPICIOUS = 3
MALICIOUS = 7
MAX_SCORE = 10
_MAX_LOW_POINTS = SUSPICIOUS - 1


def worst_first(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Sort findings by severity, and then by the rule's name."""
    return tuple(sorted(findings, key=lambda finding: (-SEVERITIES.index(finding.severity), finding.rule)))


def score(findings: Sequence[Finding]) -> tuple[int, tuple[ScorePart, ...]]:
    """Add up the score. Each tactic counts once, for its worst finding, and low findings never reach `suspicious`."""
    parts = []
    tactics = set()
    low_points = 0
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


def within_cap(points: int, gaps: Sequence[Gap]) -> int:
    """Keep a score below `malicious` if a gap says that its run was an artificial one."""
    return min(points, MALICIOUS - 1) if any(gap.kind == SCORE_CAPPED.name for gap in gaps) else points


def alarm(points: int) -> Verdict | None:
    """Return the verdict that a score gives by itself, or None if the score is too low to give one."""
    if points >= MALICIOUS:
        return "malicious"
    return "suspicious" if points >= SUSPICIOUS else None


class Decision(Struct, frozen=True):
    """A verdict with its gaps. `proofs` says whether each of the six proofs holds."""

    verdict: Verdict
    proofs: dict[str, bool]
    gaps: tuple[Gap, ...]


def decide(points: int, proofs: Proofs, gaps: Sequence[Gap]) -> Decision:
    """Decide the verdict. Nothing else says `clean`, and a missing proof prevents it even if no gap says why."""
    listed = list(dict.fromkeys(map(with_advice, gaps)))
    blocking = [gap for gap in listed if gap.blocking]
    refuted = {KINDS[gap.kind].proof for gap in blocking if gap.kind in KINDS}
    holding = {name: proof is not None and name not in refuted for name, proof in asdict(proofs).items()}
    lacking = [name for name, holds in holding.items() if not holds]
    if lacking and not blocking:
        listed.append(UNPROVEN.gap(" ".join(FAILURES[name] for name in lacking)))
    verdict = alarm(points) or ("inconclusive" if lacking or blocking else "clean")
    return Decision(verdict, holding, tuple(listed))
