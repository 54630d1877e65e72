"""The ATT&CK matrix of a report."""

from collections.abc import Sequence

from blastcell.config.attack import TACTICS, techniques
from blastcell.model.results.report import Finding


def matrix(findings: Sequence[Finding]) -> dict[str, dict[str, list[Finding]]]:
    """Group findings by tactic and technique.

    A technique with several tactics goes under the one that its rule names.
    """
    columns: dict[str, dict[str, list[Finding]]] = {tactic: {} for tactic in TACTICS}
    for finding in findings:
        for key in finding.attack:
            known = techniques()[key].tactics if key in techniques() else ()
            tactic = finding.tactic if finding.tactic in known or not known else known[0]
            columns.setdefault(tactic, {}).setdefault(key, []).append(finding)
    return columns
