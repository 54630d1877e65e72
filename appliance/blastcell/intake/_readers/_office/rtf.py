"""RTF. rtfobj gives its objects, as Word would find them. Its text and fields, and the HTML that Outlook wraps in it,
are read here: the library for that takes seconds over one mail.
"""

import contextlib
import re
from dataclasses import dataclass, replace

from oletools import rtfobj

from blastcell.intake._readers._charsets import decoded
from blastcell.intake._readers._markup import read_html
from blastcell.intake._readers._office._fields import Fields, note_remote
from blastcell.intake._readers._office.strings import note_addresses
from blastcell.intake._readers._pictures import read_pictures_in
from blastcell.intake._readers.notes import Notes, Source

_TOKEN = re.compile(rb"\\([a-zA-Z]{1,250})(-?\d{1,250})? ?|((?:\\'[0-9a-fA-F]{2})+)|\\(.)|([{}])|([^\\{}]+)", re.DOTALL)
_KEPT = {b"template": "template", b"pict": "picture", b"htmltag": "text", b"fldinst": "text", b"sv": "property"}
_SKIPPED = frozenset(
    (b"fonttbl", b"colortbl", b"stylesheet", b"info", b"objdata", b"objclass", b"listtable", b"sn", b"mhtmltag")
)
_BREAKS = {b"par": "\n", b"line": "\n", b"row": "\n", b"cell": " ", b"tab": " "}
_SYMBOLS = {b"\\": "\\", b"{": "{", b"}": "}", b"~": " ", b"_": "-", b"\n": "\n", b"\r": "\n"}
_OBJECT_WORDS = {b"objupdate": "updated", b"objautlink": "linked", b"objlink": "linked", b"objocx": "a control"}


@dataclass
class _Group:
    to: str = "text"  # where its characters go
    is_optional: bool = False
    is_field: bool = False
    is_only_for_rtf: bool = False
    fallback: int = 1  # how many characters stand in for each one of Unicode


class _Text:
    def __init__(self, data: bytes, notes: Notes) -> None:
        self._data = data
        self._notes = notes
        self._fields = Fields(notes)
        self._groups = [_Group()]
        self._code_page = "cp1252"
        self._to_skip = 0
        self._parts: dict[str, list[str]] = {name: [] for name in ("text", "template", "picture", "property")}
        self._is_html = b"\\fromhtml" in data[:500]

    def _add(self, text: str) -> None:
        group = self._groups[-1]
        skipped = min(self._to_skip, len(text))
        self._to_skip -= skipped
        text = text[skipped:]
        is_seen = group.to != "text" or self._is_html or self._fields.add(text)
        if group.to in self._parts and is_seen and not group.is_only_for_rtf:
            self._parts[group.to].append(text)

    def _word(self, word: bytes, number: int | None) -> None:
        group = self._groups[-1]
        if word in _KEPT and group.to != "nowhere":
            group.to = _KEPT[word]
            group.is_only_for_rtf &= word != b"htmltag"
            self._parts[group.to].append("" if group.to == "text" else "\n")
        elif word in _SKIPPED or (group.is_optional and word not in (b"shppict", b"shpinst")):
            group.to = "nowhere"
        group.is_optional = False
        if word == b"field":
            group.is_field = True
            self._fields.begin()
        elif word == b"fldrslt":
            self._fields.separate()
        elif word == b"htmlrtf":
            group.is_only_for_rtf = number != 0
        elif word == b"ansicpg":
            self._code_page = f"cp{number}"
        elif word == b"uc":
            group.fallback = number or 0
        elif word == b"u" and number is not None:
            self._to_skip = 0
            self._add(chr(number % 65536))
            self._to_skip = group.fallback
        elif word in _BREAKS:
            self._add(_BREAKS[word])
        elif word in _OBJECT_WORDS:
            self._notes.active(f"an object that is {_OBJECT_WORDS[word]}")
            if word == b"objupdate":
                self._notes.feature("automatic", "object", when="opening")

    def _brace(self, brace: bytes) -> None:
        self._to_skip = 0
        if brace == b"{":
            self._groups.append(replace(self._groups[-1], is_optional=False, is_field=False))
        elif self._groups.pop().is_field:
            self._fields.end()

    def _parse(self) -> int:
        """Parse the document, and return the offset where it ends."""
        at = 0
        while token := _TOKEN.match(self._data, at):
            at = token.end()
            word, number, escaped, symbol, brace, text = token.groups()
            if word == b"bin":
                at += max(int(number or 0), 0)
            elif word:
                self._word(word, int(number) if number else None)
            elif escaped:
                self._add(decoded(bytes.fromhex(escaped.replace(b"\\'", b"").decode()), self._code_page))
            elif symbol == b"*":
                self._groups[-1].is_optional = True
            elif symbol:
                self._add(_SYMBOLS.get(symbol, ""))
            elif text:
                self._add(decoded(text.translate(None, b"\r\n"), self._code_page))
            else:
                self._brace(brace)
                if len(self._groups) <= 1:
                    return at
        self._notes.unread("its end, as it is cut short")
        return len(self._data)

    def read(self) -> None:
        notes = self._notes
        end = self._parse()
        self._fields.end_all()
        parts = {name: "".join(pieces) for name, pieces in self._parts.items()}
        text = parts["text"].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if self._is_html:
            read_html(text, notes)
        else:
            notes.text(text)
        for template in parts["template"].split("\n"):
            note_remote(notes, "template", template)
        for value in parts["property"].split("\n"):
            if re.match(r"https?://|\\\\", value):
                notes.link(value, "link")
        for picture in parts["picture"].split("\n"):
            with contextlib.suppress(ValueError):
                read_pictures_in(bytes.fromhex(picture), notes)
        notes.remainder(self._data, end, len(self._data))


def _read_objects(data: bytes, notes: Notes) -> None:
    parser = rtfobj.RtfObjParser(data)
    parser.parse()
    for number, found in enumerate(parser.objects, 1):
        kind = (found.class_name or b"unknown").rstrip(b"\0").decode(errors="replace")
        if found.is_package:
            name = re.split(r"[/\\]", found.filename or "")[-1] or f"object-{number}"
            notes.feature("object", "Package", name=name)
            notes.embed(name, found.olepkgdata or found.rawdata)
        else:
            notes.feature("object", kind)
            notes.embed(f"object-{number}", found.oledata or found.rawdata)
        if not found.oledata:
            notes.active("an object that is linked or malformed")
            note_addresses(found.rawdata, notes, "object")


def read_rtf_content(data: bytes, notes: Notes) -> None:
    with notes.part("its text"):
        _Text(data.removeprefix(b"\xef\xbb\xbf").lstrip(), notes).read()
    if b"\\objdata" in data:
        _read_objects(data, notes)


def read_rtf(source: Source, notes: Notes) -> None:
    read_rtf_content(source.data, notes)
    notes.to_scan("\n".join(notes.noted.texts).encode())
