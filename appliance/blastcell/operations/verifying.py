"""Checking stored evidence against its digests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blastcell.evidence.digests import check_evidence
from blastcell.model.errors import ApplianceError, NotFoundError
from blastcell.model.results import gaps
from blastcell.store.history.analyses import AnalysisRecord
from blastcell.store.store import Store


class Verified(NamedTuple):
    analysis: int
    faults: list[str]
    has_digests: bool


def _verify(store: Store, analysis: AnalysisRecord) -> Verified:
    try:
        checked = check_evidence(store.folder(analysis))
    except ApplianceError as error:
        return Verified(analysis.id, [str(error)], has_digests=False)
    sealed_gaps = checked.manifest.gaps if checked.manifest else ()
    damage = [gap for gap in sealed_gaps if gap.kind == gaps.EVIDENCE_DAMAGED.name]
    faults = [gap.message for gap in (*checked.gaps, *damage)]
    try:
        store.analyses.report(analysis)
    except (OSError, ValueError):
        faults.append("Its report cannot be read. Rescoring makes a new one.")
    return Verified(analysis.id, faults, has_digests=gaps.NO_DIGESTS.gap() not in sealed_gaps)


def verify_store(store: Store, numbers: Sequence[int] = ()) -> Iterator[Verified]:
    """Verify the named analyses and their members, or else all analyses that have a report."""
    named = [store.analyses.get(number) for number in numbers]
    for analysis in named:
        store.analyses.revision(analysis)  # Raises, with the reason, if it has no evidence to check.
    with_members = [one for analysis in named for one in (analysis, *store.analyses.children(analysis)) if one.revision]
    for analysis in with_members or store.analyses.with_status("done"):
        result = _verify(store, analysis)
        try:
            store.analyses.get(analysis.id)
        except NotFoundError:  # It was deleted meanwhile.
            continue
        yield result
