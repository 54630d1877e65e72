"""What the package gate needs to know of a registry's protocol."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from blastcell.model.results.report import Report


class Release(NamedTuple):
    """One file in a mirror's index. A digest is its method, a colon, and hexadecimal."""

    file_name: str
    version: str
    url: str
    digest: str
    published_at: float | None
    facts: dict[str, Any]  # what is passed on to clients
    outside_dependencies: tuple[str, ...] = ()  # those that the index would have a client fetch from elsewhere


class Index(NamedTuple):
    """A package's files, by their names."""

    name: str
    releases: Mapping[str, Release]
    facts: dict[str, Any]


# It says why a client should choose another file, or gives an empty text.
Discouraged = Callable[[Release], str]


class Registry(Protocol):
    ecosystem: str
    launcher: str

    def route(self, path: str) -> tuple[str, str] | None:
        """Return the package and the file that a path asks for. The file's name is empty for the index."""

    def request(self, mirror: str, name: str, *, needs_dates: bool) -> tuple[str, str]:
        """Return the address of a package's index at the mirror, and the Accept header for that."""

    def read(self, name: str, address: str, body: bytes) -> Index:
        """Read a mirror's index. Raise ValueError if it is none."""

    def write(self, index: Index, own_url: str, accept: str, discouraged: Discouraged) -> tuple[str, bytes]:
        """Return the media type and the content of an index whose files are all fetched through us."""

    def misfit(self, release: Release, report: Report) -> str:
        """Say why a report does not show what an installer would do with a file, or return an empty text."""


def seconds_of(time: object) -> float | None:
    try:
        return datetime.fromisoformat(str(time)).timestamp()
    except ValueError:
        return None
