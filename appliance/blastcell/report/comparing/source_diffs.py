"""The difference in source between two versions of a script or a package, with its new dormant code first."""

import difflib
import re
from collections.abc import Mapping

from blastcell.model.display import one_line
from blastcell.model.results.dormant import Dormant
from blastcell.model.results.report import Report

_MAX_FILES = 50
_MAX_LINES = 300
_MAX_COMPARED_LINES = 20_000
_MAX_LINE = 400
# What leads to a package's own files, and differs from one version to the next.
_ROOT = re.compile(r"^.*/(site-packages|dist-packages|node_modules)/(unpacking-\w{6}/)?|^package/|^[^/]+-\d[^/]*/")


def _within_its_package(path: str, report: Report) -> str:
    return "" if path == report.sample.name else _ROOT.sub("", path)


def new_dormant_code(old: Report, new: Report) -> tuple[Dormant, ...]:
    """Return the dormant code that only the new version has. Code that has only moved within its file is not new."""
    known = {(_within_its_package(one.file, old), one.does) for one in old.dormant}
    return tuple(one for one in new.dormant if (_within_its_package(one.file, new), one.does) not in known)


def _diff(before: str, after: str) -> tuple[str, ...]:
    sides = [text.splitlines() for text in (before, after)]
    if max(map(len, sides)) > _MAX_COMPARED_LINES:
        return (f"It has changed, and is too long to compare: {len(sides[1]):,} lines.",)
    file_headers = 2
    lines = list(difflib.unified_diff(sides[0], sides[1], lineterm="", n=2))[file_headers:]
    rest = [f"And {len(lines) - _MAX_LINES:,} more lines."] if len(lines) > _MAX_LINES else []
    return tuple(one_line(line.expandtabs(4), _MAX_LINE) for line in (*lines[:_MAX_LINES], *rest))


def source_diffs(
    old: Report, old_sources: Mapping[str, str], new: Report, new_sources: Mapping[str, str]
) -> dict[str, tuple[str, ...]]:
    """Return a unified diff of each changed file, by its path. Files with new dormant code come first."""
    if not (old_sources and new_sources):
        return {}
    before = {_within_its_package(path, old): text for path, text in old_sources.items()}
    after = {_within_its_package(path, new): text for path, text in new_sources.items()}
    ranks = {_within_its_package(one.file, new): not one.matters for one in reversed(new_dormant_code(old, new))}
    changed = [path for path in after | before if before.get(path) != after.get(path)]
    changed.sort(key=lambda path: ranks.get(path, 2))
    diffs = {path or new.sample.name: _diff(before.get(path, ""), after.get(path, "")) for path in changed[:_MAX_FILES]}
    if len(changed) > _MAX_FILES:
        diffs[f"{len(changed) - _MAX_FILES:,} more files"] = ("They have changed too, and are not shown.",)
    return {path: lines for path, lines in diffs.items() if lines}
