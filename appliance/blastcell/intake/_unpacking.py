"""Unpacking archives and e-mails, however they are nested, within limits."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from blastcell.config._settings import Limits
from blastcell.intake._archives import are_one_archive, entries, entries_of_volumes
from blastcell.intake._formats._entries import DamagedError, Entry, ExpansionError, Keys, LockedError
from blastcell.intake._identify import container_type, identify, is_harmless, is_picture
from blastcell.intake._mail import MAIL, read_letters
from blastcell.intake._mail_text import password_guesses
from blastcell.intake._types import ARCHIVE_TYPES, TEXT, known_type
from blastcell.model import _gaps as gaps
from blastcell.model._display import shorten, some_of
from blastcell.model._intake import Identity, Intake
from blastcell.model._job import UNPACK
from blastcell.model._proofs import Read
from blastcell.model._report import REMAINDER, Gap, Mail, Member, MemberState
from blastcell.model._volumes import Volume, volume_sets

USUAL_PASSWORDS = ("infected", "malware", "virus")
_COMPRESSED_NAME = re.compile(r"\.(gz|bz2|xz|lzma|zstd?|z)$", re.IGNORECASE)
_IMAGE_FILES = ({"manifest.json", "layer.tar"}, {"manifest.json", "repositories"}, {"oci-layout", "index.json"})
_MAX_MAIL = 50
_Reader = Callable[[Keys], Iterable[Entry]]


class _LimitError(Exception):
    pass


class _Container(NamedTuple):
    """Without a `reader`, its data says how to open it."""

    path: str
    name: str
    depth: int
    data: bytes
    reader: _Reader | None = None


def _refusal(name: str) -> str | None:
    parts = name.split("/")
    if ".." in parts or re.match(r"/|[A-Za-z]:/", name):
        return "its path leads outside the archive"
    if "\0" in name or len(name.encode()) > 1024 or any(len(part.encode()) > 255 for part in parts):
        return "its name is too long for a file"
    return None


def _member_name(entry: Entry, inside: _Container) -> str:
    name = re.sub(r"(?<=/)(\.?/)+|^(\./+)+", "", entry.name.replace("\\", "/")).rstrip("/")
    if name in ("", "."):
        name = _COMPRESSED_NAME.sub("", inside.name.rpartition("/")[2])[-60:]
    return name if name not in ("", ".") else "data"


def _identify_member(content: bytes, name: str) -> Identity:
    try:
        return identify(content, name)[0]
    except Exception as error:  # noqa: BLE001 - one crafted member must not cost the others their analysis
        return Identity("unknown", reason=f"identifying it failed ({type(error).__name__})")


def _joined(volumes: list[Volume], contents: Mapping[str, bytes]) -> _Reader | None:
    """How to read them as one archive, if they are one."""
    if volumes[0].scheme == "cut":
        whole = b"".join(contents[volume.name] for volume in volumes)
        kind = known_type(whole)
        return partial(entries, whole, kind) if kind and kind in ARCHIVE_TYPES else None
    by_suffix = {volume.suffix: contents[volume.name] for volume in volumes}
    is_sound = len(by_suffix) == len(volumes) and are_one_archive(by_suffix)
    return partial(entries_of_volumes, by_suffix) if is_sound else None


def _is_image(contents: Mapping[str, bytes]) -> bool:
    names = {name.rpartition("/")[2] for name in contents}
    return any(telling <= names for telling in _IMAGE_FILES) or b'"Layers"' in contents.get("manifest.json", b"")


class _Unpacking:
    def __init__(self, limits: Limits, passwords: Sequence[str], output: BinaryIO) -> None:
        self._limits = limits
        self._passwords = list(passwords)
        self._output = output
        self._room = limits.archive_mib << 20
        self._contents: dict[str, bytes] = {}  # of the container being opened, by name
        self.members: dict[str, Member] = {}
        self.mail: list[Mail] = []
        self.gaps: list[Gap] = []
        self.waiting: list[_Container] = []

    def _list(self, inside: _Container, name: str, size: int, kind: str, state: MemberState, reason: str) -> Member:
        if len(self.members) >= self._limits.archive_members:
            raise _LimitError(f"It has more than {self._limits.archive_members:,} members (limits.archive_members).")
        path = first = f"{inside.path}/{name}" if inside.path else name
        if path in self.members:
            path = f"{first} ({len(self.members) + 1})"
        while path in self.members:
            path += "+"
        self.members[path] = Member(path, inside.path, inside.depth + 1, min(size, 2**53), kind, state, reason)
        return self.members[path]

    def _content(self, entry: Entry, blocks: Iterable[bytes]) -> bytes:
        if entry.size > self._room:
            raise ExpansionError
        taken = []
        for block in blocks:
            self._room -= len(block)
            if self._room < 0:
                raise ExpansionError
            taken.append(block)
        return b"".join(taken)

    def _add(self, inside: _Container, entry: Entry) -> None:
        name = _member_name(entry, inside)
        size = max(entry.size, 0)
        if entry.blocks is None:
            self._list(inside, shorten(name, 1024), 0, "link", "refused", "links and devices are not unpacked")
        elif refusal := _refusal(name):
            self._content(entry, ())
            self._list(inside, shorten(name, 1024), size, "file", "refused", refusal)
        else:
            try:
                content = self._content(entry, entry.blocks)
            except DamagedError as error:
                self._list(inside, name, size, "file", "damaged", str(error))
            except LockedError:
                self._list(inside, name, size, "unknown", "locked", "locked, not analysed")
            else:
                self._keep(inside, name, content, _identify_member(content, name), is_remainder=entry.is_remainder)

    def _state(self, inside: _Container, identity: Identity, *, is_remainder: bool) -> tuple[MemberState, str]:
        deepest = self._limits.archive_depth
        if identity.launcher == UNPACK and inside.depth + 1 >= deepest:
            return "refused", f"it is nested more than {deepest} deep (limits.archive_depth)"
        if identity.launcher:
            return "container" if identity.launcher == UNPACK else "runnable", ""
        if is_remainder:
            return "unsupported", REMAINDER
        if is_harmless(identity):
            return "harmless", ""
        return "unsupported", identity.reason or ("its name is that of something else" if identity.gaps else "")

    def _keep(self, inside: _Container, name: str, content: bytes, identity: Identity, *, is_remainder: bool) -> None:
        state, reason = self._state(inside, identity, is_remainder=is_remainder)
        member = self._list(inside, name, len(content), identity.type, state, reason)
        digest = hashlib.sha256(content).hexdigest()
        self.members[member.path] = replace(member, sha256=digest, launcher=identity.launcher)
        self._output.write(content)
        self._contents[member.name] = content
        if state == "container":  # A member that is run reports its own gaps.
            self.gaps += identity.gaps
            self.waiting.append(_Container(member.path, name, member.depth, content))

    def _join_volumes(self, inside: _Container) -> None:
        """A volume that is a program as well is still run."""
        if inside.depth + 1 >= self._limits.archive_depth:
            return
        for volumes in volume_sets(self._contents):
            if not (reader := _joined(volumes, self._contents)):
                continue
            paths = [f"{inside.path}/{volume.name}" if inside.path else volume.name for volume in volumes]
            for path, volume in zip(paths, volumes, strict=True):
                begins_as_a_program = self._contents[volume.name].startswith((b"#!", b"\x7fELF", b"MZ"))
                is_runnable = self.members[path].state == "runnable"
                if not (begins_as_a_program and is_runnable and volume.scheme != "cut"):
                    self.members[path] = replace(
                        self.members[path],
                        type="volume of a split archive",
                        state="container",
                        reason="",
                        launcher=None,
                    )
            self.waiting = [one for one in self.waiting if one.path not in paths]
            self.waiting.append(_Container(paths[0], volumes[0].name, inside.depth + 1, b"", reader))

    def _open_mail(self, container: _Container) -> None:
        unread = list[str]()
        for letter in read_letters(container.data, container.path):
            self.mail.append(letter.mail)
            self._passwords += password_guesses(letter.mail)
            unread += letter.unread
            for entry in letter.attachments:
                self._add(container, entry)
            if text := letter.hidden_text.encode():
                self._keep(container, "(its text)", text, Identity(TEXT), is_remainder=False)
        attached = (one for one in self.members.values() if one.inside == container.path)
        unread += (f"the picture {one.name}" for one in attached if is_picture(one.type))
        if unread:
            self.gaps.append(gaps.MAIL_NOT_READ.gap(f"That is {some_of(list(dict.fromkeys(unread)))}."))

    def _open_archive(self, container: _Container, reader: _Reader) -> None:
        passwords = [password for password in dict.fromkeys((*self._passwords, *USUAL_PASSWORDS)) if password]
        for entry in reader(Keys(passwords, self._room)):
            self._add(container, entry)

    def open(self, container: _Container) -> None:
        self._contents = {}
        kind = "" if container.reader else container_type(container.data) or ""
        try:
            if kind == MAIL:
                self._open_mail(container)
            else:
                self._open_archive(container, container.reader or partial(entries, container.data, kind))
        except (DamagedError, LockedError, RecursionError) as error:
            self._list(container, "(the rest)", 0, "unknown", "damaged", str(error))
        self._join_volumes(container)
        if _is_image(self._contents):
            self.gaps.append(gaps.IMAGE_NOT_STARTED.gap())


def unpack(
    identity: Identity, files: Mapping[str, bytes], passwords: Sequence[str], limits: Limits, output: BinaryIO
) -> Intake:
    """`files` is one container by its name, or the volumes of one. `output` gets each member that has a digest."""
    work = _Unpacking(limits, passwords, output)
    name, data = next(iter(files.items()))
    volumes = [Entry(name, len(content), [content]) for name, content in files.items()]
    work.waiting.append(_Container("", name, 0, data, (lambda _: volumes) if len(files) > 1 else None))
    stopped = ""
    try:
        while work.waiting:
            work.open(work.waiting.pop(0))
    except _LimitError as error:
        stopped = str(error)
    except ExpansionError:
        stopped = f"It expands to more than {limits.archive_mib:,} MiB (limits.archive_mib)."
    if links := [link for mail in work.mail for link in mail.links]:
        work.gaps.append(gaps.LINKS_NOT_FOLLOWED.gap(f"There are {len(links):,}." if links[1:] else "There is one."))
    return Intake(
        replace(identity, gaps=tuple(dict.fromkeys((*identity.gaps, *work.gaps)))),
        tuple(work.members.values()),
        tuple(work.mail[:_MAX_MAIL]),
        stopped,
        None if stopped else Read("every byte belongs to a member, to the format or to a listed remainder"),
    )
