"""The body of a mail: its plain text with the files that are encoded in it, and its HTML with its pictures."""

import base64
import binascii
import re
from urllib.parse import unquote

from blastcell.intake._readers._drawn_codes import read_block_characters
from blastcell.intake._readers.notes import Noted, Notes

_UUENCODED = re.compile(r"^begin(-base64)? [0-7]{3,4} ([^\n]+)\n((?:[ -~]*\n)*?)(?:end|====)[ \t]*$", re.MULTILINE)
_OF_A_SIGNER = re.compile(
    r"^[> ]*-----BEGIN (PGP SIGNATURE|PGP PUBLIC KEY BLOCK|CERTIFICATE)-----[ \t]*\n"
    r"(?:[> ]*(?:(?:Version|Comment|Hash|Charset): [^\n]*|[A-Za-z0-9+/=]*)[ \t]*\n)*+[> ]*-----END \1-----",
    re.MULTILINE,
)
_AS_OUTLOOK_WRITES_A_LINK = re.compile(r"((?:https?://|www\.)[^\s<>]{1,300})<(https?://[^\s<>]+)>")
_CONTENT_ID = re.compile(r"""\bcid:([^\s"'<>()]+)""", re.IGNORECASE)
_MAX_INLINED = 8 << 20
_ENCODED = {
    "a uuencoded file that is cut short": r"^begin(-base64)? [0-7]{3,4} \S",
    "a file in BinHex or yEnc": r"^\(This file must be converted with BinHex|^=ybegin ",
    "a part that its headers do not announce": r"^[> ]*Content-(Transfer-Encoding: *(?![78]bit)\S|Disposition: *att)",
    "a block of base64": r"(^[A-Za-z0-9+/]{60,}\n){3}",
}


def _uudecoded(line: str) -> bytes:
    """Decode a uuencoded line. Some encoders pad it beyond the length that its first character gives."""
    length = (ord(line[0]) - 32) & 63
    return binascii.a2b_uu(line[: (length * 4 + 5) // 3])


def read_plain(text: str, notes: Notes) -> None:
    def attach(block: re.Match[str]) -> str:
        with notes.part("a uuencoded file"):
            lines = filter(None, block[3].split("\n"))
            content = binascii.a2b_base64(block[3]) if block[1] else b"".join(map(_uudecoded, lines))
            notes.embed(re.split(r"[/\\]", block[2].strip())[-1], content)
        return ""

    text = _OF_A_SIGNER.sub("", text.replace("\r\n", "\n"))
    if re.search(r"^(end|====)[ \t]*$", text, re.MULTILINE):
        text = _UUENCODED.sub(attach, text)
    if re.search(r"^-----BEGIN PGP MESSAGE", text, re.MULTILINE):
        notes.noted.is_encrypted_mail = True
    else:
        for what, pattern in _ENCODED.items():
            if re.search(pattern, text, re.MULTILINE):
                notes.unread(what)
    read_block_characters(text, notes)
    for shown, target in _AS_OUTLOOK_WRITES_A_LINK.findall(text):
        notes.link(target, "link", shown)
    notes.text(re.sub(r"\n\s*\n", "\n\n", text))


def self_contained(noted: Noted) -> bytes:
    """Return a mail's HTML with the pictures that it brings written into it."""
    room = _MAX_INLINED

    def inlined(reference: re.Match[str]) -> str:
        nonlocal room
        position = noted.by_content_id.get(unquote(reference[1]))
        content = b"" if position is None else noted.embedded[position].content
        room -= len(content)
        return f"data:;base64,{base64.b64encode(content).decode()}" if content and room >= 0 else reference[0]

    return _CONTENT_ID.sub(inlined, noted.body).encode()
