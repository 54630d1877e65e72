"""Paths as Windows programs see them under Wine."""

import re

_DRIVE = re.compile(r"/home/[^/]+/\.wine/(?:drive_c|dosdevices/([a-z]):)(/.*)?", re.DOTALL)


def windows_path(path: str) -> str:
    """Convert a path in Wine's drives to Windows form. Z: keeps its Linux paths, so that rules for Linux match them."""
    if not (found := _DRIVE.fullmatch(path)):
        return path
    rest = (found[2] or "/").rstrip("/") or "/"
    return rest if found[1] == "z" else f"{(found[1] or 'c').upper()}:" + rest.replace("/", "\\")
