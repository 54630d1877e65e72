"""Unpacking archives and e-mails, however they are nested, within limits."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from blastcell.config._settings import Limits
from blastcell.intake._archives import ZIP, DamagedError, Entry, LockedError, entries, unlock
from blastcell.intake._identify import container_type, identify, is_harmless
from blastcell.intake._mail import MAIL, password_guesses, read_mail
from blastcell.intake._scripts import SCRIPT_TYPES, identify_script
from blastcell.model._display import shorten
from blastcell.model._intake import Identity, Intake, TakeIn
from blastcell.model._job import AUTO
from blastcell.model._launchers import UNPACK
from blastcell.model._report import Mail, Member, MemberState

USUAL_PASSWORDS = ("infected", "malware", "virus")
_LOCKED = "locked, not analysed"
_SCRIPT_NAME = re.compile(
    r"\.((ba)?sh|py|pl|rb|php|[cm]?js|jse|bat|cmd|ps1|vb[se]|wsf|desktop|url|reg)$", re.IGNORECASE
)
_COMPRESSED_NAME = re.compile(r"\.(gz|bz2|xz|zstd?)$", re.IGNORECASE)


class _LimitError(Exception):
    pass


class _Container(NamedTuple):
    path: str
    name: str
    depth: int
    data: bytes


def _refusal(name: str) -> str | None:
    parts = name.split("/")
    if ".." in parts or re.match(r"/|[A-Za-z]:/", name):
        return "its path leads outside the archive"
    if "\0" in name or len(name.encode()) > 1024 or any(len(part.encode()) > 255 for part in parts):
        return "its name is too long for a file"
    return None


class _Unpacking:
    def __init__(self, limits: Limits, passwords: Sequence[str], output: BinaryIO) -> None:
        self._limits, self._passwords, self._output = limits, list(passwords), output
        self._room = limits.archive_mib << 20
        self.members: dict[str, Member] = {}
        self.mail: list[Mail] = []
        self.waiting: list[_Container] = []

    def _list(self, inside: _Container, name: str, size: int, kind: str, state: MemberState, reason: str) -> Member:
        if len(self.members) >= self._limits.archive_members:
            raise _LimitError(f"it has more than {self._limits.archive_members:,} members (limits.archive_members)")
        path = first = f"{inside.path}/{name}" if inside.path else name
        if path in self.members:
            path = f"{first} ({len(self.members) + 1})"
        while path in self.members:
            path += "+"
        self.members[path] = Member(path, inside.path, inside.depth + 1, min(size, 2**53), kind, state, reason)
        return self.members[path]

    def _content(self, entry: Entry, blocks: Iterable[bytes]) -> bytes:
        too_large = _LimitError(f"it expands to more than {self._limits.archive_mib:,} MiB (limits.archive_mib)")
        if entry.size > self._room:
            raise too_large
        taken = []
        for block in blocks:
            self._room -= len(block)
            if self._room < 0:
                raise too_large
            taken.append(block)
        return b"".join(taken)

    def _add(self, inside: _Container, entry: Entry) -> None:
        """Raises LockedError, with nothing listed, if the entry needs a password."""
        name = re.sub(r"(?<=/)(\.?/)+|^(\./+)+", "", entry.name.replace("\\", "/")).rstrip("/")
        name = (
            name if name not in ("", ".") else _COMPRESSED_NAME.sub("", inside.name.rpartition("/")[2])[:60] or "data"
        )
        if entry.blocks is None:
            self._list(inside, shorten(name, 1024), 0, "link", "refused", "links and devices are not unpacked")
        elif refusal := _refusal(name):
            self._content(entry, ())
            self._list(inside, shorten(name, 1024), entry.size, "file", "refused", refusal)
        else:
            try:
                self._keep(inside, name, self._content(entry, entry.blocks))
            except DamagedError as error:
                self._list(inside, name, entry.size, "file", "damaged", str(error))

    def _keep(self, inside: _Container, name: str, content: bytes) -> None:
        try:
            identity = identify(content)[0]
        except Exception as error:  # noqa: BLE001 - one crafted member must not cost the others their analysis
            identity = Identity("unknown", reason=f"identifying it failed ({type(error).__name__})")
        state: MemberState = "runnable" if identity.launcher else "harmless" if is_harmless(identity) else "unsupported"
        reason = identity.reason
        if identity.type == "text" and _SCRIPT_NAME.search(name):
            state, reason = "unsupported", "its name, unlike its content, is that of a script: pick a launcher"
        if identity.launcher == UNPACK:
            state = "container"
            if inside.depth + 1 >= self._limits.archive_depth:
                state, reason = (
                    "refused",
                    f"it is nested more than {self._limits.archive_depth} deep (limits.archive_depth)",
                )
        member = self._list(inside, name, len(content), identity.type, state, reason)
        self.members[member.path] = replace(
            member, sha256=hashlib.sha256(content).hexdigest(), launcher=identity.launcher
        )
        self._output.write(content)
        if state == "container":
            self.waiting.append(_Container(member.path, name, member.depth, content))

    def open(self, container: _Container) -> None:
        kind = container_type(container.data) or ""
        try:
            if kind == MAIL:
                self._open_mail(container)
            else:
                self._open_archive(container, kind)
        except (DamagedError, RecursionError) as error:
            self._list(container, "(the rest)", 0, "unknown", "damaged", str(error))

    def _open_mail(self, container: _Container) -> None:
        mail, attachments = read_mail(container.data, container.path)
        self.mail.append(mail)
        self._passwords += password_guesses(mail)
        for entry in attachments:
            self._add(container, entry)

    def _open_archive(self, container: _Container, kind: str) -> None:
        locked, opened, sealed = dict[int, Entry](), set[int](), False
        try:
            for number, entry in enumerate(entries(container.data, kind, self._room)):
                try:
                    self._add(container, entry)
                    opened.add(number)
                except LockedError:
                    locked[number] = entry
                    if len(locked) > self._limits.archive_members:
                        break
        except (LockedError, DamagedError) as error:
            if not (locked or isinstance(error, LockedError)) or kind == ZIP:
                raise DamagedError(error) from error
            sealed = True  # Even the names are locked, or those after a locked entry.
        if locked or sealed:
            passwords = [password for password in dict.fromkeys((*self._passwords, *USUAL_PASSWORDS)) if password]
            for number, entry in unlock(container.data, kind, set(locked), passwords, self._room):
                if number not in opened:
                    self._add(container, entry)
                locked.pop(number, None)
                sealed = False
        for entry in locked.values():
            self._list(container, shorten(entry.name, 1024), entry.size, "unknown", "locked", _LOCKED)
        if sealed and not locked:
            self._list(container, "(its contents)", 0, "unknown", "locked", _LOCKED)


def _unpack(identity: Identity, data: bytes, job: TakeIn, limits: Limits, output: BinaryIO) -> Intake:
    work, stopped = _Unpacking(limits, job.passwords, output), ""
    work.waiting.append(_Container("", job.name, 0, data))
    try:
        while work.waiting:
            work.open(work.waiting.pop(0))
    except _LimitError as error:
        stopped = str(error)
    return Intake(identity, tuple(work.members.values()), tuple(work.mail[:50]), stopped)


def take_in(data: bytes, job: TakeIn, limits: Limits, output: BinaryIO) -> Intake:
    """`output` gets the adapted copy, or the content of each member that has a digest, in order."""
    identity, runnable = identify(data)
    if job.launcher == UNPACK or job.picks:
        if container_type(data) is None:
            return Intake(Identity(identity.type, reason="it is not an archive or an e-mail, so it has no members"))
        identity = Identity(identity.type, UNPACK)
    elif job.launcher in SCRIPT_TYPES and job.launcher != identity.launcher:
        as_script, runnable = identify_script(data, job.launcher)
        identity = replace(as_script, type=identity.type)
    elif job.launcher != AUTO:
        identity = replace(identity, launcher=job.launcher)
    if identity.launcher == UNPACK:
        return _unpack(identity, data, job, limits, output)
    if identity.adaptations:
        output.write(runnable)
    return Intake(identity)
