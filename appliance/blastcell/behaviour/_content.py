"""Events that come from the content of written files: text that rules can read, and signs of encryption."""

import math
import posixpath
from collections import Counter
from pathlib import Path
from typing import Literal

from blastcell.behaviour._state.run_state import RunState
from blastcell.behaviour._text_files import Changes, is_text
from blastcell.model.display import to_text

_Nature = Literal["encrypted", "text", "other"]
_MAX_TEXT_BYTES = 256 << 10
_SAMPLE_BYTES = 4096
# Formats that look random and are not ciphertext.
_KNOWN_FORMATS = (
    b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04", b"7z\xbc\xaf", b"\x04\x22\x4d\x18",
    b"\x5d\0\0", b"\x7fELF", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"%PDF", b"!<arch>", b"SQLite",
    b"\xa7\r\r\n", b"\x78\x01", b"\x78\x9c", b"\x78\xda", b"\xde\x12\x04\x95",
)  # fmt: skip
_CIPHERTEXT_HEADERS = (b"Salted__", b"U2FsdGVk", b"-----BEGIN PGP MESSAGE", b"age-encryption.org", b"gAAAAA")


def _looks_encrypted(head: bytes) -> bool:
    if head.startswith(_CIPHERTEXT_HEADERS):
        return True
    if head.startswith(_KNOWN_FORMATS) or is_text(head) or head.count(0) * 4 > len(head):
        return False
    # Low enough to take in text under a one-byte XOR, which is as varied as the text was.
    return -sum(n / len(head) * math.log2(n / len(head)) for n in Counter(head).values()) > 2.5


class ContentEvents:
    """Adds events from the content of written files. Each file is classified once, because that is slow."""

    def __init__(self, kept_files: Path) -> None:
        self._kept_files = kept_files
        self._natures: dict[str, _Nature] = {}

    def _read(self, digest: str, length: int) -> bytes:
        try:
            with (self._kept_files / digest).open("rb") as file:
                return file.read(length)
        except FileNotFoundError:  # Checking the digests, and the scan, tell of that.
            return b""

    def content_of(self, digest: str) -> bytes:
        return self._read(digest, -1)

    def _text(self, digest: str) -> str:
        return to_text(self._read(digest, _MAX_TEXT_BYTES))

    def _nature(self, digest: str) -> _Nature:
        if digest not in self._natures:
            head = self._read(digest, _SAMPLE_BYTES)
            if head and _looks_encrypted(head):
                self._natures[digest] = "encrypted"
            else:
                self._natures[digest] = "text" if is_text(head) else "other"
        return self._natures[digest]

    def text_of(self, digest: str) -> str:
        """Return a kept file's text, or an empty string if it is binary."""
        return self._text(digest) if self._nature(digest) == "text" else ""

    def add_to(self, state: RunState, changes: Changes, phase: str | None) -> None:
        """Add the content events to the run's log. With a `phase`, skip the files that other phases wrote."""
        reads = state.log.done("read")
        read = {event.subject for event in reads}
        old = {event.subject for event in reads if not event.new}
        gone = {event.subject for event in state.log.done("delete")}
        gone |= {event.details["from"] for event in state.log.done("rename")}
        replaced = read & gone
        by_stem = {posixpath.splitext(path)[0]: path for path in sorted(replaced)}
        for content, kept in state.files.versions:
            is_anothers = content.writer is not None and phase not in (None, content.writer.phase)
            if content.origin == "sample" or is_anothers:
                continue
            time = content.event.time if content.event else 0
            nature = self._nature(kept.sha256)
            if nature == "encrypted":
                stem = posixpath.splitext(content.path)[0]
                original = content.path if content.path in read else stem if stem in replaced else by_stem.get(stem)
                if original:
                    state.log.add(
                        time, content.writer, "encrypt", original, "ok", {"to": content.path}, new=original not in old
                    )
            elif nature == "text" and (text := changes.new_lines(content.path, self._text(kept.sha256))):
                state.log.add(time, content.writer, "content", content.path, "ok", {"text": text})
