"""A lock file as a container. Its members are the package URLs of what it pins."""

import hashlib
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.config._settings import Limits
from blastcell.intake._editing import undo_editing
from blastcell.model import _gaps as gaps
from blastcell.model._display import one_line, some_of
from blastcell.model._intake import LOCK_FILE, PACKAGE_URL, Identity, Intake, Outline
from blastcell.model._job import UNPACK
from blastcell.model._proofs import Read
from blastcell.model._report import Member
from blastcell.platforms._kinds import recognise
from blastcell.platforms._locks import DamagedLockError, Pin, pins_in

_MAX_BYTES = 64 << 20


def _pins(data: bytes) -> list[Pin]:
    return pins_in(undo_editing(data)[0].decode(errors="replace")) if len(data) <= _MAX_BYTES else []


def is_lock_file(data: bytes, *, may_be_damaged: bool) -> bool:
    """A script that only holds a lock file's words is no damaged one."""
    try:
        return bool(_pins(data))
    except DamagedLockError:
        return may_be_damaged


def _member(pin: Pin, content: bytes) -> Member:
    identity = recognise(Outline(PACKAGE_URL, text=pin.url()))
    member = Member(f"{pin.name}@{pin.version}", "", 1, len(content), PACKAGE_URL, "runnable")
    return replace(member, sha256=hashlib.sha256(content).hexdigest(), launcher=identity and identity.launcher)


def open_lock_file(data: bytes, limits: Limits, output: BinaryIO) -> Intake:
    """`output` gets each member. Of two pins of one version, the first stands."""
    try:
        pins = _pins(data)
    except DamagedLockError as error:
        damage = gaps.MEMBER_DAMAGED.gap(f"The lock file is damaged: {one_line(str(error), 200)}.")
        return Intake(Identity(LOCK_FILE, UNPACK, gaps=(damage,)))
    exact = {(pin.name, pin.version): pin for pin in reversed(pins) if pin.is_exact}
    members = []
    for pin in sorted(exact.values())[: limits.lock_packages]:
        output.write(content := pin.url().encode())
        members.append(_member(pin, content))
    found = []
    if loose := [pin.name for pin in pins if not pin.is_exact]:
        found.append(gaps.MEMBER_NOT_RUN.gap(f"Not pinned to a version in a registry: {some_of(loose)}."))
    if len(exact) > len(members):
        found.append(gaps.MEMBER_NOT_RUN.gap(f"It pins over {limits.lock_packages:,} packages (limits.lock_packages)."))
    return Intake(Identity(LOCK_FILE, UNPACK, gaps=tuple(found)), tuple(members), read=Read("its pins were listed"))
