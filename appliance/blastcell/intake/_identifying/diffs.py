"""Recognising a diff of source code, as git or a pull request's page gives it."""

import re

from blastcell.intake._identifying.editing import undo_editing

_HEAD = re.compile(rb"From [0-9a-f]{40} Mon Sep 17 |commit [0-9a-f]{40}\b")
_HUNK = re.compile(rb"(?m)^--- .*\n\+\+\+ .*\n@@ -\d")
# The lines of a diff. A shell passes over lines that it cannot run, so a file with any other may be a script.
_OTHER_LINE = re.compile(
    rb"(?m)^(?![-+ @\\]|$|diff |index |Index: |={20}|(old|new|deleted|new file) (file )?mode |(dis)?similarity |rename "
    rb"|copy |Binary files |Only in |\d+\.\d+[\w. ()-]*$)"
)
_MESSAGE = re.compile(rb"(?ms)^(From|commit) [0-9a-f]{40}\b.*?(?=^diff --git )")


def is_a_diff(data: bytes) -> bool:
    """Tell whether a file is a unified diff and nothing else, apart from the messages of its commits."""
    if not _HUNK.search(undo_editing(data[: 1 << 20])[0]):
        return False
    text = undo_editing(data)[0]
    return not _OTHER_LINE.search(_MESSAGE.sub(b"", text) if _HEAD.match(text) else text)
