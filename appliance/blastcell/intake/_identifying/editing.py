"""Undoing what an editor did to a script."""

import codecs
import re

LINE_ENDS = "line ends converted to LF"
# A carriage return between quotes is part of a text, such as a progress line.
_QUOTED_OR_RETURN = re.compile(rb"""("[^"\n]{0,500}"|'[^'\n]{0,500}')|\r""")


def _wide_encoding(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if unmarked := re.match(rb"(?:[\t-~]\0){8}|(\0[\t-~]){8}", data):
        return "utf-16-be" if unmarked[1] else "utf-16-le"
    return None


def from_wide(data: bytes) -> bytes:
    """Convert UTF-16 to UTF-8, and return any other data unchanged."""
    encoding = _wide_encoding(data)
    return data.decode(encoding, "replace").encode() if encoding else data


def _with_line_feeds(data: bytes) -> bytes:
    if b"\0" in data or b"\r" not in data:  # A script may carry a binary payload, and that must stay as it is.
        return data
    if b"\n" not in data:
        return data.replace(b"\r", b"\n")
    data = re.sub(rb"\r+\n", b"\n", data)
    return _QUOTED_OR_RETURN.sub(lambda found: found[1] or b"\n", data) if b"\r" in data else data


def undo_editing(data: bytes) -> tuple[bytes, list[str]]:
    """Return a script as an interpreter on Linux needs it, with a list of what was changed."""
    changes = []
    if _wide_encoding(data):
        data = from_wide(data)
        changes.append("converted from UTF-16")
    elif data.startswith(codecs.BOM_UTF8):
        data = data.removeprefix(codecs.BOM_UTF8)
        changes.append("byte-order mark removed")
    if (converted := _with_line_feeds(data)) != data:
        data = converted
        changes.append(LINE_ENDS)
    if data[:1].isspace() and data.lstrip().startswith((b"#!", b"<?php")):
        data = data.lstrip()
        changes.append("blank space before the first line removed")
    return data, changes


def is_undeclared_latin1(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return b"\0" not in data and not re.search(rb"coding[:=]", b"".join(data.split(b"\n", 2)[:2]))
    return False
