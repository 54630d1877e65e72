"""Archives that are more than their members: packages, JARs and documents."""

import contextlib
import itertools
import re
from collections.abc import Iterable

from msgspec.structs import replace

from blastcell.intake._archives import entries, holds_tar
from blastcell.intake._formats import _libarchive, _seven_zip, _zip
from blastcell.intake._formats._entries import DamagedError, Entry, Keys, LockedError, TooLargeError
from blastcell.intake._types import BZIP2, DEB, GZIP, TAR, XZ, ZIP
from blastcell.model import _gaps as gaps
from blastcell.model._display import some_of
from blastcell.model._intake import Identity

_MAX_NAMES = 100_000
_MAX_EXPANDED_BYTES = 512 << 20
_SUFFIXES = {ZIP: ".zip", TAR: ".tar", GZIP: ".tar.gz", BZIP2: ".tar.bz2", XZ: ".tar.xz"}
_WHEEL = re.compile(r"(\w[\w.]{0,100})-(\d[\w.+!]{0,60})\.dist-info/WHEEL", re.ASCII)
NOT_OPENED = "documents are not opened"


def _names_in_zip(data: bytes) -> set[str]:
    """No installer opens a locked zip, so that has none."""
    found = _zip.directory(data)
    if found is None or any(one.flag_bits & 1 for one in found.members):
        return set()
    return {one.filename for one in found.members}


def _names_in_tar(data: bytes, kind: str) -> set[str]:
    names = set[str]()
    skipped = 0
    with contextlib.suppress(DamagedError, LockedError):
        for entry in itertools.islice(
            _libarchive.read(data, "tar", "all") if holds_tar(data, kind) else (), _MAX_NAMES
        ):
            names.add(entry.name.removeprefix("./"))
            if (skipped := skipped + entry.size) > _MAX_EXPANDED_BYTES:
                break
    return names


def _with_remainders(identity: Identity, found: Iterable[Entry]) -> Identity:
    """An installer passes over what lies outside the package, or stops quietly where it is cut."""
    try:
        outside = [entry.name for entry in found if entry.is_remainder]
    except DamagedError as error:
        return replace(identity, gaps=(gaps.MEMBER_DAMAGED.gap(f"The package is damaged: {error}."),))
    except TooLargeError:
        return replace(identity, gaps=(gaps.ARCHIVE_LIMIT.gap("The package expands to more than 512 MiB."),))
    return replace(identity, gaps=(gaps.UNREAD_DATA.gap(f"That is {some_of(outside)}."),)) if outside else identity


def _in_zip(names: set[str]) -> Identity | None:
    for name in names:
        if wheel := _WHEEL.fullmatch(name):
            # pip reads the name, and would refuse a wheel for another Python before running any of it.
            return Identity("Python wheel", "pip", file_name=f"{wheel[1]}-{wheel[2]}-py3-none-any.whl")
    if "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= names:
        return Identity("Office document", reason=NOT_OPENED)
    if "AndroidManifest.xml" in names:
        return Identity("Android package")
    if "META-INF/MANIFEST.MF" in names and any(name.endswith(".class") for name in names):
        return Identity("Java archive", "jar")
    return None


def _by_names(names: set[str], kind: str) -> Identity | None:
    if kind == ZIP and (found := _in_zip(names)):
        return found
    tops = {name.partition("/")[0] for name in names}
    at_top = {name.partition("/")[2] for name in names} if len(tops) == 1 else set()
    is_python = bool(at_top & {"setup.py", "pyproject.toml"})
    if "package.json" in at_top and kind != ZIP and (tops == {"package"} or not is_python):
        return Identity("npm package", "npm")
    return Identity("Python source package", "pip", file_name=f"package{_SUFFIXES[kind]}") if is_python else None


def identify_package(data: bytes, kind: str) -> Identity | None:
    if kind not in _SUFFIXES:
        return None
    identity = _by_names(_names_in_zip(data) if kind == ZIP else _names_in_tar(data, kind), kind)
    if identity is None or identity.launcher is None:
        return identity
    if kind == ZIP and (directory := _zip.directory(data)):
        return _with_remainders(identity, _zip.remainders(data, directory))
    return _with_remainders(identity, entries(data, kind, Keys((), _MAX_EXPANDED_BYTES)))


def identify_deb(data: bytes) -> Identity:
    return _with_remainders(Identity(DEB, "deb"), _seven_zip.remainders(data))
