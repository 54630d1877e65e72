"""Macros, scripts and commands: their source, each layer that is encoded in them, and the addresses that they name."""

import base64
import contextlib
import re
import zlib
from collections.abc import Iterator

from blastcell.intake._identifying.editing import undo_editing
from blastcell.intake._identifying.types import GZIP, is_picture, known_type
from blastcell.intake._readers._deobfuscation import simplified
from blastcell.intake._readers._links.urls import addresses_in_code, host_of
from blastcell.intake._readers._script_encoder import decoded_blocks
from blastcell.intake._readers.notes import Notes
from blastcell.model.results.documents import IN_CODE

_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{60,80}\r?\n)++[A-Za-z0-9+/]*+={0,2}|[A-Za-z0-9+/]{16,}+={0,2}")
_HEX = re.compile(r"(?:[0-9A-Fa-f]{2})+")
_READABLE = re.compile(r"[^\x00-\x08\x0e-\x1f\x7f-\x9f\ufffd]{8,}\0*")
_FOR_A_SHELL = ("powershell", "batch", "command")
_MAX_LAYERS = 8
_MAX_INFLATED = 16 << 20
_MIN_FILE = 40
_ANY_HEADER = zlib.MAX_WBITS | 32
_NO_HEADER = -zlib.MAX_WBITS


def as_text(data: bytes) -> str:
    """Decode a script or a page, as an editor on Windows may have saved it."""
    return undo_editing(data)[0].decode(errors="replace")


def _blobs(text: str) -> Iterator[tuple[str, bytes]]:
    for written in dict.fromkeys(_BASE64.findall(text)):
        token = "".join(written.split()).rstrip("=")
        if _HEX.fullmatch(token):
            yield "hex", bytes.fromhex(token)
        elif len(token) % 4 != 1:
            yield "base64", base64.b64decode(token + "==")


def _inflated(data: bytes) -> bytes:
    for header in (_ANY_HEADER, _NO_HEADER):
        with contextlib.suppress(zlib.error):
            stream = zlib.decompressobj(header)
            content = stream.decompress(data, _MAX_INFLATED)
            if stream.eof and not stream.unused_data and len(content) >= _MIN_FILE // 2:
                return content
    return data


def _file_type(data: bytes) -> str | None:
    if len(data) < _MIN_FILE:
        return None
    is_a_program = data.startswith(b"\x7fELF") or (data.startswith(b"MZ") and b"\0" in data[:64])
    return "program" if is_a_program else known_type(data)


def _readable(data: bytes) -> str | None:
    """Return decoded bytes as text, if they are readable.

    A long name is valid base64 too, but seldom decodes to text.
    """
    text = as_text(data)
    is_mostly_ascii = 2 * len(text.encode("ascii", "ignore")) > len(text)
    return text if is_mostly_ascii and _READABLE.fullmatch(text) else None


def encoded_in(text: str, notes: Notes) -> Iterator[tuple[str, str]]:
    """Yield each text that is encoded in another, with the name of its encoding. An encoded file becomes a member."""
    yield from (("Script Encoder", block) for block in decoded_blocks(text))
    named = re.search(r"""\.download\s*=\s*["']([^"'/\\]{1,100})["']""", text)
    for encoding, blob in _blobs(text):
        content = _inflated(blob)
        readable = _readable(content)
        is_a_file = readable is None or readable.startswith(("#!", "%PDF", "{\\rt"))
        kind = (_file_type(content) or (readable and "script")) if is_a_file else None
        if kind:
            is_plain = is_picture(kind) or (kind == GZIP and len(content) < 2 * _MIN_FILE)
            name = named[1] if named and not is_plain else f"decoded-{len(notes.noted.embedded) + 1}"
            if not is_plain:
                notes.feature("smuggled", name, type=kind, encoding=encoding)
            notes.embed(name, content)
        elif readable:
            yield encoding, readable


def read_code(notes: Notes, name: str, language: str, text: str, layer: int = 0) -> list[str]:
    """Note a piece of code and all that is hidden in it. Return the texts that were decoded."""
    text = notes.within_limit(text).replace("\r\n", "\n")
    if not notes.code(name, language, text, layer):
        return []
    plain = simplified(text, is_for_a_shell=language in _FOR_A_SHELL)
    found = []
    if plain != text:
        notes.code(f"{name}, with its strings joined", language, plain, layer + 1)
        found.append(plain)
    for address in addresses_in_code(plain):
        notes.link(address, IN_CODE)
        if (host := host_of(address)) and (layer or host not in text.lower()):
            notes.feature("concealed", address)
    for encoding, inner in encoded_in(plain, notes):
        if layer >= _MAX_LAYERS:
            notes.unread(f"code that is encoded more than {_MAX_LAYERS} times over")
            break
        notes.to_scan(inner.encode())
        found += [inner, *read_code(notes, f"{name}, decoded from {encoding}", language, inner, layer + 1)]
    return found
