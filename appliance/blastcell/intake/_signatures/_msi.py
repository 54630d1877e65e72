"""The signature of a Windows Installer package, which covers its streams in the order of their names."""

import hashlib
import io
import struct
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import olefile

SIGNATURE = "\x05DigitalSignature"
_DIGEST_OF_METADATA = "\x05MsiDigitalSignatureEx"


def _children(storage: Any) -> list[Any]:
    is_the_root = storage.entry_type == olefile.STGTY_ROOT
    signed = (one for one in storage.kids if not (is_the_root and one.name in (SIGNATURE, _DIGEST_OF_METADATA)))
    return sorted(signed, key=lambda one: one.name_utf16)


def _class_id(entry: Any) -> bytes:
    return uuid.UUID(entry.clsid).bytes_le if entry.clsid else bytes(16)


def _contents(package: olefile.OleFileIO, storage: Any, path: list[str]) -> Iterator[bytes]:
    for entry in _children(storage):
        if entry.entry_type == olefile.STGTY_STREAM:
            yield package.openstream([*path, entry.name]).read()
        else:
            yield from _contents(package, entry, [*path, entry.name])
    yield _class_id(storage)


def _metadata(entry: Any) -> Iterator[bytes]:
    is_the_root = entry.entry_type == olefile.STGTY_ROOT
    yield b"" if is_the_root else entry.name_utf16
    yield struct.pack("<I", entry.size) if entry.entry_type == olefile.STGTY_STREAM else _class_id(entry)
    yield struct.pack("<I", entry.dwUserFlags)
    yield b"" if is_the_root else struct.pack("<QQ", entry.createTime, entry.modifyTime)
    for child in _children(entry):
        yield from _metadata(child)


def _past_the_last_sector(package: olefile.OleFileIO, data: bytes) -> bytes:
    """Return what was appended to a package. Java would run a JAR there, and the signature would still hold."""
    used = max(number for number, following in enumerate(package.fat) if following != olefile.FREESECT)
    return data[(used + 2) * package.sectorsize :]


def signature_in(data: bytes) -> tuple[bytes, Callable[[str, bytes], bool], bytes] | None:
    """Return the fields of a SignedFile, or None if this is no signed package."""
    package = olefile.OleFileIO(io.BytesIO(data))
    if not package.exists(SIGNATURE):
        return None

    def has_digest(algorithm: str, signed: bytes) -> bool:
        digest = hashlib.new(algorithm)
        if package.exists(_DIGEST_OF_METADATA):
            of_metadata = hashlib.new(algorithm, b"".join(_metadata(package.root))).digest()
            if of_metadata != package.openstream(_DIGEST_OF_METADATA).read():
                return False
            digest.update(of_metadata)
        for content in _contents(package, package.root, []):
            digest.update(content)
        return digest.digest() == signed

    return package.openstream(SIGNATURE).read(), has_digest, _past_the_last_sector(package, data)
