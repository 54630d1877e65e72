"""What every reader is given, and what it gives."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple


class LockedError(Exception):
    pass


class DamagedError(Exception):
    pass


class ExpansionError(Exception):
    """It expands to more than there is room for."""


class Entry(NamedTuple):
    """`size` is what the archive claims. Reading `blocks` may raise any of the errors; it is None for a link or device.

    A remainder is data that lies before, between or after the members, and belongs to none.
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
    """An archive that does not say is in UTF-8 if it can be, and else in the DOS code page."""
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


def remainder(data: bytes, start: int, end: int) -> Iterator[Entry]:
    """Zeros and blank space are padding."""
    content = data[start:end]
    if content.strip(b"\0\r\n\t "):
        yield Entry(f"(bytes {start} to {start + len(content)})", len(content), [content], is_remainder=True)


@contextlib.contextmanager
def on_disk(volumes: Volumes) -> Iterator[str]:
    """The path of the first volume. Programs find the others beside it, by name."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"archive{suffix}") for suffix in volumes]
        for path, content in zip(paths, volumes.values(), strict=True):
            path.write_bytes(content)
        yield str(paths[0])


@contextlib.contextmanager
def running(*command: str) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes]]]:
    """A program, and its output."""
    quiet = subprocess.DEVNULL
    environment = {"LC_ALL": "C.UTF-8"}
    with subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet, env=environment) as process:
        try:
            assert process.stdout
            yield process, process.stdout
        finally:
            process.kill()
