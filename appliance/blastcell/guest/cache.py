"""The cache of images, agents and snapshots, which several data folders may share."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec

from blastcell.evidence.durable import sync, sync_tree
from blastcell.guest.integrity import DIGESTS, digest_of, remember_intact
from blastcell.model.errors import ApplianceError

Progress = Callable[[str], None]
_ERROR_LINES = 15


def cached(folder: Path, build: Callable[[Path], None], progress: Progress) -> Path:
    """Return `folder`, first building it if need be. It appears whole or not at all."""
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("Waiting for another Blastcell to finish building a guest")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.is_dir():
            return folder
        partial = folder.parent / ".partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            build(partial)
            (partial / DIGESTS).write_bytes(
                msgspec.json.encode({path.name: digest_of(path) for path in partial.iterdir()})
            )
            # Throw-away accounts read these. They hold no secrets.
            for path in [partial, *partial.rglob("*")]:
                path.chmod(0o755 if path.is_dir() else 0o644)
            sync_tree(partial)
            partial.rename(folder)
            sync(folder.parent)
            remember_intact(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def run_tool(
    command: Sequence[str | Path], on_line: Progress = lambda line: None, env: Mapping[str, str] | None = None
) -> str:
    """Run a build tool and return its output. A failure quotes the end of that output."""
    environment = {**os.environ, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C", **(env or {})}
    lines = []
    try:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            umask=0o022,
            errors="replace",
        ) as tool:
            for line in tool.stdout or ():
                lines.append(line)
                on_line(line.rstrip())
    except FileNotFoundError as error:
        raise ApplianceError(
            f"{command[0]} is not installed. Guests are built on a machine that has scripts/build-packages."
        ) from error
    if tool.returncode:
        raise ApplianceError(f"{command[0]} failed with status {tool.returncode}:\n{''.join(lines[-_ERROR_LINES:])}")
    return "".join(lines)
