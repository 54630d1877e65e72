"""The entries and errors that all archive readers share."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple


class LockedError(Exception):
    pass


class DamagedError(Exception):
    pass


class ExpansionError(Exception):
    """An archive expands to more bytes than the limit allows."""


class Entry(NamedTuple):
    """A file in an archive. `size` is what the archive claims, and `blocks` is None for a link or a device.

    Reading `blocks` may raise any of this module's errors. A remainder is data that lies before, between or after the
    members, and belongs to none.
    """

    name: str
    size: int
    blocks: Iterable[bytes] | None
    is_remainder: bool = False


class Keys(NamedTuple):
    """The passwords to try, and how many bytes a reader may hold."""

    passwords: Sequence[str]
    room: int


Volumes = Mapping[str, bytes]  # by suffix, beginning with the one to open


def entry_name(raw: str | bytes | None) -> str:
    """Decode an entry's name as UTF-8 if that is possible, and otherwise in the DOS code page."""
    data = raw if isinstance(raw, bytes) else (raw or "").encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp437")


def locked(name: str, size: int) -> Entry:
    def blocks() -> Iterator[bytes]:
        yield from ()
        raise LockedError

    return Entry(name, size, blocks())


def unreadable(name: str, reason: str) -> Entry:
    def blocks() -> Iterator[bytes]:
        yield from ()
        raise DamagedError(reason)

    return Entry(name, 0, blocks())


def remainder(data: bytes, start: int, end: int) -> Iterator[Entry]:
    """Yield data outside the members as an entry, unless it is only zeros and blank space."""
    content = data[start:end]
    if content.strip(b"\0\r\n\t "):
        yield Entry(f"(bytes {start} to {start + len(content)})", len(content), [content], is_remainder=True)


@contextlib.contextmanager
def on_disk(volumes: Volumes) -> Iterator[str]:
    """Write volumes to a temporary folder, and yield the path of the first. Programs find the others by name."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"archive{suffix}") for suffix in volumes]
        for path, content in zip(paths, volumes.values(), strict=True):
            path.write_bytes(content)
        yield str(paths[0])


@contextlib.contextmanager
def running(*command: str, stdin: BinaryIO | None = None) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes]]]:
    """Start a program, and yield it with its output. It is killed when the block ends."""
    quiet = subprocess.DEVNULL
    environment = {"LC_ALL": "C.UTF-8"}
    with subprocess.Popen(
        command, stdin=stdin or quiet, stdout=subprocess.PIPE, stderr=quiet, env=environment
    ) as process:
        try:
            assert process.stdout
            yield process, process.stdout
        finally:
            process.kill()
