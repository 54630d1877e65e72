"""Turning a diff into the files as they would be after it, as far as it shows them."""

import re

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from blastcell.config.text import decode_text
from blastcell.model.code import Unreadable
from blastcell.source._collecting import Collected

_MAX_LINE_NUMBER = 2_000_000
_ONLY_WORDS = re.compile(
    r"(?i)(^|/)(?!(CLAUDE|AGENTS|requirements|CMakeLists))([^/]*\.(md|rst|txt|adoc)|LICENSE|NOTICE)$"
)


def add_diff(name: str, content: bytes, collected: Collected) -> list[Unreadable]:
    """Add each changed file, with blank lines where the diff shows nothing.

    Return the files whose changes cannot be read.
    """
    try:
        changes = PatchSet(decode_text(content))
    except (UnidiffParseError, UnboundLocalError) as error:
        return [Unreadable(name, 1, f"the diff is cut short or was edited ({error})")]
    unreadable = []
    for change in changes:
        if change.is_removed_file:
            continue
        shown = [
            line for hunk in change for line in hunk.target_lines() if (line.target_line_no or 0) < _MAX_LINE_NUMBER
        ]
        by_number = {line.target_line_no or 0: line.value.rstrip("\n") for line in shown}
        text = "\n".join(by_number.get(number, "") for number in range(1, max(by_number, default=0) + 1))
        if change.path.endswith(".php") and 1 not in by_number:
            text = f"<?php{text}"
        before = len(collected.sources)
        collected.add(change.path, text.encode())
        is_read = len(collected.sources) > before and collected.sources[-1].language != "package.json"
        if not (is_read or _ONLY_WORDS.search(change.path)):
            unreadable.append(Unreadable(change.path, min(by_number, default=1), "it is in no language that is read"))
    return unreadable
