"""Events that come from the content of written files: text that rules can read, and signs of encryption."""

import math
import posixpath
from collections import Counter
from pathlib import Path

from blastcell.behaviour._replay import Replay
from blastcell.behaviour._text_files import Changes, is_text
from blastcell.model._display import to_text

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


def add_content_events(replay: Replay, kept_files: Path, changes: Changes) -> None:
    events = replay.log.events
    read = {event.subject for event in events if event.action == "read" and event.result == "ok"}
    gone = {event.subject for event in events if event.action == "delete" and event.result == "ok"}
    gone |= {event.details["from"] for event in events if event.action == "rename" and event.result == "ok"}
    replaced = read & gone
    by_stem = {posixpath.splitext(path)[0]: path for path in sorted(replaced)}
    for content, kept in replay.files.versions:
        if content.origin == "sample":
            continue
        try:
            with (kept_files / kept.sha256).open("rb") as file:
                data = file.read(_MAX_TEXT_BYTES)
        except FileNotFoundError:  # Checking the digests, and the scan, tell of that.
            continue
        time, head = content.event.time if content.event else 0, data[:_SAMPLE_BYTES]
        stem = posixpath.splitext(content.path)[0]
        if head and _looks_encrypted(head):
            original = content.path if content.path in read else stem if stem in replaced else by_stem.get(stem)
            if original:
                replay.log.add(time, content.writer, "encrypt", original, "ok", {"to": content.path})
        elif is_text(head) and (text := changes.new_lines(content.path, to_text(data))):
            replay.log.add(time, content.writer, "content", content.path, "ok", {"text": text})
