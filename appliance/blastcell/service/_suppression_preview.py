"""Previewing what a suppression would do to stored reports. Nothing is stored."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from blastcell.judging.suppressing import suppressed
from blastcell.model.errors import NotFoundError
from blastcell.model.policy.suppressions import Change, Suppression
from blastcell.model.results.report import VERDICTS, Verdict
from blastcell.report.assemble import own_findings
from blastcell.scoring.verdict import alarm, score, within_cap
from blastcell.store.history.analyses import Analyses, AnalysisRecord


class _Outcome(NamedTuple):
    verdict: Verdict
    score: int
    is_covered: bool


def _outcome(analyses: Analyses, analysis: AnalysisRecord, suppression: Suppression, came_in: str) -> _Outcome:
    report = analyses.report(analysis)
    findings, notes = suppressed(own_findings(report), [suppression], (analysis.sha256, came_in))
    points = within_cap(score(findings)[0], report.gaps)
    verdict = alarm(points) or ("inconclusive" if any(gap.blocking for gap in report.gaps) else "clean")
    if analysis.is_a_variation and not alarm(points):  # Only its findings count for the analysis that it varies.
        verdict = "clean"
    members = (member for member in analyses.directly_below(analysis).values() if member.revision)
    outcomes = [
        _Outcome(verdict, points, bool(notes)),
        *(_outcome(analyses, one, suppression, came_in) for one in members),
    ]
    worst = min(outcomes, key=lambda one: (VERDICTS.index(one.verdict), -one.score))
    return worst._replace(is_covered=any(one.is_covered for one in outcomes))


def preview(analyses: Analyses, suppression: Suppression, numbers: Iterable[int]) -> Iterator[Change]:
    """Yield the change to each analysis that the suppression affects. An archive includes its members."""
    for number in numbers:
        with contextlib.suppress(NotFoundError, FileNotFoundError):  # It has just been deleted.
            analysis = analyses.get(number)
            new = _outcome(analyses, analysis, suppression, analysis.sha256)
            if new.is_covered and analysis.verdict:
                yield Change(number, analysis.name, analysis.verdict, analysis.score or 0, new.verdict, new.score)
