"""Turning a sample's bytes into text that is safe to store and show."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

# Controls (but not tab and newline), invisible and bidirectional marks, line separators, lone surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff]")
_SCHEME = re.compile(r"^(h)tt(ps?://)|^(f)t(p://)")
_BRACKETED = re.compile(r" ?[\[({](\.|dot|://|:|/|at|@)[\])}] ?", re.IGNORECASE)
_DEFANGED_SCHEME = re.compile(r"\b(h(xx|\*\*)p(?=s?://)|fxp(?=://))", re.IGNORECASE)

_CLICKABLE = re.compile(r"\b[a-z]{2,8}://[^\s/\"']+|\b(\d{1,3}\.){3}\d{1,3}\b", re.IGNORECASE)
_TERMINAL_CODE = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|[\]P_^X][^\x07\x1b\n]*(\x07|\x1b\\)?|[ -/]*[0-~])|[\x07\x0e\x0f]"
)
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


def to_text(data: bytes) -> str:
    r"""Decode as UTF-8, writing any other byte as \xNN."""
    return data.decode("utf-8", "backslashreplace")


def name_to_text(name: str) -> str:
    """Convert a file name, which may hold undecodable bytes, to valid text."""
    return to_text(name.encode("utf-8", "surrogateescape"))


def text_to_name(text: str) -> str:
    r"""Undo `name_to_text`: each \xNN from 80 up is that byte again."""
    return _ESCAPED_BYTE.sub(lambda match: chr(0xDC00 + int(match[1], 16)), text)


def inert(text: str) -> str:
    """Spell out every character that could steer a terminal or reorder the text around it."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, limit: int = 4096) -> str:
    """Shorten text from a sample, and make it safe to show on one line."""
    return inert(shorten(text, limit)).replace("\n", "\\n").replace("\t", "\\t")


def shorten(text: str, limit: int) -> str:
    """Cut text to `limit` characters, of which the last is then an ellipsis."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """List the first few names on one line, and say how many more there are."""
    shown = ", ".join(one_line(name, 120) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def program_name(path: str) -> str:
    """Return the last part of a Linux or a Windows path."""
    return path.rpartition("/" if path.startswith("/") else "\\")[2]


def defang(value: str) -> str:
    """Write a URL, name or address so that nothing turns it into a link."""
    value = _SCHEME.sub(lambda m: f"hxx{m[2]}" if m[1] else f"fx{m[4]}", value)
    return value.replace(".", "[.]")


def defang_within(text: str) -> str:
    """Defang the URLs and IPv4 addresses in a text, and leave the rest, such as file names, as it is."""
    return _CLICKABLE.sub(lambda match: defang(match[0].replace("[.]", ".")), text)


def without_terminal_codes(text: str) -> str:
    """Return the lines that a terminal would show, without colours, titles or overwritten text."""
    lines = _TERMINAL_CODE.sub("", text).split("\n")
    return "\n".join(_after_backspaces(line.rstrip("\r").rpartition("\r")[2]) for line in lines)


def _after_backspaces(line: str) -> str:
    if "\b" not in line:
        return line
    shown = list[str]()
    for character in line:
        if character != "\b":
            shown.append(character)
        elif shown:
            shown.pop()
    return "".join(shown)


def refang(value: str) -> str:
    """Undo the usual ways of defanging, ours and other people's."""
    value = _BRACKETED.sub(lambda match: {"dot": ".", "at": "@"}.get(match[1].lower(), match[1]), value)
    return _DEFANGED_SCHEME.sub(lambda match: "ftp" if match[0][0] in "fF" else "http", value)


def timestamp(seconds: float) -> str:
    """Format a Unix time as ISO 8601, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
