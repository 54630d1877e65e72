"""The files inside Windows installers, compiled AutoIt scripts and self-extracting archives."""

import contextlib
import importlib
import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pefile

from blastcell.intake._formats import rar, seven_zip, zip
from blastcell.intake._formats.entries import DamagedError, Entry, ExpansionError, Keys, LockedError, remainder
from blastcell.intake._identifying.types import COMPOUND_START, MSI, known_type

NSIS = "NSIS installer"
INNO = "Inno Setup installer"
AUTOIT = "compiled AutoIt script"
SELF_EXTRACTING = "self-extracting archive"
TYPES = (NSIS, INNO, AUTOIT, SELF_EXTRACTING, MSI)

# For each type: the module of Binary Refinery's unit, its name, and what it adds that is no file of the installer.
_UNITS = {
    NSIS: ("archive.xtnsis", "xtnsis", r"setup\.bin"),
    INNO: ("archive.xtinno", "xtinno", r"meta/(?!setup\.json).*|embedded/(images/.*|script\.bin)"),
    AUTOIT: ("a3x", "a3x", r""),
    MSI: ("msi", "xtmsi", r"Meta/.*|MsiTables\.json|MsiTables/(?!CustomAction\.).*"),
}
_AUTOIT_MARK = b"\x99\x4c\x53\x0a\x86\xd6\x48\x7dAU3!EA0"
_NSIS_MARK = b"\xef\xbe\xad\xdeNullsoftInst"
_INNO_MARK = b"Inno Setup Setup Data ("
_ARCHIVE = re.compile(rb"7z\xbc\xaf\x27\x1c\0|Rar!\x1a\x07(?:\0|\x01\0)")
_CABINET = re.compile(rb"MSCF\0\0\0\0(.{4})\0\0\0\0.{4}\0\0\0\0\x03\x01", re.DOTALL)
_MAX_CABINETS = 16


def _overlay(data: bytes) -> tuple[int, int]:
    """Return where the data lies that follows a program's sections. Its signature does not count."""
    try:
        image = pefile.PE(data=data, fast_load=True)
    except pefile.PEFormatError:
        return len(data), len(data)
    start = max((one.PointerToRawData + one.SizeOfRawData for one in image.sections), default=len(data))
    signatures = (one for one in image.OPTIONAL_HEADER.DATA_DIRECTORY if one.name.endswith("SECURITY"))
    return start, next((one.VirtualAddress for one in signatures if one.VirtualAddress >= start), len(data))


def installer_type(data: bytes) -> str | None:
    """Return the type of an installer, or None for any other file."""
    if data.startswith(COMPOUND_START):
        return MSI if known_type(data) == MSI else None
    if not data.startswith(b"MZ"):
        return None
    start, end = _overlay(data)
    if data.find(_NSIS_MARK, start, end) >= 0:
        return NSIS
    if data.find(_INNO_MARK, start, end) >= 0:
        return INNO
    if _AUTOIT_MARK in data:
        return AUTOIT
    has_an_archive = _ARCHIVE.search(data, start, end) or _CABINET.search(data) or zip.directory(data)
    return SELF_EXTRACTING if has_an_archive else None


@contextlib.contextmanager
def _named_errors() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise ExpansionError from error
    except Exception as error:
        if "Password" in type(error).__name__:
            raise LockedError from error
        raise DamagedError(f"it is corrupt, or of a version that cannot be read ({type(error).__name__})") from error


def _blocks(result: Any) -> Iterator[bytes]:
    with _named_errors():
        content = bytes(result.get_data())
    result.release()
    yield content


def unpacked_by_refinery(data: bytes, kind: str, **options: object) -> list[Any]:
    """List the results of Binary Refinery's unit for a type. It is loaded only now, since few samples need it."""
    module, name, _ = _UNITS[kind]
    unit = getattr(importlib.import_module(f"refinery.units.formats.{module}"), name)
    with _named_errors():
        return list(unit(**options).unpack(bytearray(data)))


def _by_refinery(data: bytes, kind: str, keys: Keys) -> Iterator[Entry]:
    options = {"pwd": keys.passwords[0].encode()} if kind == INNO and keys.passwords else {}
    for result in unpacked_by_refinery(data, kind, **options):
        if not re.fullmatch(_UNITS[kind][2], result.path):
            # An installer may name any folder of the machine. Here the path stays inside it.
            path = result.path.replace("\\", "/").replace(":", "")
            yield Entry("/".join(part for part in path.split("/") if part not in ("", "..")), 0, _blocks(result))


def _of_self_extractor(data: bytes, keys: Keys) -> Iterator[Entry]:
    start, end = _overlay(data)
    if found := _ARCHIVE.search(data, start, end):
        yield from remainder(data, start, found.start())  # It says what to run.
        archive = data[found.start() : end]
        is_a_rar = archive.startswith(b"Rar")
        yield from rar.entries({".rar": archive}, keys) if is_a_rar else seven_zip.entries({"": archive}, keys)
    elif directory := zip.directory(data):
        first = min((member.header_offset for member in directory.members), default=start)
        yield from remainder(data, start, first)
        yield from (entry for entry in zip.entries(data[: max(end, directory.end)], keys) if not entry.is_remainder)
    else:
        for cabinet in islice(_CABINET.finditer(data), _MAX_CABINETS):
            (size,) = struct.unpack("<I", cabinet[1])
            yield from seven_zip.entries({"": data[cabinet.start() : cabinet.start() + size]}, keys)


def entries(data: bytes, kind: str, keys: Keys) -> Iterator[Entry]:
    return _of_self_extractor(data, keys) if kind == SELF_EXTRACTING else _by_refinery(data, kind, keys)
