"""Parsing source in any of the languages that are read."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
import tree_sitter_javascript
import tree_sitter_perl
import tree_sitter_php
import tree_sitter_powershell
import tree_sitter_python
import tree_sitter_ruby
import tree_sitter_typescript
from tree_sitter import Language, Parser
from tree_sitter import Node as Parsed

from blastcell.source._languages.embedded import translate_package_json, translate_page
from blastcell.source._languages.javascript import JavaScript
from blastcell.source._languages.perl import Perl
from blastcell.source._languages.php import Php
from blastcell.source._languages.powershell import PowerShell
from blastcell.source._languages.python import Python
from blastcell.source._languages.ruby import Ruby
from blastcell.source._languages.shell import Shell
from blastcell.source._languages.translator import Translator, line_of
from blastcell.source.syntax import Node

_GRAMMARS: dict[str, tuple[Callable[[], object], type[Translator]]] = {
    "shell": (tree_sitter_bash.language, Shell),
    "python": (tree_sitter_python.language, Python),
    "javascript": (tree_sitter_javascript.language, JavaScript),
    "typescript": (tree_sitter_typescript.language_typescript, JavaScript),
    "tsx": (tree_sitter_typescript.language_tsx, JavaScript),
    "perl": (tree_sitter_perl.language, Perl),
    "ruby": (tree_sitter_ruby.language, Ruby),
    "php": (tree_sitter_php.language_php, Php),
    "powershell": (tree_sitter_powershell.language, PowerShell),
}
_HOLDERS = {"html": translate_page, "package.json": translate_package_json}
LANGUAGES = tuple(_GRAMMARS)


class Translation(NamedTuple):
    """A file's syntax, and the line and the text of each stretch that the parser could not make sense of."""

    root: Node
    errors: list[tuple[int, bytes]]


@cache
def parser_for(language: str) -> Parser:
    with warnings.catch_warnings(action="ignore"):  # One grammar still hands itself over in the older way.
        return Parser(Language(_GRAMMARS[language][0]()))


def _errors(node: Parsed) -> list[Parsed]:
    if node.is_error:
        return [node]
    return [error for child in node.children if child.has_error for error in _errors(child)]


def translate(language: str, source: bytes) -> Translation:
    """Parse source, and translate it. Source that is nested too deeply raises RecursionError."""
    if language in _HOLDERS:
        return Translation(_HOLDERS[language](source), [])
    root = parser_for(language).parse(source).root_node
    errors = [(line_of(error), source[error.start_byte : error.end_byte]) for error in _errors(root)]
    return Translation(_GRAMMARS[language][1](source).translate(root), errors)
