"""Telling the language of a script that has no #! line."""

import ast
import re
import warnings

_HEAD = 65536
_MAX_PARSED = 2 << 20
_COMMANDS = (
    "apt|apt-get|awk|base64|bash|busybox|cat|cd|chattr|chmod|chown|cp|crontab|curl|date|dd|echo|eval|exec|exit|export"
    "|find|grep|head|history|hostname|id|ip|iptables|kill|killall|ln|ls|mkdir|mount|mv|nc|nohup|openssl|perl|ping"
    "|pkill|poweroff|printf|ps|pwd|python3?|reboot|rm|sed|set|sh|sleep|socat|ssh|sudo|systemctl|tail|tar|tee|test"
    "|touch|trap|true|ulimit|umask|uname|unset|useradd|wget|whoami"
)
_SHELL = re.compile(
    rf"^[ \t]*(\(? ?({_COMMANDS})([ \t;|]|$)|(\.|/(usr|bin|sbin|tmp|dev|var|opt|etc))/\S|[A-Za-z_]\w*=\S"
    r"|(fi|done|esac)\b|(if|while) \[|(if|for|while|until) [^\n]*; ?(do|then)\b|: ?>|[\w:]+ ?\(\) ?\{)",
    re.MULTILINE,
)
_PERL = re.compile(
    r"^[ \t]*(use (strict|warnings|v?5|[A-Z][\w:]*)[^\n]*;|(my|our|local) \(?[$@%]\w|sub \w+ ?\{|\$\w+ ?=[^\n]*;"
    r"|(print|die|unlink|system|open) ?[('\"$][^\n]*;[ \t]*$)",
    re.MULTILINE,
)
_PYTHON = re.compile(r"^(import \w[\w., ]*$|from [\w.]+ import |def \w+\([^\n]*:$)", re.MULTILINE)
_PYTHON_STATEMENTS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Call, ast.With, ast.While)
_MODULE_SYNTAX = r"import\b[^\n]{0,200}\bfrom ?['\"]|import ?['\"]|export (default|const|function|async|class)\b"
# Lines that only one language has. Of equal counts, the earlier wins.
_DISTINCT = {
    language: re.compile(rf"^[ \t]*({signs})", re.MULTILINE)
    for language, signs in {
        "bat": r"(?i:@echo o(ff|n)|@?rem |setlocal|goto :?\w+$|reg(\.exe)? (add|delete) "
        r"|schtasks|vssadmin|wmic |bcdedit"
        r"|cmd(\.exe)? /[ck]|if (not )?exist |(copy|del|start|move|echo) [^\n]{0,200}(%[a-z]{2,}%|\b[c-e]:\\))",
        "powershell": r"(\$\w+ ?= ?)?\(?((Invoke|New|Get|Set|Start|Write|Add|Remove)-[A-Z]\w+|(?i:iex)\b|\[System\.)",
        "wsh": r"(?i:[^\n]{0,200}\b(CreateObject|ActiveXObject) ?\(|WScript\.|On Error Resume)",
        "node": r"(const|let|var) [\w${\[][^\n]{0,200}=|require\(['\"][^\n]{1,80}\)[.;(]"
        r"|console\.(log|error)\(|module\.exports"
        r"|[(!]?(async )?function\b[ *\w$]{0,80}\([^)\n]|\((async ?)?\(\) ?=>|\(function ?\("
        r"|process\.\w+[.(]|['\"]use strict|fetch\(|" + _MODULE_SYNTAX,
        "ruby": r"require(_relative)? ['\"][\w/.-]+['\"]$|puts[ (]|end$"
        r"|(File|Dir|IO|FileUtils|Net::\w+|TCPSocket)\.[a-z_]+\b"
        r"|[^\n]{0,200} do \|\w",
    }.items()
}


def is_node_module(data: bytes) -> bool:
    return bool(re.search(rf"^[ \t]*({_MODULE_SYNTAX})", data[:_HEAD].decode("latin-1"), re.MULTILINE))


def _parses_as_python(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return any(isinstance(node, _PYTHON_STATEMENTS) for node in ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def guess_language(data: bytes) -> str | None:
    """None for prose and data."""
    head = data[:_HEAD].decode("latin-1")
    if re.match(r"\s*<", head):
        return "php" if re.search(r"<\?(php|=|\s)", head) else "markup"
    if re.match(r"\s*@echo off", head, re.IGNORECASE):
        return "bat"
    perl, shell, python = (len(signs.findall(head)) for signs in (_PERL, _SHELL, _PYTHON))
    parses = len(data) <= _MAX_PARSED and _parses_as_python(data.decode("latin-1"))
    if parses and python:
        return "python"
    counts = {language: len(signs.findall(head)) for language, signs in _DISTINCT.items()}
    best = "wsh" if counts["wsh"] and not shell else max(counts, key=counts.__getitem__)
    # These share lines such as `echo x` and `x=1` with the shell, so those count for half.
    if counts[best] and 2 * counts[best] > shell and counts[best] >= max(perl, python):
        return best
    if (parses and (not perl or "$" not in head)) or (python and python >= max(perl, shell)):
        return "python"
    if perl and perl >= shell:
        return "perl"
    lines = [line for line in head.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    # Prose has the odd line that begins like a command. A script begins with one, or has many.
    if shell and lines and (_SHELL.match(lines[0]) or shell * 5 >= len(lines)):
        return "bash"
    return "php" if "<?php" in head else None
