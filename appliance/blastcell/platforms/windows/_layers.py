"""The files in which the stand-ins keep each script that they are given to run."""

import re
from typing import NamedTuple

LAYERS = "/run/script-layers/"
_LANGUAGES = {"js": "JScript", "vbs": "VBScript"}
# A line of PowerShell's own log. It gives a long script in parts.
_COMPILED = re.compile(
    r"Creating Scriptblock text \(\d+ of \d+\):\n(.*)\n\nScriptBlock ID: \S+\nPath: ([^\n]*)", re.DOTALL
)


class Layer(NamedTuple):
    """One script, as its interpreter got it."""

    language: str
    text: str


def read_layer(path: str, content: bytes) -> Layer | None:
    """None for one of PowerShell's own."""
    if language := _LANGUAGES.get(path.rpartition(".")[2]):
        return Layer(language, content.decode("utf-16", "replace"))
    compiled = _COMPILED.search(content.decode(errors="replace"))
    if compiled is None or compiled[2].startswith("/opt/powershell/") or not compiled[1].strip():
        return None
    return Layer("PowerShell", compiled[1])
