"""Identifying an ELF file. Only what the kernel reads is used, because malware damages the rest."""

import struct
from collections.abc import Iterator

from blastcell.model.intake import Binary, Outline

_X86 = {3: "i386", 62: "x86-64"}
_OTHER_CPUS = {
    2: "SPARC", 4: "m68k", 8: "MIPS", 18: "SPARC V8+", 20: "PowerPC", 21: "PowerPC64", 22: "S/390", 40: "ARM",
    42: "SH4", 43: "SPARC V9", 183: "AArch64", 243: "RISC-V",
}  # fmt: skip
_OBJECT = 1
_PROGRAM = 2
_SHARED = 3
_CORE = 4
_PT_DYNAMIC = 2
_PT_INTERP = 3
_DT_NEEDED = 1
_DT_SONAME = 14
_DT_FLAGS_1 = 0x6FFFFFFB
_DF_1_PIE = 0x8000000


def _segments(data: bytes, order: str, wide: bool) -> Iterator[tuple[int, bytes]]:
    """Yield the type of each segment, and the start of its content."""
    table, size, count = struct.unpack_from(order + ("32xQ14xHH" if wide else "28xI10xHH"), data.ljust(64, b"\0"))
    entry = struct.Struct(order + ("I4xQ16xQ" if wide else "II8xI"))
    for at in (table + size * number for number in range(min(count, 256))):
        if at + entry.size <= len(data):
            kind, offset, length = entry.unpack_from(data, at)
            yield kind, data[offset : offset + min(length, 8192)]


def _is_library(data: bytes, order: str, wide: bool) -> bool:
    """Tell a library from a position-independent or packed program, which has the same ELF type."""
    segments = dict(_segments(data, order, wide))
    entry = struct.Struct(order + ("QQ" if wide else "II"))
    dynamic = segments.get(_PT_DYNAMIC, b"")
    tags = dict(entry.iter_unpack(dynamic[: len(dynamic) - len(dynamic) % entry.size]))
    if _PT_INTERP in segments or tags.get(_DT_FLAGS_1, 0) & _DF_1_PIE:
        return False
    return _DT_NEEDED in tags or _DT_SONAME in tags or not any(data[24 : 32 if wide else 28])


def _cpu(machine: int, order: str, *, wide: bool) -> str:
    cpu = _X86.get(machine) or _OTHER_CPUS.get(machine, f"machine {machine}")
    if cpu != "MIPS":
        return cpu
    return f"{'MIPS64' if wide else 'MIPS'} {'little' if order == '<' else 'big'}-endian"


def outline_elf(data: bytes) -> Outline:
    if len(data) < 52:
        return Outline("ELF file, cut short")
    # Linux ignores the fields for byte order and width, and malware falsifies them, so x86 is looked for first.
    is_x86 = struct.unpack_from("<H", data, 18)[0] in _X86
    order = ">" if data[5] == 2 and not is_x86 else "<"
    kind, machine = struct.unpack_from(order + "HH", data, 16)
    wide = machine == 62 if is_x86 else data[4] == 2
    cpu = _cpu(machine, order, wide=wide)

    if kind == _OBJECT and b"vermagic=" in data:
        return Outline(f"ELF {cpu} kernel module", Binary("ELF", "module", cpu))
    if kind == _SHARED and _is_library(data, order, wide):
        return Outline(f"ELF {cpu} shared library", Binary("ELF", "library", cpu))
    if kind in (_PROGRAM, _SHARED):
        return Outline(f"ELF {cpu} program", Binary("ELF", "program", cpu))
    return Outline(f"ELF {cpu} " + {_OBJECT: "object file", _CORE: "core dump"}.get(kind, "file"))
