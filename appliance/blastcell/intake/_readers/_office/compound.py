"""Compound files: older documents, locked ones of any age, and the objects that documents embed."""

import io
import re

import msoffcrypto
import olefile
from oletools import oleobj
from oletools.common.clsid import KNOWN_CLSIDS

from blastcell.intake._identifying.types import COMPOUND_START
from blastcell.intake._readers._code import read_code
from blastcell.intake._readers._office._binary_excel import read_workbook
from blastcell.intake._readers._office._binary_powerpoint import read_presentation
from blastcell.intake._readers._office._binary_word import read_word_document
from blastcell.intake._readers._office._fields import note_remote
from blastcell.intake._readers._office._zipped import read_zipped
from blastcell.intake._readers._office.macros import read_macros
from blastcell.intake._readers._office.strings import wide_strings
from blastcell.intake._readers._pictures import read_pictures_in
from blastcell.intake._readers.notes import Notes, Source

# Excel and PowerPoint try these by themselves, so a file that is locked with one opens with no question.
_DEFAULT_PASSWORDS = ("VelvetSweatshop", "/01Hannes Ruescher/01")
_WITH_PICTURES = ("data", "pictures", "worddocument", "workbook")
_CONTROLS = ("ctls", "\x03ocxname", "\x03ocxdata", "ocxdata")


def read_what_follows(data: bytes, notes: Notes) -> None:
    """Read any data after the last sector that is in use."""
    file = olefile.OleFileIO(io.BytesIO(data))
    used = [number for number, following in enumerate(file.fat) if following != olefile.FREESECT]
    end = (max(used, default=0) + 2) * file.sectorsize
    if end > len(data) + file.sectorsize:
        notes.unread("its end, as it is cut short")
    elif data[end:].strip(b"\xff\0"):
        notes.remainder(data, end, len(data))


def _is_locked(data: bytes) -> bool:
    try:
        return bool(msoffcrypto.OfficeFile(io.BytesIO(data)).is_encrypted())
    except Exception:  # noqa: BLE001 - it raises anything for what is no document, and then there is no lock
        return False


def _unlocked_by(data: bytes, password: str) -> bytes | None:
    file = msoffcrypto.OfficeFile(io.BytesIO(data))
    checked = {"verify_password": True} if file.format == "ooxml" else {}
    try:
        file.load_key(password=password, **checked)
        file.decrypt(output := io.BytesIO())
    except msoffcrypto.exceptions.InvalidKeyError:
        return None
    return output.getvalue()


def _unlocked(source: Source, notes: Notes) -> bytes | None:
    for password in (*_DEFAULT_PASSWORDS, *source.passwords):
        if content := _unlocked_by(source.data, password):
            is_default = password in _DEFAULT_PASSWORDS
            notes.feature("locked", "with the default password" if is_default else "with a password", opened="yes")
            notes.to_scan(content)
            return content
    notes.feature("locked", "with a password", opened="no")
    notes.noted.is_locked = True
    return None


def read_package(data: bytes, notes: Notes, *, has_length: bool) -> None:
    """Read a Package object, which wraps a file of any kind."""
    package = oleobj.OleNativeStream(data, package=not has_length)
    name = re.split(r"[/\\]", package.filename or package.src_path or "")[-1] or "package"
    notes.feature("object", "Package", name=name)
    if package.data:
        notes.embed(name, package.data)
    else:
        notes.active("an object that starts a command")
        read_code(notes, name, "command", package.src_path or "")


class _Streams:
    def __init__(self, file: olefile.OleFileIO, notes: Notes) -> None:
        self._file = file
        self._notes = notes
        self.is_known = False

    def _content(self, path: list[str]) -> bytes:
        return bytes(self._file.openstream(path).read()) if self._file.exists(path) else b""

    def _native(self, content: bytes) -> None:
        is_a_package = content[4:6] == b"\2\0"
        if is_a_package:
            read_package(content, self._notes, has_length=True)
        else:
            self._notes.embed(f"object-{len(self._notes.noted.embedded) + 1}", content[4:])

    def _link(self, content: bytes) -> None:
        """Read the stream that every object has, where a linked object names its source."""
        for target in wide_strings(content):
            note_remote(self._notes, "object", re.sub(r"^.(?=https?:|script:|\\\\)", "", target))

    def _main(self, name: str, content: bytes, folder: list[str]) -> bool:
        """Read a stream if it makes its folder a document or an object, and tell whether it does."""
        notes = self._notes
        if name == "worddocument":
            read_word_document(content, [self._content([*folder, table]) for table in ("0Table", "1Table")], notes)
        elif name in ("workbook", "book"):
            read_workbook(content, notes)
        elif name == "powerpoint document":
            read_presentation(content, notes)
        elif name == "\x01ole10native":
            self._native(content)
        elif name in ("package", "package_stream") or (name == "contents" and content.startswith(b"%PDF")):
            notes.embed(f"object-{len(notes.noted.embedded) + 1}", content)
        elif name == "equation native":
            notes.active("an Equation Editor object")
            notes.feature("object", "Equation.3")
            self._strings_of(content, "Equation Editor object")
        elif name == "dir" and folder[-1:] == ["VBA"]:
            notes.active("macros")
        else:
            return False
        return True

    def _strings_of(self, content: bytes, name: str) -> None:
        found = (one.decode() for one in re.findall(rb"[ -~]{16,}", content))
        read_code(self._notes, name, "command", "\n".join(found))

    def read(self, path: list[str]) -> None:
        *folder, written = path
        name = written.lower()
        content = self._content(path)
        self._notes.spend(len(content))
        is_main = self._main(name, content, folder)
        self.is_known |= is_main and (not folder or name == "dir")
        if name == "\x01ole":
            self._link(content)
        elif name in _CONTROLS:
            self._notes.active("an ActiveX control")
        elif name in _WITH_PICTURES:
            read_pictures_in(content, self._notes)
        elif not is_main and content.startswith((b"MZ", b"\x7fELF", b"#!", b"PK\3\4", COMPOUND_START)):
            self._notes.embed(re.sub(r"[\0-\x1f]", "", written), content)

    def note_class(self, path: list[str]) -> None:
        known = KNOWN_CLSIDS.get(str(self._file.getclsid(path) if path else self._file.root.clsid).upper(), "")
        is_an_object = len(path) > 1 and path[-2] == "ObjectPool"
        if "CVE" in known or is_an_object or (path and path[-1].startswith("MBD")):
            self._notes.feature("object", known.partition(" (")[0] or "unknown")
        if "CVE" in known and not re.search("Package|Word|Excel|Powerpoint", known, re.IGNORECASE):
            self._notes.active("an object of a class that has been exploited")


def _read_streams(data: bytes, notes: Notes) -> None:
    file = olefile.OleFileIO(io.BytesIO(data))
    streams = _Streams(file, notes)
    for path in file.listdir():
        with notes.part(f"its stream {path[-1]}"):
            streams.read(path)
    for path in ([], *file.listdir(streams=False, storages=True)):
        streams.note_class(path)
    if not streams.is_known:
        notes.unread("its streams, which are of no kind that is known")
    # A presentation keeps its macros as an object, which has become a member.
    if not file.exists("PowerPoint Document") or any("VBA" in path for path in file.listdir()):
        read_macros(data, notes)
    notes.to_scan("\n".join(notes.noted.texts).encode())


def read_office(source: Source, notes: Notes) -> None:
    """Read any Office document, whether it is zipped, compound or locked."""
    data: bytes | None = source.data
    if source.data.startswith(COMPOUND_START):
        with notes.part("its table of sectors"):
            read_what_follows(source.data, notes)
        if _is_locked(source.data):
            data = _unlocked(source, notes)
    if data and data.startswith(COMPOUND_START):
        _read_streams(data, notes)
    elif data:
        read_zipped(source._replace(data=data), notes)
