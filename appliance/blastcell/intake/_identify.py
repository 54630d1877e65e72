"""What a sample is, judged by its content alone, and how to start it."""

from blastcell.intake._archives import ARCHIVE_TYPES, TAR, ZIP
from blastcell.intake._elf import identify_elf
from blastcell.intake._mail import MAIL, is_mail
from blastcell.intake._packages import NOT_OPENED, identify_package
from blastcell.intake._scripts import identify_script
from blastcell.intake._windows import identify_pe
from blastcell.model._intake import Identity
from blastcell.model._launchers import UNPACK

_SIGNATURES = {
    b"PK\x03\x04": ZIP,
    b"PK\x05\x06": ZIP,
    b"7z\xbc\xaf\x27\x1c": "7z archive",
    b"Rar!\x1a\x07\0": "RAR archive",
    b"Rar!\x1a\x07\1": "RAR 5 archive",
    b"\x1f\x8b": "gzip data",
    b"BZh": "bzip2 data",
    b"\xfd7zXZ\0": "xz data",
    b"\x28\xb5\x2f\xfd": "zstd data",
    b"!<arch>\ndebian-binary": "Debian package",
    b"!<arch>\n": "ar archive",
    b"\xed\xab\xee\xdb": "RPM package",
    b"MSCF\0": "Windows cabinet",
    b"L\0\0\0\x01\x14\x02\0": "Windows shortcut",
    b"%PDF-": "PDF document",
    b"\xd0\xcf\x11\xe0": "Office document",
    b"{\\rt": "RTF document",
    b"\x89PNG": "PNG picture",
    b"\xff\xd8\xff": "JPEG picture",
    b"GIF87a": "GIF picture",
    b"GIF89a": "GIF picture",
    b"\xcf\xfa\xed\xfe": "Mach-O program",
    b"\xca\xfe\xba\xbe": "Java class or Mach-O program",
    b"\0asm": "WebAssembly module",
    b"\0\x05\x16\x07": "macOS metadata",
    b"\0\0\0\1Bud1": "macOS metadata",
}
_LAUNCHERS = {"Debian package": "deb", "WebAssembly module": "wasi"}


def is_harmless(identity: Identity) -> bool:
    """Whether leaving it unrun, beside a program, takes nothing from a verdict."""
    return identity.type in ("text", "empty file", "macOS metadata") or identity.type.endswith(" picture")


def _is_binary(data: bytes) -> bool:
    return not data[:256].isascii() or b"\0" in data[:256]


def _signature(data: bytes) -> str | None:
    if data[257:262] == b"ustar" and data[256:257] == b"\0":
        return TAR
    for signature, name in _SIGNATURES.items():
        # The short signatures are also how a line of text may begin.
        if data.startswith(signature) and (len(signature) > 3 or _is_binary(data)):
            return name
    return "ISO image" if data[0x8001:0x8006] == b"CD001" and not data.startswith(b"#!") else None


def container_type(data: bytes) -> str | None:
    """How it would be unpacked, even if it is also a package."""
    name = _signature(data)
    return name if name in ARCHIVE_TYPES else MAIL if is_mail(data) else None


def identify(data: bytes) -> tuple[Identity, bytes]:
    """Return the sample's identity and the bytes to run, which differ only if the identity lists adaptations."""
    if data.startswith(b"\x7fELF"):
        return identify_elf(data), data
    if data.startswith(b"MZ") and _is_binary(data):
        return identify_pe(data), data
    if kind := container_type(data):
        return identify_package(data, kind) or Identity(kind, UNPACK), data
    if name := _signature(data):
        if name.endswith(" picture") and b"<?php" in data:
            return Identity(f"PHP script inside a {name.removesuffix(' picture')}", "php"), data
        return Identity(name, _LAUNCHERS.get(name), reason=NOT_OPENED * name.endswith("document")), data
    return identify_script(data) if data else (Identity("empty file"), data)
