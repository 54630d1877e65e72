"""Word's fields and Excel's formulas: those that fetch or start something."""

import re

from blastcell.intake._readers._code import read_code
from blastcell.intake._readers._links.urls import addresses_in_code, as_url, host_of
from blastcell.intake._readers.notes import Notes
from blastcell.model.results.documents import PICTURE

_TARGET = re.compile(r"""\s*(?:\\+\w\s+)*(?:"([^"]*)"|(\S+))""")
_FETCHING = ("INCLUDETEXT", "INCLUDE", "LINK", "DATABASE", "IMPORT")
_IN_FORMULA = re.compile(r"\b(WEBSERVICE|CALL|EXEC|REGISTER(?:\.ID)?|RTD|DDE|IMAGE|HYPERLINK)\s*\(", re.IGNORECASE)
_DDE_IN_FORMULA = re.compile(r"""^[^"]*[\w']\|\s*['\w]""")
_LITERAL_LINK = re.compile(r'HYPERLINK\s*\(\s*"([^"]*)"\s*(?:[,;]\s*"([^"]*)"\s*)?[,;)]', re.IGNORECASE)


def note_remote(notes: Notes, role: str, target: str) -> None:
    """Note something that a document loads from another host when it is opened. A local file is left out."""
    if url := as_url(target):
        notes.active(f"a remote {role}")
        notes.feature("remote", url, role=role, host=host_of(url))
        notes.link(url, role)


def note_dde(notes: Notes, command: str) -> None:
    notes.active("a DDE link")
    notes.feature("dde", " ".join(command.split()))
    read_code(notes, "DDE link", "command", command)


def quoted_by(instruction: str) -> str | None:
    """Decode a QUOTE field, which gives characters by their numbers to hide them from a search."""
    if numbers := re.fullmatch(r"(?i)\s*QUOTE((?:\s+\d{1,5})+)\s*", instruction):
        return "".join(chr(int(number)) for number in numbers[1].split())
    return None


def read_field(instruction: str, shown: str, notes: Notes) -> None:
    """Read a Word field. `shown` is its result, as a person sees it."""
    named = re.match(r"\s*([A-Za-z]+)(.*)", instruction, re.DOTALL)
    if named is None:
        return
    kind = named[1].upper()
    first = _TARGET.match(named[2])
    target = (first[1] or first[2] or "") if first else ""
    target = target.replace("\\\\", "\\") if "\\\\" in target[2:] else target
    if kind in ("DDE", "DDEAUTO"):
        note_dde(notes, instruction.replace("\\\\", "\\"))
    elif kind == "HYPERLINK":
        notes.link(target, "link", shown)
    elif kind == "INCLUDEPICTURE":
        notes.link(target, PICTURE)
    elif kind in _FETCHING:
        notes.active("a field that includes another file")
        for address in (target, *addresses_in_code(named[2])):
            note_remote(notes, "object", address)
    elif quoted := quoted_by(instruction):
        read_code(notes, "QUOTE field", "command", quoted, layer=1)


class Fields:
    """A tracker of fields as they open and close.

    One field may lie inside another, and give part of its instruction.
    """

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._open: list[list[list[str]]] = []  # for each: its instruction and then, once that has ended, its result

    def begin(self) -> None:
        self._open.append([[]])

    def separate(self) -> None:
        if self._open:
            self._open[-1].append([])

    def add(self, text: str) -> bool:
        """Add text to the open field, and tell whether a person sees that text."""
        if self._open:
            self._open[-1][-1].append(text)
        return not self._open or len(self._open[-1]) > 1

    def end(self) -> None:
        if self._open:
            instruction, *result = map("".join, self._open.pop())
            read_field(instruction, "".join(result), self._notes)
            self.add(quoted_by(instruction) or "".join(result))

    def end_all(self) -> None:
        while self._open:
            self.end()


def read_formula(formula: str, notes: Notes) -> None:
    if _DDE_IN_FORMULA.match(formula):
        note_dde(notes, formula)
    for function in {name.upper() for name in _IN_FORMULA.findall(formula)}:
        literal = _LITERAL_LINK.search(formula) if function == "HYPERLINK" else None
        if literal:
            notes.link(literal[1], "link", literal[2] or "")
        else:
            notes.active(f"a formula with {function}")
            read_code(notes, "formula", "formula", formula)
