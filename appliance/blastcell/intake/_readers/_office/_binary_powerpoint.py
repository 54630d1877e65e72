"""PowerPoint 97 to 2003, by MS-PPT: its text, links, actions and objects."""

import struct
import zlib
from collections.abc import Iterator

from blastcell.intake._readers._code import read_code
from blastcell.intake._readers.notes import Notes

_HEADER = struct.Struct("<HHI")
_IS_A_CONTAINER = 0xF
_TABLE_STYLES = 1064  # PowerPoint 2007 marks this atom as a container.
_WIDE_TEXT = 4000
_NARROW_TEXT = 4008
_STRING = 4026
_ACTION = 4083
_CONTROL = 4091
_LINKED_OBJECT = 4049
_STORAGE = 4113
_LINK_TARGET = 1  # as the instance of a string
_PROGRAM = 2  # as the instance of a string, and as the kind of an action
_IS_COMPRESSED = 1


def _atoms(stream: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yield the atom records. A container's records follow its header, so one pass finds them all."""
    at = 0
    while at + _HEADER.size <= len(stream):
        version, kind, length = _HEADER.unpack_from(stream, at)
        at += _HEADER.size
        if version & 0xF != _IS_A_CONTAINER or kind == _TABLE_STYLES:
            yield kind, version >> 4, stream[at : at + length]
            at += length
    if at > len(stream):
        raise ValueError("A record runs past the end.")


def read_presentation(stream: bytes, notes: Notes) -> None:
    texts = []
    starts_a_program = False
    for kind, instance, content in _atoms(stream):
        if kind in (_WIDE_TEXT, _NARROW_TEXT):
            texts.append(content.decode("utf-16-le" if kind == _WIDE_TEXT else "latin-1", "replace"))
        elif kind == _STRING and instance in (_LINK_TARGET, _PROGRAM):
            text = content.decode("utf-16-le", "replace")
            notes.link(text, "link")
            if starts_a_program and instance == _PROGRAM:
                read_code(notes, "a shape's action", "command", text)
        elif kind == _ACTION and content[8] == _PROGRAM:
            starts_a_program = True
            notes.active("a shape that starts a program")
            notes.feature("action", "Launch")
        elif kind in (_CONTROL, _LINKED_OBJECT):
            notes.active("an ActiveX control or a linked object")
        elif kind == _STORAGE:
            if instance == _IS_COMPRESSED:
                content = zlib.decompressobj().decompress(content[4:], notes.room + 1)
            notes.embed(f"object-{len(notes.noted.embedded) + 1}", content)
    notes.text("\n".join(texts).replace("\r", "\n").replace("\x0b", "\n"))
