"""Undoing the simple ways in which scripts split and escape their strings. Nothing is run."""

import re
from collections.abc import Callable
from urllib.parse import unquote

_NUMBER = r"(?:0x[0-9a-f]{1,4}|&H[0-9a-f]{1,4}|\d{1,5})"
_LITERAL = r"""(?:"[^"\n]*+"|'[^'\n]*+')"""
_ASSIGNED_IN_BATCH = re.compile(r'(?:^|&)[ \t@]*set "?(\w+)=([^"&\r\n]{0,500})', re.IGNORECASE | re.MULTILINE)
_ROUNDS = 4
_MAX_GROWTH = 4


def _characters(numbers: str) -> str:
    codes = (re.sub("(?i)^&H", "0x", number) for number in re.findall(_NUMBER, numbers, re.IGNORECASE))
    text = "".join(chr(int(code, 16 if "x" in code.lower() else 10)) for code in codes)
    return '"' + text.replace('"', "'") + '"'


def _formatted(match: re.Match[str]) -> str:
    values = [literal[1:-1] for literal in re.findall(_LITERAL, match[2])]
    return re.sub(r"\{(\d{1,3})\}", lambda at: values[int(at[1])] if int(at[1]) < len(values) else at[0], match[1])


def _replaced(match: re.Match[str]) -> str:
    text, old, new = (literal[1:-1] for literal in match.groups())
    return f'"{text.replace(old, new)}"' if old and len(new) <= len(old) else match[0]


def _joined(match: re.Match[str]) -> str:
    quote = match[0][0]
    return quote + "".join(literal[1:-1] for literal in re.findall(_LITERAL, match[0])) + quote


_Step = tuple[str, str | Callable[[re.Match[str]], str]]
_STEPS: tuple[_Step, ...] = (
    (r"[ \t]_\r?\n[ \t]*", " "),
    (r"\\x([2-7][0-9a-f])|\\u00([2-7][0-9a-f])", lambda match: chr(int(match[1] or match[2], 16))),
    (r"(?:%[0-9a-f]{2}){4,}", lambda match: unquote(match[0])),
    (rf"(?<=unescape\(){_LITERAL}|(?<=decodeURIComponent\(){_LITERAL}", lambda match: unquote(match[0])),
    (rf"\bChr[WB]?\$?\( ?({_NUMBER}) ?\)", lambda match: _characters(match[1])),
    (rf"\[char\] ?({_NUMBER})\b", lambda match: _characters(match[1])),
    (
        rf"(?:(?:String\.)?fromCharCode|\[char\[\]\] ?@?)\(((?: ?{_NUMBER} ?,?)++)\)",
        lambda match: _characters(match[1]),
    ),
    (rf"StrReverse\(({_LITERAL})\)", lambda match: match[1][::-1]),
    (rf"""({_LITERAL})\.split\((?:""|'')\)\.reverse\(\)\.join\((?:""|'')\)""", lambda match: match[1][::-1]),
    (r"""("(?:\{\d{1,3}\}){2,200}"|'(?:\{\d{1,3}\}){2,200}') ?-f ?""" + rf"((?:{_LITERAL} ?,? ?)++)", _formatted),
    (rf"\bReplace\(({_LITERAL}), ?({_LITERAL}), ?({_LITERAL})\)", _replaced),
    (rf"{_LITERAL}(?:[ \t]{{0,8}}[+&]\s{{0,40}}{_LITERAL})*+", _joined),
)
_COMPILED = [(re.compile(pattern, re.IGNORECASE), replacement) for pattern, replacement in _STEPS]
# cmd drops a caret, and PowerShell a backtick, before a letter.
_SHELL_ESCAPE = re.compile(r"\^(?=[\w:/.-])|(?<=[\w-])`(?=[A-Za-z])")


def _with_batch_variables(text: str) -> str:
    values = {name.lower(): value for name, value in _ASSIGNED_IN_BATCH.findall(text)}
    room = _MAX_GROWTH * len(text)

    def value_of(match: re.Match[str]) -> str:
        nonlocal room
        value: str | None = values.get(match[1].lower())
        if value is None or room < 0:
            return match[0]
        room -= len(value)
        return value[int(match[2]) :][: int(match[3]) if match[3] else None] if match[2] else value

    return re.sub(r"[%!](\w+)(?::~(-?\d{1,4})(?:,(-?\d{1,4}))?)?[%!]", value_of, text) if values else text


def simplified(text: str, *, is_for_a_shell: bool) -> str:
    """Return code with its strings joined and unescaped."""
    if is_for_a_shell:
        text = _with_batch_variables(_SHELL_ESCAPE.sub("", text))
    for _ in range(_ROUNDS):
        before = text
        for pattern, replacement in _COMPILED:
            text = pattern.sub(replacement, text)
        if text == before:
            break
    return text
