"""Downloads. Anything that could be run leaves in a locked zip, under a name that the host chose."""

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import libarchive
from flask import Response

from blastcell.model._errors import NotFoundError
from blastcell.store._analyses import Analysis
from blastcell.store._evidence import open_stored

from ._access import actor
from ._backend import backend

PASSWORD = "infected"
_CHUNK = 1 << 18
_PCAP_HEADER_BYTES = 24


def _chunks(path: Path, start: int = 0) -> Iterator[bytes]:
    with open_stored(path) as file:
        file.seek(start)
        yield from iter(lambda: file.read(_CHUNK), b"")


def _write_zip(fd: int, paths: list[Path]) -> None:
    # ZipCrypto, because every tool opens it. It is there to stop accidents and scanners, not to keep a secret.
    try:
        with (
            contextlib.suppress(libarchive.ArchiveError, OSError),  # The reader has gone, or the analysis has.
            libarchive.fd_writer(fd, "zip", options="encryption=zipcrypt", passphrase=PASSWORD) as archive,
        ):
            for path in paths:
                facts = path.stat()
                archive.add_file_from_memory(
                    path.name, facts.st_size, _chunks(path), permission=0o600, mtime=int(facts.st_mtime)
                )
    finally:
        os.close(fd)


def _zipped(paths: list[Path]) -> Iterator[bytes]:
    """Through a pipe, so that a download needs neither memory nor disk."""
    ours, theirs = os.pipe()
    threading.Thread(target=_write_zip, args=(theirs, paths), daemon=True).start()
    with open(ours, "rb") as pipe:
        yield from iter(lambda: pipe.read(_CHUNK), b"")


def attachment(analysis: Analysis, content: Iterable[bytes], name: str, mimetype: str) -> Response:
    backend().store.audit.add(actor(), "downloaded", f"analysis {analysis.id}, {name}")
    return Response(content, mimetype=mimetype, headers={"Content-Disposition": f'attachment; filename="{name}"'})


def kept_files(analysis: Analysis) -> list[Path]:
    """What the run wrote."""
    store = backend().store
    store.analyses.revision(analysis)
    folder = store.folder(analysis)
    manifest = folder.manifest()
    not_dropped = (analysis.sha256, manifest and manifest.baseline)
    return sorted(path for path in folder.files.glob("[!.]*") if path.name not in not_dropped)


def kept_file(analysis: Analysis, sha256: str) -> Path:
    path = backend().store.folder(analysis).files / sha256
    if len(sha256) != 64 or not set(sha256) <= set("0123456789abcdef") or not path.is_file():
        raise NotFoundError(f"Analysis {analysis.id} has no file with that SHA-256.")
    return path


def one_file(analysis: Analysis, sha256: str) -> Response:
    return attachment(analysis, _zipped([kept_file(analysis, sha256.lower())]), f"{sha256}.zip", "application/zip")


def all_files(analysis: Analysis) -> Response:
    if not (paths := kept_files(analysis)):
        raise NotFoundError(f"Analysis {analysis.id} kept no files.")
    return attachment(analysis, _zipped(paths), f"analysis-{analysis.id}-files.zip", "application/zip")


def pcap(analysis: Analysis) -> Response:
    backend().store.analyses.revision(analysis)
    if not (segments := backend().store.folder(analysis).segments("pcap")):
        raise NotFoundError(f"Analysis {analysis.id} has no capture: the sample was not run.")
    content = (chunk for at, path in enumerate(segments) for chunk in _chunks(path, _PCAP_HEADER_BYTES if at else 0))
    return attachment(analysis, content, f"analysis-{analysis.id}.pcap", "application/vnd.tcpdump.pcap")
