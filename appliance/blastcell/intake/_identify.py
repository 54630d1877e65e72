"""What a sample is, judged by its content alone, and how to start it."""

import struct

from blastcell.intake._scripts import identify_script
from blastcell.model._job import Identity

_ELF_MACHINES = {
    2: "SPARC", 3: "i386", 4: "m68k", 8: "MIPS", 20: "PowerPC", 21: "PowerPC64", 40: "ARM", 42: "SH4",
    43: "SPARC V9", 62: "x86-64", 183: "AArch64", 243: "RISC-V",
}  # fmt: skip
_ELF_KINDS = {1: "object file", 2: "program", 3: "program", 4: "core dump"}
_SIGNATURES = {
    b"MZ": "Windows program",
    b"PK\x03\x04": "zip archive",
    b"7z\xbc\xaf\x27\x1c": "7z archive",
    b"Rar!\x1a\x07": "RAR archive",
    b"\x1f\x8b": "gzip data",
    b"BZh": "bzip2 data",
    b"\xfd7zXZ\0": "xz data",
    b"\x28\xb5\x2f\xfd": "zstd data",
    b"!<arch>\n": "Debian package or ar archive",
    b"%PDF-": "PDF document",
    b"\xd0\xcf\x11\xe0": "Office document",
    b"\x89PNG": "PNG picture",
    b"\xff\xd8\xff": "JPEG picture",
    b"GIF8": "GIF picture",
    b"\xcf\xfa\xed\xfe": "Mach-O program",
    b"\0asm": "WebAssembly module",
    b"<?php": "PHP script",
}


def _identify_elf(data: bytes) -> Identity:
    if len(data) < 52:
        return Identity("ELF file, cut short", None)
    # Linux ignores the byte-order field, and malware falsifies it, so x86 is looked for first.
    kind, machine = struct.unpack_from("<HH", data, 16)
    runs_here = machine in (3, 62)
    if not runs_here and data[5] == 2:
        kind, machine = struct.unpack_from(">HH", data, 16)
    name = f"ELF {_ELF_MACHINES.get(machine, f'machine {machine}')} {_ELF_KINDS.get(kind, 'file')}"
    return Identity(name, () if runs_here and kind in (2, 3) else None)


def identify(data: bytes) -> tuple[Identity, bytes]:
    """Return the sample's identity and the bytes to run, which differ only if the identity lists adaptations."""
    if data.startswith(b"\x7fELF"):
        return _identify_elf(data), data
    if data[257:262] == b"ustar":
        return Identity("tar archive", None), data
    for signature, name in _SIGNATURES.items():
        # The short signatures are also how a line of text may begin.
        if data.startswith(signature) and (len(signature) > 3 or not data[:256].isascii() or b"\0" in data[:256]):
            return Identity(name, None), data
    return identify_script(data)
