"""JavaScript for Node, as CommonJS or as a module. Node tells the two apart by the file's suffix."""

import re
from dataclasses import replace

from blastcell.platforms.kind import Kind, Language

_WINDOW = 65536
_MODULE_SYNTAX = r"import\b[^\n]{0,200}\bfrom ?['\"]|import ?['\"]|export (default|const|function|async|class)\b"
_MODULE_LINE = re.compile(rf"^[ \t]*({_MODULE_SYNTAX})".encode(), re.MULTILINE)


def _dialect(script: bytes) -> str | None:
    return NODE_MODULE.name if _MODULE_LINE.search(script[:_WINDOW]) else None


NODE = Kind(
    name="node",
    language=Language(
        type="JavaScript",
        interpreters="node(js)?",
        only_reads="-c|--check",
        suffixes="c?js",
        signs=r"(const|let|var) [\w${\[][^\n]{0,200}=|require\(['\"][^\n]{1,80}\)[.;(]"
        r"|console\.(log|error)\(|module\.exports"
        r"|[(!]?(async )?function\b[ *\w$]{0,80}\([^)\n]|\((async ?)?\(\) ?=>|\(function ?\("
        r"|process\.\w+[.(]|['\"]use strict|fetch\(|" + _MODULE_SYNTAX,
        wants_utf8=True,
        dialect=_dialect,
    ),
    profile="node",
    argv=("/usr/bin/node",),
    suffix=".js",
    program="node",
    takes_a_script=True,
    sign="read",
    cannot_load=r"^(SyntaxError|ReferenceError): |^Error( \[\w+\])?: Cannot find (module|package)|^Error \[ERR_\w+\]",
    uncaught_code=1,
    uncaught=r"^Node\.js v\d|^at .*\(node:internal/",
)
NODE_MODULE = replace(
    NODE, name="node-module", language=Language(type="JavaScript", suffixes="mjs", wants_utf8=True), suffix=".mjs"
)
