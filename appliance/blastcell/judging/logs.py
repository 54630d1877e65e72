"""Judging a whole machine's log, in which the doings of unrelated programs must not add up."""

import re
from collections import defaultdict
from collections.abc import Sequence

from blastcell.model.evidence import Matches
from blastcell.model.results import gaps
from blastcell.model.results.report import Finding, Gap, Process
from blastcell.scoring.verdict import MALICIOUS, score

# These start the programs of everyone, so their children have nothing to do with one another.
_STARTS_ANYTHING = re.compile(
    r"(^|\\)(explorer|services|svchost|smss|wininit|winlogon|userinit|sihost|taskeng|taskhostw?)\.exe\Z"
    r"|/(systemd|init|sshd|sshd-session|crond?|atd|login|gnome-shell)\Z",
    re.IGNORECASE,
)


def _first_of_each_tree(processes: Sequence[Process]) -> dict[int, int]:
    """Map each process to the first of its tree. A parent is listed before its children."""
    first: dict[int, int] = {}
    starters = {process.id for process in processes if _STARTS_ANYTHING.search(process.path)}
    for process in processes:
        has_a_tree = process.parent in first and process.parent not in starters
        first[process.id] = first[process.parent or 0] if has_a_tree else process.id
    return first


def gaps_of_unrelated_findings(matches: Matches, processes: Sequence[Process]) -> list[Gap]:
    """Return the note that caps a log's score, if it takes the findings of several process trees to convict it."""
    first = _first_of_each_tree(processes)
    by_tree = defaultdict[int | None, list[Finding]](list)
    for finding in matches.findings:
        for tree in {first.get(process) for process in matches.processes.get(finding.rule, ())}:
            by_tree[tree].append(finding)
    groups = (*by_tree.values(), *([finding] for finding in matches.findings))
    is_one_enough = any(score(group)[0] >= MALICIOUS for group in groups)
    return [] if is_one_enough or score(matches.findings)[0] < MALICIOUS else [gaps.UNRELATED_FINDINGS.gap()]
