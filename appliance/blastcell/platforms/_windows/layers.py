"""The files in which the substitute interpreters save each script that they are given to run."""

import re
from typing import NamedTuple

LAYERS = "/run/script-layers/"
_LANGUAGES = {"js": "JScript", "vbs": "VBScript"}
# A line of PowerShell's own log. It gives a long script in parts.
_COMPILED = re.compile(
    r"Creating Scriptblock text \(\d+ of \d+\):\n(.*)\n\nScriptBlock ID: \S+\nPath: ([^\n]*)", re.DOTALL
)
# What it runs to start, to end, and to show a value or an error.
_ITS_OWN = re.compile(
    r"\s*|\. '/opt/powershell/profile\.ps1'|\$global:\?|\{ Set-StrictMode -Version 1; \$(this|_)(\.\w+)+ \}"
)


class Layer(NamedTuple):
    """One script, as its interpreter got it."""

    language: str
    text: str


def read_layer(path: str, content: bytes) -> Layer | None:
    """Decode a saved script. Return None for a script that PowerShell ran for itself."""
    if language := _LANGUAGES.get(path.rpartition(".")[2]):
        return Layer(language, content.decode("utf-16", "replace"))
    compiled = _COMPILED.search(content.decode(errors="replace"))
    if compiled is None or compiled[2].startswith("/opt/powershell/") or _ITS_OWN.fullmatch(compiled[1]):
        return None
    return Layer("PowerShell", compiled[1].replace("\N{RETURN SYMBOL}", "\n"))
