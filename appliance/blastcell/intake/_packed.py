"""The members of a packed program or an installer. They are listed and scanned; it is the sample itself that runs."""

import contextlib
import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.config.settings import Limits
from blastcell.intake import _archives
from blastcell.intake._containers import Container, member_name, refusal
from blastcell.intake._formats import installers, pyinstaller, upx
from blastcell.intake._formats.entries import DamagedError, Entry, ExpansionError, Keys, LockedError
from blastcell.intake._formats.installers import installer_type
from blastcell.intake._identifying.types import ARCHIVE_TYPES, COMPOUND_START, describe, known_type
from blastcell.model.intake import Identity, Intake
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Read
from blastcell.model.results.report import PACKED, Member

_OPENED = {*ARCHIVE_TYPES, *installers.TYPES}


def is_packed(data: bytes) -> bool:
    """Tell whether data is an installer, or a program that UPX or PyInstaller has packed."""
    is_a_program = data.startswith((b"\x7fELF", b"MZ"))
    is_compressed = is_a_program and (upx.is_packed(data) or pyinstaller.python_version(data) is not None)
    return is_compressed or installer_type(data) is not None


def _of_packer(data: bytes, room: int) -> Iterator[Entry]:
    if pyinstaller.python_version(data):
        yield from pyinstaller.entries(data, room)
    if upx.is_packed(data):
        yield from upx.entries(data, room)


class _Unpacking:
    def __init__(self, limits: Limits, passwords: Sequence[str], output: BinaryIO) -> None:
        self._limits = limits
        self._passwords = passwords
        self._output = output
        self._room = limits.archive_mib << 20
        self.members: dict[str, Member] = {}
        self.failure = ""

    def _keep(self, entry: Entry, inside: str, depth: int) -> tuple[str, bytes]:
        """List and store an entry. Return its path and its content."""
        if entry.size > self._room or len(self.members) >= self._limits.archive_members:
            raise ExpansionError
        content = b"".join(entry.blocks or ())
        self._room -= len(content)
        if self._room < 0:
            raise ExpansionError
        name = member_name(entry, Container("", "", 0, b""))
        if refusal(name) or name.startswith("/"):
            name = f"item {len(self.members) + 1}"
        path = f"{inside}/{name}" if inside else name
        while path in self.members:
            path += f" ({len(self.members) + 1})"
        kind = "Python byte code" if name.endswith(".pyc") else describe(content)
        digest = hashlib.sha256(content).hexdigest()
        self.members[path] = Member(path, inside, depth, len(content), kind, "unsupported", PACKED, digest)
        self._output.write(content)
        return path, content

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            self.failure = self.failure or f"Unpacking failed because {error}."
        except LockedError:
            self.failure = self.failure or "Part of it needs a password."

    def _take(self, entries: Iterable[Entry], inside: str, depth: int) -> Iterator[tuple[str, bytes]]:
        with self._noting_failure():
            for entry in entries:
                with self._noting_failure():
                    yield self._keep(entry, inside, depth)

    def _open(self, data: bytes, kind: str, inside: str, depth: int) -> None:
        """Unpack an installer, and then the archives and installers in it."""
        entries = _archives.entries(data, kind, Keys(self._passwords, self._room))
        for path, content in self._take(entries, inside, depth):
            inner = installer_type(content) or known_type(content) or ""
            if inner in _OPENED and depth < self._limits.archive_depth:
                self._open(content, inner, path, depth + 1)

    def open(self, data: bytes) -> None:
        if kind := installer_type(data):
            self._open(data, kind, "", 1)
        if not data.startswith(COMPOUND_START):
            deque(self._take(_of_packer(data, self._room), "", 1), maxlen=0)


def open_packed(
    identity: Identity, data: bytes, limits: Limits, output: BinaryIO, passwords: Sequence[str] = ()
) -> Intake:
    """Unpack a sample into `output`. What cannot be unpacked is still seen when it runs."""
    work = _Unpacking(limits, passwords, output)
    try:
        work.open(data)
    except ExpansionError:
        work.failure = "It exceeds limits.archive_mib or limits.archive_members."
    if work.failure:
        identity = replace(identity, gaps=(*identity.gaps, gaps.STILL_PACKED.gap(work.failure)))
    return Intake(identity, tuple(work.members.values()), read=Read(f"its type is {identity.type}"))
