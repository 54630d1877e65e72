"""Lines that rules match: an action, a space, a subject, then fields separated by tabs.

A sample cannot forge a line or a field, because newlines and tabs in its strings are escaped. It cannot pad its way
past a rule, because every line is shorter than the 1,024 bytes at which YARA gives up on a regular expression: a long
subject is repeated in overlapping windows.
"""

import re
from collections.abc import Iterator, Mapping

MAX_LINE = 1000
WINDOW = 512
OVERLAP = 256
_MAX_VALUE = 96
_CUT = "…".encode()
_NEEDS_ESCAPE = re.compile(rb"[\x00-\x1f\x7f]")


def escape(text: str) -> bytes:
    r"""Encode text as UTF-8, with each control character written as \xNN."""
    return _NEEDS_ESCAPE.sub(lambda match: b"\\x%02x" % match[0][0], text.encode())


def _ends(value: bytes, limit: int) -> bytes:
    half = (limit - len(_CUT)) // 2
    return value if len(value) <= limit else value[:half] + _CUT + value[-half:]


def windows(value: bytes) -> Iterator[bytes]:
    """Cut a value into overlapping windows, so that any match shorter than the overlap fits in one."""
    yield value[:WINDOW]
    for start in range(WINDOW - OVERLAP, len(value) - OVERLAP, WINDOW - OVERLAP):
        yield _CUT + value[start : start + WINDOW]


def subjects(text: str) -> list[bytes]:
    """Return the forms in which a subject is written. A long one is given as its two ends, and in windows."""
    subject = escape(text)
    return [subject] if len(subject) <= WINDOW else [_ends(subject, WINDOW), *windows(subject)]


def fields(values: Mapping[str, str]) -> bytes:
    """Format the tab-separated fields at the end of a line."""
    tail = b""
    for name, value in values.items():
        field = b"\t%s=%s" % (name.encode(), _ends(escape(value), _MAX_VALUE))
        if len(tail) + len(field) > MAX_LINE - WINDOW - 32:
            field = _ends(field, 24)
        tail += field
    return tail[: MAX_LINE - WINDOW - 32]
