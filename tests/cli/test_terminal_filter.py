"""What of a guest's output reaches the user's terminal."""

import re

from hypothesis import given
from hypothesis import strategies as st

from blastcell.cli._terminal_filter import TerminalFilter

PIECES = [b"\x1b", b"]", b"P", b"52;c;", b"\x07", b"\\", b"[31m", b"text", b"\xc2", b"\x9d", b"\0"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map(b"".join), max_size=6))
def test_no_control_string_reaches_the_terminal_however_it_is_split(chunks):
    shown = b"".join(map(TerminalFilter().feed, chunks))
    assert not re.search(rb"\x1b\0*[\]P]|\xc2\x9d", shown)


def test_colours_and_text_pass():
    assert b"".join(map(TerminalFilter().feed, (b"\x1b", b"[31m\xc2", b"\xa3"))) == b"\x1b[31m\xc2\xa3"


def test_what_surrounds_a_dropped_string_cannot_join_into_another():
    shown = TerminalFilter().feed(b"\x1b" + b"\x1b]0;title\x07" + b"]52;c;eA==\x07")
    assert b"\x1b]" not in shown
    assert shown.endswith(b"]52;c;eA==\x07")
