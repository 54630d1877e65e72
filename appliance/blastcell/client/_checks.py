"""Checks, through the REST API."""

import contextlib
import os
import stat
import time
from collections.abc import Callable, Iterator
from types import NoneType
from typing import BinaryIO, NamedTuple

from blastcell.client._connection import ClientError, StrPath, Transport
from blastcell.model.check_in.checks import Check, Problem
from blastcell.model.display import name_to_text, one_line

_BLOCK_BYTES = 1 << 20
_LOOK_SECONDS = 0.5
_STORING_SECONDS = 3600  # The appliance stores a whole image before it answers.
Sent = Callable[[int, int], None]


class _Found(NamedTuple):
    """A file to send. `shown` is its path in the check."""

    path: str
    shown: str
    problem: Problem | None = None


def _in_folder(folder: str, shown: str) -> Iterator[_Found]:
    """Yield all that a folder holds. Links are not followed, since one may lead to a file of the operator's own."""
    waiting = [(folder, shown)]
    while waiting:
        folder, shown = waiting.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            yield _Found(folder, shown, "unreadable")
            continue
        for entry in entries:
            path = f"{shown}/{name_to_text(entry.name)}"
            if entry.is_dir(follow_symlinks=False):
                waiting.append((entry.path, path))
            else:
                yield _Found(entry.path, path, None if entry.is_file(follow_symlinks=False) else "link")


def _files_at(path: str) -> list[_Found]:
    name = name_to_text(os.path.basename(os.path.abspath(path))) or "folder"
    try:
        mode = os.stat(path).st_mode
    except OSError as error:
        raise ClientError("bad_setting", f"Cannot read {one_line(name_to_text(path))}: {error.strerror}.") from error
    if stat.S_ISREG(mode) or stat.S_ISBLK(mode):
        return [_Found(path, name)]
    if found := list(_in_folder(path, name)) if stat.S_ISDIR(mode) else []:
        return found
    raise ClientError("bad_setting", f"There is no file to check in {one_line(name_to_text(path))}.")


def _size(found: _Found) -> int:
    if found.problem:
        return 0
    try:
        with open(found.path, "rb") as file:
            return file.seek(0, os.SEEK_END)
    except OSError:
        return 0


class _UnreadableError(Exception):
    pass


class _Body:
    """A file's content, which can be sent again from its start."""

    def __init__(self, file: BinaryIO, progress: Callable[[int], None]) -> None:
        self._file = file
        self._progress = progress

    def __iter__(self) -> Iterator[bytes]:
        try:
            self._file.seek(0)
            while block := self._file.read(_BLOCK_BYTES):
                yield block
                self._progress(self._file.tell())
        except OSError as error:
            raise _UnreadableError from error


def _send(api: Transport, number: int, found: _Found, progress: Callable[[int], None]) -> None:
    address = f"/checks/{number}/files"
    problem = found.problem
    if not problem:
        try:
            with open(found.path, "rb") as file:
                headers = {"Content-Type": "application/octet-stream", "Content-Length": str(file.seek(0, os.SEEK_END))}
                options = {"content": _Body(file, progress), "headers": headers, "timeout": _STORING_SECONDS}
                return api.json(NoneType, "PUT", address, params={"path": found.shown}, **options)
        except (OSError, _UnreadableError):
            problem = "unreadable"
    return api.json(NoneType, "PUT", address, params={"path": found.shown, "problem": problem})


def _send_all(api: Transport, number: int, files: list[_Found], sent: Sent) -> None:
    sizes = [_size(found) for found in files]
    total = sum(sizes)
    before = 0
    for found, size in zip(files, sizes, strict=True):
        _send(api, number, found, lambda position, before=before: sent(before + position, total))  # type: ignore[misc]
        before += size
    api.json(Check, "POST", f"/checks/{number}/close", json={"files": len(files)})


def run_check(api: Transport, path: StrPath, name: str | None, sent: Sent, progress: Callable[[Check], None]) -> Check:
    files = _files_at(os.fspath(path))
    title = name or files[0].shown.partition("/")[0]
    check = api.json(Check, "POST", "/checks", json={"name": title}, repeatable=False)
    try:
        _send_all(api, check.id, files, sent)
        while (check := api.json(Check, "GET", f"/checks/{check.id}")).status != "done":
            progress(check)
            time.sleep(_LOOK_SECONDS)
    except (ClientError, KeyboardInterrupt):
        with contextlib.suppress(ClientError):
            api.json(Check, "POST", f"/checks/{check.id}/cancel", repeatable=False)
        raise
    return check
