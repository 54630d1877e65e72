"""A confined child that reads a disk image, an archive or a recording of any size, a piece at a time."""

import locale
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from blastcell.config.settings import Home, Settings
from blastcell.confinement.confined import read_all, serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.intake._archives import carried_type
from blastcell.intake._formats import disks, seven_zip
from blastcell.intake._formats.entries import DamagedError, Entry, LockedError
from blastcell.intake._formats.media import end_of_media
from blastcell.intake._hidden_programs import hidden_files
from blastcell.intake._identifying import types
from blastcell.model.check_in.streaming import PIECE_BYTES, FindHidden, Look, Looked, NextPieces, Piece, Pieces
from blastcell.model.display import name_to_text

SCRATCH = Path("/scratch")
_Job = Look | NextPieces | FindHidden
_IMAGES = (*types.DISKS, types.ISO, types.DMG)
# Under any other name, such an archive may be a document or a package, which is more than its files.
_ARCHIVES = {types.ZIP: ".zip", types.SEVEN_ZIP: ".7z", types.TAR: ".tar"}
_MAX_PIECES = 500
_THE_REST = "(the rest)"


def _pieces_of(entry: Entry) -> Iterator[tuple[Piece, bytes]]:
    name = name_to_text(entry.name)
    problem = ""
    try:
        for block in entry.blocks or ():
            yield Piece(name, len(block), is_last=False), block
    except DamagedError as error:
        problem = str(error)
    yield Piece(name, 0, is_last=True, problem=problem, is_a_link=entry.blocks is None), b""


def _all_pieces(file: BinaryIO, kind: str) -> Iterator[tuple[Piece, bytes]]:
    entries = disks.entries(file, kind) if kind in types.DISKS else seven_zip.stream(file, descend=kind == types.DMG)
    try:
        for entry in entries:
            yield from _pieces_of(entry)
    except DamagedError as error:
        yield Piece(_THE_REST, 0, is_last=True, problem=str(error)), b""
    except LockedError:
        yield Piece(_THE_REST, 0, is_last=True, problem="it needs a password"), b""


def _problem_of_recording(file: BinaryIO) -> str:
    try:
        end = end_of_media(file)
    except DamagedError as error:
        return str(error)
    if end is None:
        return "its structure is of no known kind"
    file.seek(end)
    rest = file.read(PIECE_BYTES)
    return "something is appended to it" if rest.strip(b"\0") or file.read(1) else ""


def _hidden_in(piece: bytes) -> str:
    if any(hidden_files(piece, len(piece))):
        return "a program or a script is hidden in it"
    return f"a {kind} is hidden in it" if (kind := carried_type(piece)) else ""


class _Reader:
    def __init__(self) -> None:
        self._pieces: Iterator[tuple[Piece, bytes]] = iter(())

    def _look(self, job: Look, file: BinaryIO) -> Looked:
        kind = types.type_of_large(file) or "unknown"
        is_an_archive = kind in _ARCHIVES and job.name.lower().endswith(_ARCHIVES[kind])
        if kind in _IMAGES or (job.is_large and is_an_archive):
            self._pieces = _all_pieces(file, kind)
            return Looked("listing", kind)
        if kind in types.RECORDINGS:
            return Looked("recording", kind, _problem_of_recording(file))
        return Looked("none", kind)

    def _next_pieces(self, output: BinaryIO) -> Pieces:
        items = []
        for piece, content in self._pieces:
            items.append(piece)
            output.write(content)
            if output.tell() >= PIECE_BYTES or len(items) >= _MAX_PIECES:
                return Pieces(tuple(items), is_over=False)
        return Pieces(tuple(items), is_over=True)

    def work(self, job: _Job, folder: Folder, files: list[int]) -> object:
        if isinstance(job, Look):
            return self._look(job, open(files[0], "rb"))  # It is read until the child ends.
        with open(files[0], "r+b") as file:
            return self._next_pieces(file) if isinstance(job, NextPieces) else _hidden_in(read_all(file.fileno()))


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    locale.setlocale(locale.LC_CTYPE, "C.UTF-8")  # libarchive gives names in the locale's encoding.
    serve_jobs(channel, uid, settings, _Job, _Reader().work, {SCRATCH: 1})  # type: ignore[arg-type]
