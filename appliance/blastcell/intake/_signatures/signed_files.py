"""Where each format keeps its Authenticode signature, and which of its bytes the signature covers."""

import base64
import hashlib
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from blastcell.intake._identifying.types import COMPOUND_START
from blastcell.intake._signatures import _msi, _msix

_CERTIFICATE_TABLE = 4  # its number among a program's data directories
_PE_32_PLUS = b"\x0b\x02"
_CABINET_WITH_A_SIGNATURE = re.compile(rb"MSCF.{32}\x14\0\0\0\0\0\x10\0(.{8})", re.DOTALL)
_CABINET_HEADER_BYTES = 60
# A block is written in the comments of PowerShell, XML, MOF, JScript, VBScript or a Windows Script File.
_COMMENT = r"(?:(?:#|//|''|\*\*) SIG (?:#|//|''|\*\*) |<!-- (?:SIG # )?|/\* (?:SIG # )?|# )"
_LINE_END = r"(?: -->| \*/)?\r?\n"
_SIGNATURE_BLOCK = re.compile(
    rf"\r?\n(?:<signature>\r?\n)?{_COMMENT}Begin signature block{_LINE_END}(.*?)"
    rf"{_COMMENT}End signature block(?:{_LINE_END}|\Z)(?:</signature>\r?\n)?",
    re.DOTALL,
)
_LINE_OF_A_BLOCK = re.compile(rf"{_COMMENT}([A-Za-z0-9+/=]+){_LINE_END}")
_BEGINS_A_BLOCK = "Begin signature block"


class SignedFile(NamedTuple):
    """A file's signature with whatever follows it, and a function that says whether a digest is the file's.

    That function takes the name of the hash and the signed digest. `uncovered` are further bytes that no digest covers.
    """

    signature: bytes
    has_digest: Callable[[str, bytes], bool]
    uncovered: bytes = b""


def _is_digest_of_any(versions: Iterable[Iterable[bytes | memoryview]], algorithm: str, signed: bytes) -> bool:
    """Tell whether a digest is that of any of some contents, each of which is given in pieces."""
    for pieces in versions:
        digest = hashlib.new(algorithm)
        for piece in pieces:
            digest.update(piece)
        if digest.digest() == signed:
            return True
    return False


def _certificate_table(program: bytes) -> tuple[int, int, int] | None:
    """Return where a Windows program notes its table of signatures, where that begins, and its size."""
    try:
        header = struct.unpack_from("<I", program, 0x3C)[0] + 24
        directories = header + (112 if program[header : header + 2] == _PE_32_PLUS else 96)
        entry = directories + 8 * _CERTIFICATE_TABLE
        (count,) = struct.unpack_from("<I", program, directories - 4)
        start, size = struct.unpack_from("<II", program, entry)
    except struct.error:
        return None
    is_a_program = program.startswith(b"MZ") and program[header - 24 : header - 20] == b"PE\0\0"
    return (entry, start, size) if is_a_program and count > _CERTIFICATE_TABLE and start > entry and size else None


def _of_program(data: bytes) -> SignedFile | None:
    if not (table := _certificate_table(data)):
        return None
    entry, start, size = table
    checksum = struct.unpack_from("<I", data, 0x3C)[0] + 88
    view = memoryview(data)
    covered = (view[:checksum], view[checksum + 4 : entry], view[entry + 8 : start], view[start + size :])
    return SignedFile(data[start + 8 : start + size], partial(_is_digest_of_any, [covered]))


def _of_cabinet(data: bytes) -> SignedFile | None:
    if not (header := _CABINET_WITH_A_SIGNATURE.match(data)):
        return None
    (start, _) = struct.unpack("<II", header[1])
    if start < _CABINET_HEADER_BYTES:
        return None
    view = memoryview(data)
    return SignedFile(data[start:], partial(_is_digest_of_any, [(view[:4], view[8:34], view[56:start])]))


def _as_windows_reads_it(data: bytes) -> Iterator[str]:
    """Yield a script's text. Without a byte order mark, the signer's Windows may have read it in either way."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        yield "\ufeff" + data.decode("utf-16", "replace")
    else:
        yield data.decode(errors="surrogateescape")
        yield data.decode("cp1252", "surrogateescape")


def _signed_forms(text: str) -> Iterator[tuple[bytes, ...]]:
    """Yield what is hashed of a script: by PowerShell, and by Windows Script Host, which adds the block's position."""
    if block := _SIGNATURE_BLOCK.search(text):
        before = text[: block.start()]
        after = text[block.end() :].encode("utf-16-le", "surrogatepass")
        yield before.encode("utf-16-le", "surrogatepass"), after
        unmarked = before.removeprefix("\ufeff").encode("utf-16-le", "surrogatepass")
        yield unmarked, after, struct.pack("<I", len(unmarked) // 2)


def _of_script(data: bytes) -> SignedFile | None:
    texts = list(_as_windows_reads_it(data))
    if not (block := _SIGNATURE_BLOCK.search(texts[0])):
        return None
    if _LINE_OF_A_BLOCK.sub("", block[1]):  # Any other line would run, and is not signed.
        return SignedFile(b"", lambda algorithm, signed: False)
    # What follows padding is decoded too, so that it hides nothing.
    written = "".join(_LINE_OF_A_BLOCK.findall(block[1]))
    signature = b"".join(base64.b64decode(part + "==") for part in written.split("=") if len(part) % 4 != 1)
    return SignedFile(signature, partial(_is_digest_of_any, [form for text in texts for form in _signed_forms(text)]))


def may_be_signed(data: bytes) -> bool:
    """Tell quickly whether it is worth looking for a signature."""
    if data.startswith(COMPOUND_START):
        return _msi.SIGNATURE.encode("utf-16-le") in data
    if data.startswith(b"PK"):
        return _msix.SIGNATURE.encode() in data
    in_a_script = any(_BEGINS_A_BLOCK.encode(encoding) in data for encoding in ("ascii", "utf-16-le"))
    return bool(_certificate_table(data) or _CABINET_WITH_A_SIGNATURE.match(data) or in_a_script)


def signed_file(data: bytes, *, is_a_script: bool) -> SignedFile | None:
    """Return a file's signature, or None if it has none."""
    if data.startswith(COMPOUND_START):
        found = _msi.signature_in(data)
    elif data.startswith(b"PK"):
        found = _msix.signature_in(data)
    else:
        return _of_program(data) or _of_cabinet(data) or (_of_script(data) if is_a_script else None)
    return SignedFile(*found) if found else None
