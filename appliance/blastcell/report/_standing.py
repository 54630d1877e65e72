"""What a threat platform should block now for one analysis, and what it should stop blocking."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from blastcell.model.results.report import FLAGGED, History, Indicator, Report
from blastcell.report._indicators import distinct
from blastcell.report.blocking import to_block
from blastcell.report.final_indicators import with_final_indicators


class Standing(NamedTuple):
    """A report with what to block. `withdrawn` is what an earlier export may have blocked and this one does not."""

    report: Report
    blocked: list[Indicator]
    withdrawn: list[Indicator]
    changed_at: datetime


def _offered_before(report: Report, history: History) -> Iterator[Indicator]:
    for version in (*history.earlier, report):
        if version.verdict in FLAGGED or history.was_flagged_in_review:
            as_flagged = replace(version, verdict="malicious", review=None)
            yield from to_block(with_final_indicators(as_flagged))
            yield from to_block(as_flagged)  # The version that stored it may have offered more.


def standing_of(report: Report, history: History, never_block: Sequence[str]) -> Standing:
    final = with_final_indicators(report, never_block)
    blocked = to_block(final)
    still_blocked = {(one.type, one.value) for one in blocked}
    withdrawn = [
        one for one in distinct(_offered_before(report, history)) if (one.type, one.value) not in still_blocked
    ]
    stamps = [report.finished_at, *([report.review.at] if report.review else [])]
    changed_at = max(datetime.fromtimestamp(history.changed_at, UTC), *map(datetime.fromisoformat, stamps))
    return Standing(final, blocked, withdrawn, changed_at)
