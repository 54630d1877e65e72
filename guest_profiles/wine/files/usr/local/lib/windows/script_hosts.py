"""wscript, cscript and mshta. Wine's script host runs the code, after a prelude that adds what it lacks."""

import codecs
import itertools
import json
import ntpath
import os
import re
from pathlib import Path
from urllib.parse import unquote

from caller import Call, to_windows
from fetchers import fetch
from script_encoder import decoded_blocks

_HERE = Path(__file__).parent
_AGENT = "Mozilla/4.0 (compatible; MSIE 7.0; Windows NT 10.0; Win64; x64; Trident/7.0)"
_SCRIPT = re.compile(r"<script\b([^>]*?)(?:/>|>(.*?)</script\s*>)", re.IGNORECASE | re.DOTALL)
_WRAPPING = re.compile(r"\A\s*(<!\[CDATA\[|<!--)|(\]\]>|-->)\s*\Z")
# What the prelude has in the place of each of these in VBScript.
_IN_THE_PRELUDE = {
    r"((WScript\.)?\w+(\([^()]*\))?)?\.ExpandEnvironmentStrings": "Expand__",
    r"(WScript\.)?CreateObject": "Make__",
    r"Execute(Global)?": "Execute__",
    r"WScript\.Sleep": "Sleep__",
    r"WScript\.ScriptFullName": "FullName__",
    r"WScript\.ScriptName": "Name__",
    r"(window|self)\.(resizeTo|moveTo)": "Move__",
    r"(window|self)\.close": "Close__",
    r"Option\s+Explicit": "",
}
_BASIC_TOKEN = re.compile(rf"""(?i)"[^"\n]*"|'.*|(?<![\w.])({"|".join(_IN_THE_PRELUDE)})\b""")
_numbers = itertools.count()


def read_source(call: Call, location: str) -> str:
    """Read a script from a file or a URL."""
    content = (
        fetch(location, _AGENT)
        if re.match(r"(?i)(https?|ftp)://", location)
        else Path(call.path(location)).read_bytes()
    )
    if content.startswith(codecs.BOM_UTF16_LE):
        return content.decode("utf-16", "replace")
    return content.decode("utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "latin-1", "replace")


def _new_file(folder: str, suffix: str, text: str) -> str:
    path = f"{folder}/{os.getpid()}-{next(_numbers)}.{suffix}"
    Path(path).write_text(text, "utf-16", "replace", newline="")
    return path


def _from_the_prelude(token: re.Match[str]) -> str:
    """Replace a name with the prelude's version of it. Strings and comments stay as they are."""
    fitting = (ours for theirs, ours in _IN_THE_PRELUDE.items() if re.fullmatch(theirs, token[0], re.IGNORECASE))
    return next(fitting, token[0])


def run_script(call: Call, language: str, code: str, name: str, *arguments: str) -> int:
    """Run a script. `language` is js or vbs, and `name` is what the script sees as its own name."""
    code = "\n".join(decoded_blocks(code)) or code
    layer = to_windows(_new_file("/run/script-layers", language, code))
    prelude = (_HERE / f"prelude.{language}").read_text()
    if language == "js":
        running = f"eval(__hooked(__read({json.dumps(layer)}))); __end();"
        hosted = f"{prelude}\n__begin({json.dumps(name)});\ntry {{ {running} }} catch (error) {{ __fail(error); }}"
    else:
        quoted = name.replace('"', '""')
        names = f'FullName__ = "{quoted}"\nName__ = "{ntpath.basename(quoted)}"'
        hosted = f"{prelude}\n{names}\n{_BASIC_TOKEN.sub(_from_the_prelude, code)}\n"
    # Wine's host reads a script in the ANSI code page.
    path = Path(f"/run/stand-ins/{os.getpid()}-{next(_numbers)}.{language}")
    path.write_text(hosted, "cp1252", "replace")
    return call.run_wines_own("cscript", "//nologo", to_windows(str(path)), *arguments)


def _attribute(attributes: str, name: str) -> str:
    found = re.search(rf"""(?is)\b{name}\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", attributes)
    return "".join(found.groups("")) if found else ""


def _on_loading(markup: str, language: str, code: str) -> str:
    """Return the code that a page would call once it has loaded."""
    body = re.search(r"(?is)<body\b([^>]*)>", markup)
    handler = re.sub(r"(?i)^\w+script:", "", _attribute(body[1], "onload")) if body else ""
    has_its_own = language == "vbs" and re.search(r"(?i)\bSub\s+Window_OnLoad\b", code)
    return "Window_OnLoad" if has_its_own else handler


def run_markup(call: Call, markup: str, name: str, *arguments: str) -> int:
    """Run the scripts of an HTML application, a job or a scriptlet. Those of each language run together."""
    by_language: dict[str, list[str]] = {}
    for attributes, code in _SCRIPT.findall(markup):
        named = (_attribute(attributes, "language") + _attribute(attributes, "type")).lower()
        source = _attribute(attributes, "src")
        code = read_source(call, source) if source else _WRAPPING.sub("", code)
        by_language.setdefault("vbs" if "vb" in named else "js", []).append("\n".join(decoded_blocks(code)) or code)
    status = 0
    for language, blocks in by_language.items():
        code = "\r\n".join(blocks)
        status |= run_script(call, language, f"{code}\r\n{_on_loading(markup, language, code)}", name, *arguments)
    return status


def wscript(call: Call) -> int:
    script, *arguments = (word for word in call.arguments if not re.fullmatch(r"(?i)//.*|/(b|nologo|[et]:.*)", word))
    engine = re.search(r"(?i)/e:\W?(\w)", call.rest)
    suffix = script.rpartition(".")[2].lower()
    code = read_source(call, script)
    name = to_windows(call.path(script))
    if suffix in ("wsf", "sct", "wsc") and not engine:
        return run_markup(call, code, name, *arguments)
    is_basic = (engine[1] if engine else suffix).lower().startswith("v")
    return run_script(call, "vbs" if is_basic else "js", code, name, *arguments)


cscript = wscript


def mshta(call: Call) -> int:
    written = call.rest[1:-1] if call.rest.startswith('"') and call.rest.endswith('"') else call.rest
    if inline := re.match(r"(?is)(java|vb)script:(.*)", written):
        return run_script(call, "js" if inline[1].lower() == "java" else "vbs", unquote(inline[2]), call.program)
    markup = written if written.lower().startswith("about:") else read_source(call, call.arguments[0])
    return run_markup(call, markup, call.arguments[0])
