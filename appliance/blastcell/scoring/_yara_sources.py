"""Compiling YARA files. Rules may use those in their set's other files, and a broken rule does not stop the rest."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import yara

from blastcell.model.rules import RuleFile

# The variables that public rule sets expect their scanner to define.
EXTERNALS = dict.fromkeys(("filename", "filepath", "extension", "filetype", "owner"), "")
_NOT_CODE = re.compile(
    r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/|(?:(?<==)|(?<=matches))[ \t]*/(?![/*])(?:\\.|[^/\\\n])+/', re.DOTALL
)
_PART = re.compile(
    r"\b(?:(?:(?:private|global)\s+)*rule\s+(\w+)|import(?=\s)|include(?=\s))"
    # A rule whose keyword is mistyped, as in `Rule name {`, is a part too, so that it alone takes the blame.
    r"|^(?i:(?:private|global)[ \t]+)*(?i:rule)[ \t]+(\w+)(?=[\w\s:]*\{)",
    re.MULTILINE,
)
_RULE_ON_ITS_LINE = re.compile(r"^[ \t]*((private|global)\s+)*rule\s+\w+[\w\s:]*\{", re.MULTILINE)
_INCLUDE = re.compile(r'include\s*"([^"\n]*)"')
_ERROR = re.compile(r"line (\d+): (.*)", re.DOTALL)
_UNDEFINED = re.compile(r'undefined identifier "(\w+)(\*?)"')
_MAX_ATTEMPTS = 300


class _Part(NamedTuple):
    """A rule, or an import or an include, which have no name. It lasts until the next part."""

    name: str
    start: int
    end: int


class Source(NamedTuple):
    """A compiled YARA file.

    `text` compiles by itself, and `repaired` is the file with its broken rules commented out.
    """

    text: str
    rules: yara.Rules
    repaired: str
    problems: list[str]


def compile_sources(sources: dict[str, str]) -> yara.Rules:
    """Compile sources, which are given by namespace. Nothing is ever read from the disk."""
    return yara.compile(sources=sources, externals=EXTERNALS, includes=False)


def _code_only(text: str) -> str:
    """Return a text of the same length, with blanks in place of comments, strings and regular expressions."""
    return _NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def _parts(text: str) -> list[_Part]:
    starts = list(_PART.finditer(_code_only(text)))
    ends = [*(found.start() for found in starts[1:]), len(text)]
    return [_Part(found[1] or found[2] or "", found.start(), end) for found, end in zip(starts, ends, strict=False)]


def _without_nul(text: str) -> str:
    """Escape zero bytes, which YARA would take for the end of the file. In a string they keep their meaning."""
    return text.rstrip("\0\n \t").replace("\0", r"\x00") + "\n"


def _without_open_comments(text: str, problems: list[str]) -> str:
    """End each comment that was never closed before the next rule. YARA would silently drop all that follows."""
    while (start := _code_only(text).find("/*")) >= 0:
        line = text.count("\n", 0, start) + 1
        problems.append(f"line {line}: a comment begins with /* and is never closed")
        following = _RULE_ON_ITS_LINE.search(text, start)
        end = following.start() if following else len(text)
        text = _commented_out(text, start, end)
    return text


def _commented_out(text: str, start: int, end: int) -> str:
    """Comment out a span of text. Its lines keep their numbers, unless the next rule begins on its last line."""
    lines = text[start:end].rstrip().split("\n")
    after = text[start + len(text[start:end].rstrip()) :]
    return text[:start] + "\n".join(f"// {line}" for line in lines) + (after if after[:1] == "\n" else f"\n{after}")


class RuleSet:
    """The YARA files of one set. All are loaded anyway, so an include only says that a file must exist."""

    def __init__(self, files: Sequence[RuleFile]) -> None:
        self._files = files
        self._names = {posixpath.basename(file.path).lower() for file in files}

    @cached_property
    def _shared(self) -> dict[str, str]:
        """Map each rule's name to a private copy of its text, which other files can use in their conditions."""
        shared: dict[str, str] = {}
        for text in (_without_nul(file.text) for file in self._files):
            for part in _parts(text):
                rule = re.sub(r"\A((private|global)\s+)*", "private ", text[part.start : part.end])
                shared.setdefault(part.name, rule + "\n")
        return shared

    def _without_includes(self, text: str) -> str:
        for part in _parts(text) if "include" in text else ():
            named = _INCLUDE.match(text, part.start)
            name = re.sub(r"[^\w.+-]", "_", re.split(r"[/\\]", named[1])[-1], flags=re.ASCII) if named else ""
            if named and name.lower() in self._names:
                text = text[: named.start()] + " " * len(named[0]) + text[named.end() :]
        return text

    def _provider(self, message: str, own: list[_Part], borrowed: list[str]) -> str | None:
        """Return the text that defines the name that an error misses: an import, or rules of another file."""
        if not (missing := _UNDEFINED.search(message)):
            return None
        name, is_a_prefix = missing.groups()
        if name in yara.modules:
            text = f'import "{name}"\n'
        else:
            names = [one for one in self._shared if one.startswith(name)] if is_a_prefix else [name]
            foreign = [one for one in names if one not in {part.name for part in own}]
            text = "".join(self._shared.get(one, "") for one in foreign)
        return text if text and text not in borrowed else None

    def _is_sound(self, before: str, text: str) -> bool:
        try:
            compile_sources({"part": before + self._without_includes(text)})
        except yara.Error:
            return False
        return True

    def source_of(self, file: RuleFile) -> Source:
        """Compile a file without its broken rules. Raise ValueError, with the first problem, if that is impossible."""
        problems: list[str] = []
        repaired = _without_open_comments(_without_nul(file.text), problems)
        borrowed: list[str] = []
        asked_by = 0  # the line that needed what was last borrowed
        before_that = ""
        for _ in range(_MAX_ATTEMPTS):
            before = "".join(borrowed)
            text = before + self._without_includes(repaired)
            try:
                return Source(text, compile_sources({file.label: text}), repaired, problems)
            except yara.Error as error:
                if not (located := _ERROR.match(str(error))):
                    raise ValueError(str(error)) from error
            line = int(located[1]) - before.count("\n")
            if line > 0:
                asked_by = line
                before_that = before
            parts = _parts(repaired)
            if provider := self._provider(located[2], parts, borrowed):
                borrowed.insert(0, provider)
                continue
            borrowed.clear()
            part = _to_blame(repaired, parts, asked_by, partial(self._is_sound, before_that))
            reason = "the file that it includes is not in its set" if "include" in located[2] else located[2]
            problems.append(f"line {asked_by}: {f'in the rule {part.name}: ' if part.name else ''}{reason}")
            repaired = _commented_out(repaired, part.start, part.end)
        raise ValueError(problems[0] if problems else "its rules depend on too many others")


def _end_of_braces(code: str) -> int:
    """Return the offset after the brace that closes the first one, or 0 if none does."""
    depth = 0
    for brace in re.finditer(r"[{}]", code):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return 0


def _to_blame(text: str, parts: list[_Part], line: int, is_sound: Callable[[str], bool]) -> _Part:
    """Find the part that caused an error in a line.

    A line may hold several parts, and YARA notices an unclosed part only at the next one. So each is tried.
    """
    end = sum(len(one) + 1 for one in text.split("\n")[: max(1, line)])
    start = text.rfind("\n", 0, end - 1)
    pieces = [_Part("", 0, parts[0].start if parts else len(text)), *parts]
    suspects = [part for part in pieces if part.start < end and part.end >= start and part.end > part.start]
    blamed = next((part for part in suspects[:-1] if not is_sound(text[: part.end])), suspects[-1])
    closed_at = blamed.start + _end_of_braces(_code_only(text[blamed.start : blamed.end]))
    is_after_its_end = blamed.name and closed_at > blamed.start and is_sound(text[:closed_at])
    return _Part("", closed_at, blamed.end) if is_after_its_end else blamed
