"""Telling the language of a script that has no #! line."""

import ast
import re
import warnings

from blastcell.platforms.kinds import LANGUAGES

_WINDOW = 65536
_MAX_PARSED = 8 << 20
_COMMANDS = (
    "apt|apt-get|awk|base64|bash|busybox|cat|cd|chattr|chmod|chown|cp|crontab|curl|date|dd|echo|eval|exec|exit|export"
    "|find|grep|head|history|hostname|id|ip|iptables|kill|killall|ln|ls|mkdir|mount|mv|nc|nohup|openssl|perl|ping"
    "|pkill|poweroff|printf|ps|pwd|python3?|reboot|rm|sed|set|sh|sleep|socat|ssh|sudo|systemctl|tail|tar|tee|test"
    "|touch|trap|true|ulimit|umask|uname|unset|useradd|wget|whoami"
)
_SHELL = re.compile(
    rf"^[ \t]*(\(? ?({_COMMANDS})([ \t;|]|$)|(\.|/(usr|bin|sbin|tmp|dev|var|opt|etc))/\S"
    r"|(fi|esac)\b|(if|while) \[|(if|for|while|until) [^\n]*; ?(do|then)\b|: ?>|[\w:]+ ?\(\) ?\{"
    r"|[A-Za-z_]\w*=(\"?\$\(|`|\S*[; ] ?(" + _COMMANDS + r"|\$\w+|/\S+)\b))",
    re.MULTILINE,
)
_ASSIGNMENT = re.compile(r"^[ \t]*[A-Za-z_]\w*=\S", re.MULTILINE)
# "find attached the invoice" begins like a command. These few do take plain words.
_SENTENCE = re.compile(
    r"^[ \t]*(?!(echo|printf|sudo|apt|apt-get|systemctl|ip|busybox|openssl|exec|nohup|touch|mkdir)\b)"
    r"[a-z]+(:? [^\W\d_][\w'\u2019]*,?){2,}[.!?:]?[ \t]*$",
    re.MULTILINE,
)
_FOR_UNIX = re.compile(
    r"(?<![\w/:.%\\])(/(bin|dev|etc|home|opt|proc|root|sbin|tmp|usr|var)\b|~/\.)|\b(chmod|crontab|nohup|uname|sudo)\b"
    r"|\| ?(ba)?sh\b|; ?(then|do)$|^[ \t]*(fi|esac)$|^import \w|^use strict",
    re.MULTILINE,
)
_CALL = re.compile(
    r"^[ \t]*(import |from |def |class |with |while |[^\s#(]{1,200}( ?= ?[\w.]{1,200})?\()", re.MULTILINE
)
_PERL = re.compile(
    r"^[ \t]*(use (strict|warnings|v?5|[A-Z][\w:]*)[^\n]*;|(my|our|local) \(?[$@%]\w|sub \w+ ?\{|\$\w+ ?=[^\n]*;"
    r"|(print|die|unlink|system|open) ?[('\"$][^\n]*;[ \t]*$)",
    re.MULTILINE,
)
_PYTHON = re.compile(r"^(import \w[\w., ]*$|from [\w.]+ import |def \w+\([^\n]*:$)", re.MULTILINE)
_PYTHON_STATEMENTS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Call, ast.With, ast.While)
# Lines that only one language has. Of equal counts the earlier wins, so those that no Linux guest runs come first.
_DISTINCT = {
    name: re.compile(rf"^[ \t]*({language.signs})", re.MULTILINE)
    for name, language in sorted(LANGUAGES.items(), key=lambda named: not named[1].is_for_windows)
    if language.signs
}


def is_for_unix(text: str) -> bool:
    """Tell whether a text has anything that only a script for Unix would have."""
    return bool(_FOR_UNIX.search(text))


def _abridged(text: str) -> str:
    """Shorten a long text by dropping comments and the bulk of long literals, which may fill megabytes."""
    if len(text) <= _WINDOW:
        return text
    return re.sub(r"[\w+/=]{200,}", "1", re.sub(r"^[ \t]*(#[^\n]*)?\n", "", text, flags=re.MULTILINE))


def _parses_as_python(text: str) -> bool:
    if len(text) > _MAX_PARSED:
        text = text[text.find("\n", len(text) - _WINDOW) + 1 :]
    if len(text) > _WINDOW and not _CALL.search(text):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            return any(isinstance(node, _PYTHON_STATEMENTS) for node in ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _is_shell(window: str, commands: int) -> bool:
    """Tell a shell script from prose. A script begins with a command or has many, and prose has only the odd one."""
    lines = [line for line in window.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    if not (commands and lines):
        return False
    begins_as_one = _SHELL.match(lines[0]) and not _SENTENCE.match(lines[0])
    assignments = len(_ASSIGNMENT.findall(window))
    return bool(begins_as_one or _ASSIGNMENT.match(lines[0]) or (commands + assignments) * 5 >= len(lines))


def _distinct_language(window: str, shell: int, others: int) -> str | None:
    counts = {language: len(signs.findall(window)) for language, signs in _DISTINCT.items()}
    best = "wsh" if counts["wsh"] and not shell else max(counts, key=counts.__getitem__)
    # These share lines such as `echo x` with the shell, so those count for half, and for nothing against Windows.
    is_for_windows = best in ("bat", "powershell") and not is_for_unix(window)
    outweighs_shell = is_for_windows or 2 * counts[best] > shell
    return best if counts[best] and outweighs_shell and counts[best] >= others else None


def guess_language(text: str) -> str | None:
    """Guess the language of a script, or return None for prose and data."""
    text = _abridged(text)
    window = text[:_WINDOW]
    if len(text) > _WINDOW and "\0" not in text:
        window += "\n" + text[max(_WINDOW, len(text) - _WINDOW) :]
    if re.match(r"\s*<", window):
        return "php" if re.search(r"<\?(php|=|\s)", window) else "markup"
    if re.match(r"\s*@echo off", window, re.IGNORECASE):
        return "bat"
    perl = len(_PERL.findall(window))
    python = len(_PYTHON.findall(window))
    shell = len(_SHELL.findall(_SENTENCE.sub("", window)))
    parses = _parses_as_python(text)
    if parses and python:
        return "python"
    if distinct := _distinct_language(window, shell, max(perl, python)):
        return distinct
    if (parses and (not perl or "$" not in window)) or (python and python >= max(perl, shell)):
        return "python"
    if perl and perl >= shell:
        return "perl"
    if _is_shell(window, shell):
        return "bash"
    return "php" if "<?php" in window else None
