"""Static facts about a sample. If one parser fails, only its own facts are lost."""

import ctypes
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pefile
import tlsh
from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

from blastcell.intake._identifying.pe import exports
from blastcell.intake._identifying.types import COMPOUND_START
from blastcell.intake._signatures.signed_files import may_be_signed
from blastcell.intake._static_facts import _manifests
from blastcell.intake._static_facts._hidden_strings import hidden_strings
from blastcell.intake._static_facts._toolchain import toolchain
from blastcell.model.display import one_line, timestamp, to_text
from blastcell.model.intake import Examined
from blastcell.model.results import gaps
from blastcell.model.results.programs import Signature
from blastcell.model.results.proofs import Read
from blastcell.model.results.report import Section, Static
from blastcell.platforms.version_resource import version_resource

_MAX_SECTIONS = 100
_MAX_NAMES = 1000
_MAX_STRINGS = 1000
_SEARCHED_BYTES = 16 << 20
_ENTROPY_BYTES = 1 << 20
_SSDEEP_BYTES = 148
_PACKED_ENTROPY = 7.2
_PACKER_SECTIONS = re.compile(r"UPX\d|\.(aspack|adata|MPRESS\d|themida|vmp\d|petite|nsp\d|enigma\d)")
Facts = dict[str, Any]


def entropy(data: bytes) -> float:
    """Return the entropy in bits per byte, of at most a mebibyte that is taken evenly from the data."""
    sampled = data[:: len(data) // _ENTROPY_BYTES // 2 * 2 + 1]
    return round(sum(n / len(sampled) * math.log2(len(sampled) / n) for n in Counter(sampled).values()), 2)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(one_line(name, 200) for name in itertools.islice(filter(None, names), _MAX_NAMES))


def _part(data: bytes, start: int, size: int) -> bytes:
    return data[start : start + size]


def _section(name: str, content: bytes, size: int, *access: object) -> Section:
    letters = "".join(letter if allowed else "-" for letter, allowed in zip("rwx", access, strict=True))
    return Section(one_line(name, 60), min(size, 2**53), entropy(content), letters)


def _packing(sections: Iterable[Section], data: bytes) -> Iterable[str]:
    if b"UPX!" in data[:4096] or b"UPX!" in data[-4096:]:
        yield "Packed with UPX"
    for section in sections:
        if _PACKER_SECTIONS.fullmatch(section.name):
            yield f"{section.name} is a packer's name for a section"
        if section.access.endswith("x") and section.entropy > _PACKED_ENTROPY:
            yield f"The code in {section.name} looks compressed or encrypted"
        if section.access.endswith("wx"):
            yield f"{section.name} is both writable and executable"


class _SegmentsOnly(ELFFile):
    """An ELF file as the kernel sees it, without its section headers."""

    def _parse_elf_header(self) -> Any:
        header = super()._parse_elf_header()
        header.e_shoff = header.e_shnum = header.e_shstrndx = 0
        return header


def _elf_section(data: bytes, header: Any) -> Section:
    takes_no_room = header["sh_type"] == "SHT_NOBITS"
    content = b"" if takes_no_room else _part(data, header["sh_offset"], header["sh_size"])
    flags = header["sh_flags"]
    return _section(header.name, content, header["sh_size"], flags & 2, flags & 1, flags & 4)


def _elf_sections(data: bytes) -> tuple[list[Section], list[str]]:
    """Return the sections of an ELF file, and any signs that they are damaged or missing."""
    try:
        headers = itertools.islice(ELFFile(io.BytesIO(data)).iter_sections(), 1, _MAX_SECTIONS)
        found = [_elf_section(data, header) for header in headers]
    except (ELFError, OverflowError, ValueError, AssertionError):
        return [], ["Its section headers are damaged"]
    return found, [] if found else ["It has no section headers"]


def _elf(data: bytes) -> Facts:
    if data[18:20] in (b"\3\0", b">\0"):  # x86 runs whatever its width and byte order claim to be
        data = data[:4] + (b"\1\1" if data[18] == 3 else b"\2\1") + data[6:]
    image = _SegmentsOnly(io.BytesIO(data))
    header = {
        "machine": image.get_machine_arch(),
        "width": f"{image.elfclass}-bit, {'little' if image.little_endian else 'big'}-endian",
        "type": str(image["e_type"]).removeprefix("ET_"),
        "entry point": hex(image["e_entry"]),
        "linking": "static",
    }
    loaded = list[Section]()
    imported = list[str]()
    exported = list[str]()
    for one in itertools.islice(image.iter_segments(), _MAX_SECTIONS):
        if isinstance(one, InterpSegment):
            header |= {"linking": "dynamic", "loader": one_line(one.get_interp_name(), 200)}
        elif isinstance(one, DynamicSegment):
            if needed := [tag.needed for tag in one.iter_tags("DT_NEEDED")]:  # type: ignore[attr-defined]
                header |= {"linking": "dynamic", "libraries": one_line(", ".join(needed), 2000)}
            for symbol in itertools.islice(
                one.iter_symbols() if any(one.iter_tags("DT_SYMTAB")) else (), 2 * _MAX_NAMES
            ):
                (imported if symbol["st_shndx"] == "SHN_UNDEF" else exported).append(symbol.name)
        elif one["p_type"] == "PT_LOAD":
            content = _part(data, one["p_offset"], one["p_filesz"])
            flags = one["p_flags"]
            loaded.append(
                _section(f"segment {len(loaded) + 1}", content, one["p_memsz"], flags & 4, flags & 2, flags & 1)
            )
    listed, signs = _elf_sections(data)
    sections = listed or loaded
    signs += _packing(sections, data)
    return {
        "header": header,
        "sections": tuple(sections),
        "imports": _names(imported),
        "exports": _names(exported),
        "signs": tuple(signs),
    }


def _pe(data: bytes) -> Facts:
    image = pefile.PE(data=data, fast_load=True)
    image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
    header = {
        "machine": str(pefile.MACHINE_TYPE.get(image.FILE_HEADER.Machine, "unknown")).removeprefix(
            "IMAGE_FILE_MACHINE_"
        ),
        "subsystem": str(pefile.SUBSYSTEM_TYPE.get(image.OPTIONAL_HEADER.Subsystem, "unknown")).removeprefix(
            "IMAGE_SUBSYSTEM_"
        ),
        "linked, by its own account": timestamp(image.FILE_HEADER.TimeDateStamp),
        "entry point": hex(image.OPTIONAL_HEADER.AddressOfEntryPoint),
        "imphash": image.get_imphash() or "none",
    }
    sections = tuple(
        _section(to_text(one.Name.rstrip(b"\0")), one.get_data(), one.Misc_VirtualSize,
                 one.IMAGE_SCN_MEM_READ, one.IMAGE_SCN_MEM_WRITE, one.IMAGE_SCN_MEM_EXECUTE)
        for one in image.sections[:_MAX_SECTIONS]
    )  # fmt: skip
    imported = (
        f"{to_text(library.dll)}!{to_text(one.name) if one.name else f'#{one.ordinal}'}"
        for library in getattr(image, "DIRECTORY_ENTRY_IMPORT", ())
        for one in library.imports
    )
    signs = tuple(_packing(sections, data))
    return {
        "header": header,
        "sections": sections,
        "imports": _names(imported),
        "exports": _names(exports(image)),
        "version": version_resource(image),
        "signs": signs,
    }


def _strings(data: bytes) -> Facts:
    def found(pattern: bytes, encoding: str) -> tuple[str, ...]:
        matches = itertools.islice(re.finditer(pattern, data[:_SEARCHED_BYTES]), 20 * _MAX_STRINGS)
        return tuple(dict.fromkeys(match[0].decode(encoding) for match in matches))[:_MAX_STRINGS]

    return {"strings": found(rb"[ -~]{6,200}", "ascii"), "wide_strings": found(rb"(?:[ -~]\0){6,200}", "utf-16-le")}


def _ssdeep(data: bytes) -> str | None:
    """Compute the ssdeep hash with its C library. The one in Python takes seconds for each megabyte."""
    digest = ctypes.create_string_buffer(_SSDEEP_BYTES)
    has_failed = ctypes.CDLL("libfuzzy.so.2").fuzzy_hash_buf(data, len(data), digest)
    return None if has_failed else digest.value.decode()


def _hashes(data: bytes) -> Facts:
    digest = tlsh.hash(data)  # Under 50 bytes, or with too little variety, there is none.
    return {"tlsh": digest if digest.startswith("T1") else None, "ssdeep": _ssdeep(data), "entropy": entropy(data)}


def _toolchain(data: bytes) -> Facts:
    compiler, build = toolchain(data)
    return {"compiler": compiler, "build": build}


def _hidden_strings(data: bytes) -> Facts:
    return {"hidden_strings": hidden_strings(data)}


_PARSERS = (
    ("hashes", b"", _hashes),
    ("strings", b"", _strings),
    ("ELF headers", b"\x7fELF", _elf),
    ("PE headers", b"MZ", _pe),
    ("toolchain", (b"\x7fELF", b"MZ"), _toolchain),
    ("hidden strings", (b"\x7fELF", b"MZ", *_manifests.MACH_O_STARTS), _hidden_strings),
    ("manifest", b"PK", _manifests.of_zip),
    ("tables", COMPOUND_START, _manifests.of_msi),
    ("Mach-O header", _manifests.MACH_O_STARTS, _manifests.of_mach_o),
)


def examine(data: bytes) -> Examined:
    """Gather the static facts. A signature is verified later, with the admin's certificates."""
    facts = Facts()
    failures = []
    for what, start, parse in _PARSERS:
        try:
            if data.startswith(start) and (start != b"MZ" or b"\0" in data[:256]):
                facts |= parse(data)
        except Exception as error:  # noqa: BLE001 - a crafted file can make a parser raise anything
            failures.append(gaps.STATIC_FAILED.gap(f"Its {what} could not be read: {one_line(repr(error), 200)}."))
    return Examined(
        Static(**facts, signature=Signature("none")),
        tuple(failures),
        None if failures else Read("its headers were read"),
        may_be_signed(data),
    )
