"""Containers, which are files that wait to be unpacked or read, and the names that their members may have."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from blastcell.intake._formats.entries import Entry, Keys
from blastcell.intake._readable import is_an_archive, sample_read_as
from blastcell.model.intake import Identity

_COMPRESSED_NAME = re.compile(r"\.(gz|bz2|xz|lzma|zstd?|z)$", re.IGNORECASE)
Reader = Callable[[Keys], Iterable[Entry]]


class Container(NamedTuple):
    """A file that waits to be unpacked or read. `holder` is the number of the nearest document that contains it.

    Without a `reader`, its content decides how it is opened.
    """

    path: str
    name: str
    depth: int
    data: bytes
    reader: Reader | None = None
    holder: int | None = None
    read_as: str | None = None  # for a document or a mail


def refusal(name: str) -> str | None:
    parts = name.split("/")
    if ".." in parts or re.match(r"/|[A-Za-z]:/", name):
        return "its path leads outside the archive"
    if "\0" in name or len(name.encode()) > 1024 or any(len(part.encode()) > 255 for part in parts):
        return "its name is too long for a file"
    return None


def member_name(entry: Entry, inside: Container) -> str:
    name = re.sub(r"(?<=/)(\.?/)+|^(\./+)+", "", entry.name.replace("\\", "/")).rstrip("/")
    if name in ("", "."):
        name = _COMPRESSED_NAME.sub("", inside.name.rpartition("/")[2])[-60:]
    return name if name not in ("", ".") else "data"


def first_container(identity: Identity, files: Mapping[str, bytes]) -> Container:
    name, data = next(iter(files.items()))
    if len(files) > 1:
        volumes = [Entry(name, len(content), [content]) for name, content in files.items()]
        return Container("", name, 0, data, lambda _: volumes)
    return Container("", name, 0, data, read_as=None if is_an_archive(identity) else sample_read_as(identity, name))
