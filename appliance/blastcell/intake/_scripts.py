"""Shell, Python and Perl scripts: telling them apart, and undoing what an editor did to them."""

import ast
import codecs
import re
import warnings

from blastcell.model._display import one_line
from blastcell.model._job import Identity

_HEAD = 65536
_MAX_PARSED = 2 << 20
_SHELL, _PYTHON, _PERL = "shell script", "Python script", "Perl script"
_INTERPRETERS = (
    (r"sh|dash", _SHELL, ("/bin/sh",)),
    (r"bash|ksh|zsh|mksh", _SHELL, ("/bin/bash",)),
    (r"ash|busybox", _SHELL, ("/usr/bin/busybox", "sh")),
    (r"(python|pypy)[\d.]*", _PYTHON, ("/usr/bin/python3",)),
    (r"perl[\d.]*", _PERL, ("/usr/bin/perl",)),
)
_PERL_SIGNS = re.compile(
    r"^[ \t]*(use (strict|warnings|v?5|[A-Z][\w:]*)[^\n]*;|(my|our|local) \(?[$@%]\w|sub \w+ ?\{|\$\w+ ?=[^\n]*;"
    r"|(print|die|unlink|system|open) ?[('\"$][^\n]*;[ \t]*$)",
    re.MULTILINE,
)
_COMMANDS = (
    "apt|apt-get|awk|base64|bash|busybox|cat|cd|chattr|chmod|chown|cp|crontab|curl|date|dd|echo|eval|exec|exit|export"
    "|find|grep|head|history|hostname|id|ip|iptables|kill|killall|ln|ls|mkdir|mount|mv|nc|nohup|openssl|perl|ping"
    "|pkill|poweroff|printf|ps|pwd|python3?|reboot|rm|sed|set|sh|sleep|socat|ssh|sudo|systemctl|tail|tar|tee|test"
    "|touch|trap|true|ulimit|umask|uname|unset|useradd|wget|whoami"
)
_SHELL_SIGNS = re.compile(
    rf"^[ \t]*(\(? ?({_COMMANDS})([ \t;|]|$)|(\.|/(usr|bin|sbin|tmp|dev|var|opt|etc))/\S|[A-Za-z_]\w*=\S"
    r"|(fi|done|esac)\b|(if|while) \[|(if|for|while|until) [^\n]*; ?(do|then)\b|: ?>|[\w:]+ ?\(\) ?\{)",
    re.MULTILINE,
)
_PYTHON_STATEMENTS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Call, ast.With, ast.While)
_PYTHON_SIGNS = re.compile(r"^(import \w[\w., ]*$|from [\w.]+ import |def \w+\([^\n]*:$)", re.MULTILINE)


def _adapt(data: bytes) -> tuple[bytes, list[str]]:
    changes = []
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
        changes.append("converted from UTF-16")
    elif data.startswith(codecs.BOM_UTF8):
        data = data.removeprefix(codecs.BOM_UTF8)
        changes.append("byte-order mark removed")
    # A script may carry a binary payload after its text, and that must stay as it is.
    if b"\0" not in data and b"\r" in data[:_HEAD].partition(b"\n")[0]:
        data = data.replace(b"\r\n", b"\n") if b"\n" in data else data.replace(b"\r", b"\n")
        changes.append("line ends converted to LF")
    if data[:1].isspace() and data.lstrip().startswith(b"#!"):
        data = data.lstrip()
        changes.append("blank space before the #! line removed")
    return data, changes


def _from_shebang(line: str) -> tuple[str, tuple[str, ...] | None]:
    words = [word for word in line[2:256].replace("\0", " ").split() if word != "-S"]
    if words and words[0].rpartition("/")[2] == "env":
        words = words[1:]
    program = words[0].rpartition("/")[2] if words else "sh"
    for pattern, type_name, launcher in _INTERPRETERS:
        if re.fullmatch(pattern, program):
            return type_name, (*launcher, *(word for word in words[1:] if word.startswith("-")))
    return f"script for {one_line(program, 40)}", None


def _parses_as_python(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return any(isinstance(node, _PYTHON_STATEMENTS) for node in ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _from_content(data: bytes) -> tuple[str, tuple[str, ...] | None]:
    head = data[:_HEAD].decode("latin-1")
    perl, shell, python = (len(signs.findall(head)) for signs in (_PERL_SIGNS, _SHELL_SIGNS, _PYTHON_SIGNS))
    parses = len(data) <= _MAX_PARSED and _parses_as_python(data.decode("latin-1"))
    if parses and (python or not perl or "$" not in head):
        return _PYTHON, ("/usr/bin/python3",)
    lines = [line for line in head.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    if python and python >= max(perl, shell):
        return _PYTHON, ("/usr/bin/python3",)
    if perl and perl >= shell:
        return _PERL, ("/usr/bin/perl",)
    # Prose has the odd line that begins like a command. A script begins with one, or has many.
    if shell and (_SHELL_SIGNS.match(lines[0]) or shell * 5 >= len(lines)):
        return _SHELL, ("/bin/bash",)
    return "text", None


def _is_undeclared_latin1(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return not re.search(rb"coding[:=]", b"".join(data.split(b"\n", 2)[:2]))
    return False


def identify_script(original: bytes) -> tuple[Identity, bytes]:
    data, changes = _adapt(original)
    first_line = data[:4096].partition(b"\n")[0]
    if first_line.startswith(b"#!"):
        type_name, launcher = _from_shebang(first_line.decode("latin-1"))
    elif b"\0" in first_line:
        type_name, launcher = "data", None
    else:
        type_name, launcher = _from_content(data)
    if launcher is None:
        return Identity(type_name, None), original
    if type_name == _PYTHON and _is_undeclared_latin1(data):
        data = data.decode("latin-1").encode()
        changes.append("converted from Latin-1")
    return Identity(type_name, launcher, tuple(changes)), data
