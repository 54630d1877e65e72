"""Scripts: which interpreter one wants, and undoing what an editor did to it."""

import codecs
import re

from blastcell.intake._languages import guess_language, is_node_module
from blastcell.model._display import one_line
from blastcell.model._intake import Identity
from blastcell.model._job import AUTO
from blastcell.model._launchers import LAUNCHERS

_INTERPRETERS = {
    "sh": "sh|dash",
    "bash": "bash|ksh|zsh|mksh",
    "ash": "ash|busybox",
    "python": r"(python|pypy)[\d.]*",
    "perl": r"perl[\d.]*",
    "php": r"php[\d.]*",
    "ruby": r"ruby[\d.]*",
    "node": "node(js)?",
}
SCRIPT_TYPES = {
    **dict.fromkeys(("sh", "bash", "ash"), "shell script"),
    **dict.fromkeys(("node", "node-module"), "JavaScript"),
    "python": "Python script",
    "perl": "Perl script",
    "php": "PHP script",
    "ruby": "Ruby script",
    "bat": "batch file",
    "powershell": "PowerShell script",
    "wsh": "Windows Script Host script",
    "markup": "HTML or XML document",
}
_WANT_UTF8 = ("python", "ruby", "node", "node-module")
_LINE_ENDS = "line ends converted to LF"


def _wide_encoding(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if unmarked := re.match(rb"(?:[\t-~]\0){8}|(\0[\t-~]){8}", data):
        return "utf-16-be" if unmarked[1] else "utf-16-le"
    return None


def _adapt(data: bytes) -> tuple[bytes, list[str]]:
    changes = []
    if encoding := _wide_encoding(data):
        data = data.decode(encoding, "replace").encode()
        changes.append("converted from UTF-16")
    elif data.startswith(codecs.BOM_UTF8):
        data = data.removeprefix(codecs.BOM_UTF8)
        changes.append("byte-order mark removed")
    # A script may carry a binary payload after its text, and that must stay as it is.
    if b"\0" not in data and b"\r" in data[:65536].lstrip(b"\n").partition(b"\n")[0]:
        data = data.replace(b"\r\n", b"\n") if b"\n" in data else data.replace(b"\r", b"\n")
        changes.append(_LINE_ENDS)
    if data[:1].isspace() and data.lstrip().startswith((b"#!", b"<?php")):
        data = data.lstrip()
        changes.append("blank space before the first line removed")
    return data, changes


def _from_shebang(line: str) -> tuple[str, str | None, tuple[str, ...]]:
    """The program that it names, our launcher for that, and its flags."""
    words = [word for word in line[2:256].replace("\0", " ").split() if word != "-S"]
    if words and words[0].rpartition("/")[2] == "env":
        words = words[1:]
    program = words[0].rpartition("/")[2] if words else "sh"
    launcher = next((name for name, pattern in _INTERPRETERS.items() if re.fullmatch(pattern, program)), None)
    return program, launcher, tuple(word for word in words[1:] if word.startswith("-"))


def _is_undeclared_latin1(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return b"\0" not in data and not re.search(rb"coding[:=]", b"".join(data.split(b"\n", 2)[:2]))
    return False


def identify_script(original: bytes, language: str | None = AUTO) -> tuple[Identity, bytes]:
    data, changes = _adapt(original)
    first_line, flags = data[:4096].partition(b"\n")[0], tuple[str, ...]()
    if language == AUTO and first_line.startswith(b"#!"):
        program, language, flags = _from_shebang(first_line.decode("latin-1"))
        if language is None:
            return Identity(f"script for {one_line(program, 40)}", reason="no guest has its interpreter"), original
    elif language == AUTO:
        language = None if b"\0" in first_line else guess_language(data)
    if language is None:
        return Identity("data" if re.search(rb"[\0-\x06\x0e-\x19]", data[:4096]) else "text"), original
    if language == "node" and is_node_module(data):
        language = "node-module"
    if language not in LAUNCHERS:
        return Identity(SCRIPT_TYPES[language]), original

    if language in _WANT_UTF8 and _is_undeclared_latin1(data):
        data = data.decode("latin-1").encode()
        changes.append("converted from Latin-1")
    if language == "bat" and _LINE_ENDS in changes:  # They were right as they came.
        data = data.replace(b"\n", b"\r\n")
        changes.remove(_LINE_ENDS)
    return Identity(SCRIPT_TYPES[language], language, flags, tuple(changes)), data if changes else original
