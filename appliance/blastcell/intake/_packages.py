"""Archives that are more than their members: packages, JARs and documents."""

import contextlib
import io
import itertools
import re
import zipfile

from blastcell.intake._archives import TAR, ZIP, DamagedError, LockedError, entries, holds_tar
from blastcell.model._intake import Identity

_MAX_NAMES, _MAX_SKIPPED_BYTES = 100_000, 512 << 20
_SUFFIXES = {ZIP: ".zip", TAR: ".tar", "gzip data": ".tar.gz", "bzip2 data": ".tar.bz2", "xz data": ".tar.xz"}
_WHEEL = re.compile(r"(\w[\w.]{0,100})-(\d[\w.+!]{0,60})\.dist-info/WHEEL", re.ASCII)
NOT_OPENED = "documents are not opened"


def _names(data: bytes, kind: str) -> set[str]:
    """No installer opens a locked zip, so that has none."""
    names, skipped = set[str](), 0
    with contextlib.suppress(DamagedError, LockedError, zipfile.BadZipFile, ValueError, NotImplementedError):
        if kind == ZIP:
            listed = zipfile.ZipFile(io.BytesIO(data)).infolist()
            return set() if any(one.flag_bits & 1 for one in listed) else {one.filename for one in listed}
        for entry in itertools.islice(entries(data, kind) if holds_tar(data, kind) else (), _MAX_NAMES):
            names.add(entry.name.removeprefix("./"))
            if (skipped := skipped + entry.size) > _MAX_SKIPPED_BYTES:
                break
    return names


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


def identify_package(data: bytes, kind: str) -> Identity | None:
    if kind not in _SUFFIXES:
        return None
    names = _names(data, kind)
    if kind == ZIP and (found := _in_zip(names)):
        return found
    tops = {name.partition("/")[0] for name in names}
    at_top = {name.partition("/")[2] for name in names} if len(tops) == 1 else set()
    is_python = bool(at_top & {"setup.py", "pyproject.toml"})
    if "package.json" in at_top and kind != ZIP and (tops == {"package"} or not is_python):
        return Identity("npm package", "npm")
    return Identity("Python source package", "pip", file_name=f"package{_SUFFIXES[kind]}") if is_python else None
