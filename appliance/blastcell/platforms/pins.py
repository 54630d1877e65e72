"""One entry of a lock file: what the package manager would install for it."""

import re
from typing import NamedTuple
from urllib.parse import quote, urlsplit

_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]{0,200}", re.ASCII)
_VERSION = re.compile(r"\d[\w.+!-]{0,80}", re.ASCII)


class Pin(NamedTuple):
    """A package in a lock file. It has no version if it is not pinned, or does not come from a registry."""

    ecosystem: str
    name: str
    version: str = ""
    digests: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()  # those that the lock file says to fetch it from
    listed_as: str = ""  # the package that its entry claims to be, if that is another
    has_unchecked_digest: bool = False  # whether its entry has a digest of a kind that cannot be checked

    @property
    def is_exact(self) -> bool:
        return bool(_NAME.fullmatch(self.name) and _VERSION.fullmatch(self.version))

    def url(self) -> str:
        checksums = f"?checksum={','.join(self.digests)}" if self.digests else ""
        return f"pkg:{self.ecosystem}/{quote(self.name)}@{quote(self.version)}{checksums}"


def host_of(url: str) -> str:
    """Return the host, or the whole text if it has none, as a folder has."""
    return urlsplit(url).hostname or url
