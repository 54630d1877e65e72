"""Finding the programs and the scripts that are embedded in a file which should hold none."""

import re
from collections.abc import Iterator

_PROGRAMS = (
    re.compile(rb"PE\0\0(?:\x4c\x01|\x64\x86|\x64\xaa).{18}\x0b[\x01\x02]", re.DOTALL),
    re.compile(rb"\x7fELF[\x01\x02][\x01\x02]\x01"),
    re.compile(rb"\xcf\xfa\xed\xfe[\x07\x0c]\0\0\x01"),
)
_SCRIPTS = (
    re.compile(rb"#! ?/(?:usr/)?bin/\w"),
    re.compile(rb"<(?i:script[ >]|hta:application|\?php\s)"),
    re.compile(rb"@(?i:echo off)"),
)
_MAX_STUB_BYTES = 4096  # between the start of a Windows program and its header
_UP_TO_BINARY = re.compile(rb"[^\0-\x08\x0e-\x1f]*")


def _start_of_program(data: bytes, header: int) -> int:
    if not data.startswith(b"PE", header):
        return header
    starts = range(header - 0x40, max(header - _MAX_STUB_BYTES, -1), -1)
    leading_here = (at for at in starts if data[at + 0x3C : at + 0x40] == (header - at).to_bytes(4, "little"))
    return next(leading_here, header)


def hidden_files(data: bytes, end: int) -> Iterator[tuple[int, int]]:
    """Yield where each program or script before `end` begins and ends. A program's own end is not known."""
    for pattern in _PROGRAMS:
        if found := pattern.search(data, 0, end):
            yield _start_of_program(data, found.start()), end
    for pattern in _SCRIPTS:
        if (found := pattern.search(data, 0, end)) and (text := _UP_TO_BINARY.match(data, found.start(), end)):
            yield text.span()
