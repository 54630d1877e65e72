"""Files that hold code among other things: web pages, and npm's package.json."""

import html
import json
import re

from blastcell.source import syntax
from blastcell.source.syntax import Node

# A browser ends a script at its first closing tag, wherever that stands. HTML parsers do not give line numbers.
_SCRIPT = re.compile(rb"<script\b([^>]{0,2000})>(.*?)(?:</script|\Z)", re.IGNORECASE | re.DOTALL)
_HANDLER = re.compile(rb"""\son(\w{3,30})\s*=\s*(?:"([^"]{1,20000})"|'([^']{1,20000})')""", re.IGNORECASE)
_NOT_CODE = re.compile(rb"""type\s*=\s*['"]?(?!module|[\w/]*(java|ecma|j)script)\w""", re.IGNORECASE)
_RUN_BY_INSTALLING = ("preinstall", "install", "postinstall", "preuninstall", "uninstall", "postuninstall")


def _line_at(source: bytes, offset: int) -> int:
    return source.count(b"\n", 0, offset) + 1


def translate_page(source: bytes) -> Node:
    """Translate a page to its scripts, followed by the handlers in its attributes."""
    parts: list[Node] = []
    for script in _SCRIPT.finditer(source):
        if not _NOT_CODE.search(script[1]):
            parts.append(syntax.Embedded("javascript", script[2], _line_at(source, script.start(2))))
    markup = _SCRIPT.sub(lambda script: b"\n" * script[0].count(b"\n"), source)
    for handler in _HANDLER.finditer(markup):
        code = html.unescape((handler[2] or handler[3]).decode(errors="replace"))
        listener = f"addEventListener('{handler[1].decode().lower()}', function (event) {{ {code}\n}})"
        parts.append(syntax.Embedded("javascript", listener.encode(), _line_at(markup, handler.start(1))))
    return syntax.Block(parts)


def translate_package_json(source: bytes) -> Node:
    """Translate a package.json to the commands that npm runs unasked."""
    try:
        scripts = json.loads(source)["scripts"]
        commands = {name: scripts[name].encode(errors="replace") for name in _RUN_BY_INSTALLING if name in scripts}
    except (ValueError, LookupError, TypeError, AttributeError):
        return syntax.NOTHING
    lines = {name: _line_at(source, source.find(f'"{name}"'.encode())) for name in commands}
    return syntax.Block([syntax.Embedded("shell", command, lines[name]) for name, command in commands.items()])
