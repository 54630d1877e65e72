"""Debian packages and their licences, for the list of components that goes with a bundle."""

import contextlib
import re
from pathlib import Path

from msgspec import Struct

_STATED = re.compile(r"^License: *(\S[^\n]{0,100})|/usr/share/common-licenses/([\w.-]*\w)", re.MULTILINE)


class InstalledPackage(Struct, frozen=True):
    name: str
    version: str
    licences: tuple[str, ...]


def _package(control: str, root: Path) -> InstalledPackage:
    """Describe a package from its dpkg status entry, and from its copyright file beneath `root`."""
    fields = dict(re.findall(r"^(Package|Version): (\S+)", control, re.MULTILINE))
    text = ""
    with contextlib.suppress(OSError):
        text = (root / "usr/share/doc" / fields["Package"] / "copyright").read_text(errors="replace")
    licences = sorted({(stated or common).strip() for stated, common in _STATED.findall(text)})
    return InstalledPackage(fields["Package"], fields["Version"], tuple(licences) or ("See its copyright file",))


def installed_packages(root: Path) -> list[InstalledPackage]:
    return [
        _package(entry, root) for entry in (root / "var/lib/dpkg/status").read_text().split("\n\n") if entry.strip()
    ]
