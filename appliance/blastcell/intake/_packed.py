"""The members of a packed program. They are listed and scanned; it is the program itself that runs."""

import hashlib
from collections.abc import Iterator
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.config.settings import Limits
from blastcell.intake._containers import Container, member_name, refusal
from blastcell.intake._formats import pyinstaller, upx
from blastcell.intake._formats.entries import DamagedError, Entry, ExpansionError
from blastcell.intake._identifying.types import describe
from blastcell.model.intake import Identity, Intake
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Read
from blastcell.model.results.report import PACKED, Member


def is_packed(data: bytes) -> bool:
    """Tell whether data is a program that UPX or PyInstaller has packed."""
    is_a_program = data.startswith((b"\x7fELF", b"MZ"))
    return is_a_program and (upx.is_packed(data) or pyinstaller.python_version(data) is not None)


def _entries(data: bytes, room: int) -> Iterator[Entry]:
    if pyinstaller.python_version(data):
        yield from pyinstaller.entries(data, room)
    if upx.is_packed(data):
        yield from upx.entries(data, room)


def _contents(data: bytes, limits: Limits) -> Iterator[tuple[str, bytes]]:
    room = limits.archive_mib << 20
    for count, entry in enumerate(_entries(data, room)):
        content = b"".join(entry.blocks or ())
        room -= len(content)
        if room < 0 or count >= limits.archive_members:
            raise ExpansionError
        name = member_name(entry, Container("", "", 0, b""))
        yield f"item {count + 1}" if refusal(name) or name.startswith("/") else name, content


def open_packed(identity: Identity, data: bytes, limits: Limits, output: BinaryIO) -> Intake:
    """Unpack a packed program into `output`. What cannot be unpacked is still seen in memory when it runs."""
    members: dict[str, Member] = {}
    cause = ""
    try:
        for name, content in _contents(data, limits):
            path = f"{name} ({len(members) + 1})" if name in members else name
            kind = "Python byte code" if name.endswith(".pyc") else describe(content)
            digest = hashlib.sha256(content).hexdigest()
            if path not in members:
                members[path] = Member(path, "", 1, len(content), kind, "unsupported", PACKED, digest)
                output.write(content)
    except DamagedError as error:
        cause = f"Unpacking failed because {error}."
    except ExpansionError:
        cause = "It exceeds limits.archive_mib or limits.archive_members."
    if cause:
        identity = replace(identity, gaps=(*identity.gaps, gaps.STILL_PACKED.gap(cause)))
    return Intake(identity, tuple(members.values()), read=Read(f"its type is {identity.type}"))
