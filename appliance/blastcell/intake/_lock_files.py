"""A lock file as a container. Its members are the package URLs of what it pins."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.config.settings import Limits
from blastcell.intake._identifying.editing import undo_editing
from blastcell.model.display import defang, one_line, some_of
from blastcell.model.intake import LOCK_FILE, PACKAGE_URL, Identity, Intake, Outline
from blastcell.model.job import UNPACK
from blastcell.model.results import gaps
from blastcell.model.results.documents import Document, Feature
from blastcell.model.results.proofs import Read
from blastcell.model.results.report import Gap, Member
from blastcell.platforms.kinds import recognise
from blastcell.platforms.locks import DamagedLockError, pins_in
from blastcell.platforms.pins import Pin

_MAX_BYTES = 64 << 20
_MAX_SWAPPED = 200
_PUBLIC_REGISTRIES = ("registry.npmjs.org", "registry.yarnpkg.com", "pypi.org", "files.pythonhosted.org")


def _pins(data: bytes) -> list[Pin]:
    return pins_in(undo_editing(data)[0].decode(errors="replace")) if len(data) <= _MAX_BYTES else []


def is_lock_file(data: bytes, *, may_be_damaged: bool) -> bool:
    """Tell whether data is a lock file.

    A damaged one counts only with `may_be_damaged`, since a script may quote one.
    """
    try:
        return bool(_pins(data))
    except DamagedLockError:
        return may_be_damaged


def _member(path: str, pin: Pin, content: bytes) -> Member:
    identity = recognise(Outline(PACKAGE_URL, text=pin.url()))
    member = Member(path, "", 1, len(content), PACKAGE_URL, "runnable")
    return replace(member, sha256=hashlib.sha256(content).hexdigest(), launcher=identity and identity.launcher)


def _by_path(pins: list[Pin]) -> dict[str, Pin]:
    """Name each package that is to be analysed. Two pins of one version with other digests may be two contents."""
    digests = defaultdict[tuple[str, str, str], set[tuple[str, ...]]](set)
    for pin in pins:
        if pin.is_exact:
            digests[pin.ecosystem, pin.name, pin.version].add(pin.digests)
    found = {}
    for (ecosystem, name, version), listed in sorted(digests.items()):
        for number, one in enumerate(sorted(listed - {()}) or [()], 1):
            found[f"{name}@{version}" + (f" ({number})" if number > 1 else "")] = Pin(ecosystem, name, version, one)
    return found


def _unexamined(pins: list[Pin], mirror_hosts: Collection[str]) -> Iterator[Gap]:
    if loose := [pin.name for pin in pins if not pin.is_exact]:
        listed = some_of(list(dict.fromkeys(loose)))
        yield gaps.MEMBER_NOT_RUN.gap(f"Not pinned to a version in a registry: {listed}.")
    # With a digest, any host can only give what the mirror gave.
    hosts = {host for pin in pins if pin.is_exact and not pin.digests for host in pin.hosts}
    if others := sorted(hosts - {*_PUBLIC_REGISTRIES, *mirror_hosts}):
        listed = some_of([defang(one_line(host, 100)) for host in others])
        yield gaps.MEMBER_NOT_RUN.gap(f"It installs from {listed} with no digest, so the mirror's copy may differ.")
    if unchecked := [pin.name for pin in pins if pin.is_exact and pin.has_unchecked_digest]:
        listed = some_of(list(dict.fromkeys(unchecked)))
        yield gaps.DIGEST_NOT_CHECKED.gap(f"Only Yarn itself can check the checksum of {listed}.")


def _documents(pins: list[Pin]) -> tuple[Document, ...]:
    """Describe the entries that install another package than they name, for rules to see."""
    swapped = [pin for pin in pins if pin.listed_as][:_MAX_SWAPPED]
    features = [
        Feature("swapped", f"{pin.name}@{pin.version}", {"listed": one_line(pin.listed_as, 300)}) for pin in swapped
    ]
    return (Document("", LOCK_FILE, features=tuple(features)),) if features else ()


def open_lock_file(data: bytes, limits: Limits, output: BinaryIO, mirror_hosts: Collection[str] = ()) -> Intake:
    """List what a lock file installs. Each member is written to `output`."""
    try:
        pins = _pins(data)
    except DamagedLockError as error:
        damage = gaps.MEMBER_DAMAGED.gap(f"The lock file is damaged: {one_line(str(error), 200)}.")
        return Intake(Identity(LOCK_FILE, UNPACK, gaps=(damage,)))
    exact = _by_path(pins)
    members = []
    for path, pin in list(exact.items())[: limits.lock_packages]:
        output.write(content := pin.url().encode())
        members.append(_member(path, pin, content))
    found = list(_unexamined(pins, mirror_hosts))
    if len(exact) > len(members):
        found.append(gaps.MEMBER_NOT_RUN.gap(f"It pins over {limits.lock_packages:,} packages (limits.lock_packages)."))
    identity = Identity(LOCK_FILE, UNPACK, gaps=tuple(found))
    return Intake(identity, tuple(members), read=Read("its pins were listed"), documents=_documents(pins))
