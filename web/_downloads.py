"""Downloads. Anything that could be run leaves in a locked zip, under a name that the host chose."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import libarchive
from flask import Response

from blastcell.evidence.dumps import dump_files
from blastcell.evidence.folder import Folder, open_stored
from blastcell.evidence.pcapng import pcapng_blocks
from blastcell.model.errors import NotFoundError
from blastcell.model.pipeline_requests import Live, ShowLive
from blastcell.report.exports import FORMATS, export
from blastcell.store.history.analyses import AnalysisRecord
from blastcell.store.pipeline_socket import ask

from ._access import actor
from ._backend import backend

PASSWORD = "infected"
PCAPNG = "application/x-pcapng"
_CHUNK = 1 << 18
_PCAP_HEADER_BYTES = 24


class Packed(NamedTuple):
    """One file of an archive that is being made."""

    name: str
    size: int
    chunks: Iterable[bytes]

    @classmethod
    def of(cls, name: str, content: Path | bytes) -> "Packed":
        if isinstance(content, bytes):
            return cls(name, len(content), [content])
        return cls(name, content.stat().st_size, chunks(content))


def chunks(path: Path, start: int = 0) -> Iterator[bytes]:
    with open_stored(path) as file:
        file.seek(start)
        yield from iter(lambda: file.read(_CHUNK), b"")


def _write_archive(fd: int, files: Iterable[Packed], form: str, options: dict[str, str]) -> None:
    try:
        with (
            contextlib.suppress(libarchive.ArchiveError, OSError),  # The reader has gone, or the analysis has.
            libarchive.fd_writer(fd, form, **options) as archive,
        ):
            for file in files:
                archive.add_file_from_memory(*file, permission=0o600, mtime=int(time.time()))
    finally:
        os.close(fd)


def packed(files: Iterable[Packed], form: str, **options: str) -> Iterator[bytes]:
    """Stream an archive through a pipe, so that a download needs neither memory nor disk."""
    ours, theirs = os.pipe()
    threading.Thread(target=_write_archive, args=(theirs, files, form, options), daemon=True).start()
    with open(ours, "rb") as pipe:
        yield from iter(lambda: pipe.read(_CHUNK), b"")


def _locked(files: Iterable[Packed]) -> Iterator[bytes]:
    # ZipCrypto, because every tool opens it. It is there to stop accidents and scanners, not to keep a secret.
    return packed(files, "zip", options="encryption=zipcrypt", passphrase=PASSWORD)


def _zipped(paths: list[Path]) -> Iterator[bytes]:
    return _locked([Packed.of(path.name, path) for path in paths])


def attachment(analysis: AnalysisRecord, content: Iterable[bytes], name: str, mimetype: str) -> Response:
    backend().store.audit.add(actor(), "downloaded", f"analysis {analysis.id}, {name}")
    return Response(content, mimetype=mimetype, headers={"Content-Disposition": f'attachment; filename="{name}"'})


def kept_files(analysis: AnalysisRecord) -> list[Path]:
    """List the files that the run wrote."""
    store = backend().store
    store.analyses.revision(analysis)
    folder = store.folder(analysis)
    manifest = folder.manifest()
    not_dropped = (analysis.sha256, manifest and manifest.baseline)
    return sorted(path for path in folder.files.glob("[!.]*") if path.name not in not_dropped)


def kept_file(analysis: AnalysisRecord, sha256: str) -> Path:
    """Return the path of a stored file, or of a member's screenshot that the report lists."""
    store = backend().store
    path = store.folder(analysis).files / sha256
    if len(sha256) == 64 and set(sha256) <= set("0123456789abcdef") and path.is_file():
        return path
    if analysis.revision and any(one.sha256 == sha256 for one in store.analyses.report(analysis).screenshots):
        return store.in_family(analysis, sha256)
    raise NotFoundError(f"Analysis {analysis.id} has no file with that SHA-256.")


def screenshot(analysis: AnalysisRecord, sha256: str) -> Response:
    """Send a screenshot, but only one that the appliance encoded itself. During a run, the pipeline lists those."""
    shared = backend()
    if analysis.revision:
        known = shared.store.analyses.report(analysis).screenshots
    else:
        known = ask(shared.home, ShowLive(analysis.id), Live).screenshots
    if not any(one.sha256 == sha256 for one in known):
        raise NotFoundError(f"Analysis {analysis.id} has no such screenshot.")
    response = Response(shared.store.in_family(analysis, sha256).read_bytes(), mimetype="image/png")
    response.headers["Cache-Control"] = "private, max-age=60"  # The live view shows it again twice a second.
    return response


def one_file(analysis: AnalysisRecord, sha256: str) -> Response:
    return attachment(analysis, _zipped([kept_file(analysis, sha256.lower())]), f"{sha256}.zip", "application/zip")


def all_files(analysis: AnalysisRecord) -> Response:
    if not (paths := kept_files(analysis)):
        raise NotFoundError(f"Analysis {analysis.id} kept no files.")
    return attachment(analysis, _zipped(paths), f"analysis-{analysis.id}-files.zip", "application/zip")


def pcap_chunks(folder: Folder) -> Iterator[bytes]:
    for at, path in enumerate(folder.segments("pcap")):
        yield from chunks(path, _PCAP_HEADER_BYTES if at else 0)


def _captured(analysis: AnalysisRecord) -> Folder:
    backend().store.analyses.revision(analysis)
    if not (folder := backend().store.folder(analysis)).segments("pcap"):
        raise NotFoundError(f"Analysis {analysis.id} has no capture: the sample was not run.")
    return folder


def pcap(analysis: AnalysisRecord) -> Response:
    content = pcap_chunks(_captured(analysis))
    return attachment(analysis, content, f"analysis-{analysis.id}.pcap", "application/vnd.tcpdump.pcap")


def pcapng(analysis: AnalysisRecord) -> Response:
    blocks = pcapng_blocks(_captured(analysis))
    return attachment(analysis, blocks, f"analysis-{analysis.id}.pcapng", PCAPNG)


def memory(analysis: AnalysisRecord) -> Response:
    backend().store.analyses.revision(analysis)
    if not (folder := backend().store.folder(analysis)).segments("memory"):
        raise NotFoundError(f"Analysis {analysis.id} has no memory dumps.")
    dumps = (Packed.of(name, content) for name, content in dump_files(folder))
    return attachment(analysis, _locked(dumps), f"analysis-{analysis.id}-memory.zip", "application/zip")


def facts(analysis: AnalysisRecord, revision: int | None = None) -> Response:
    store = backend().store
    report = store.analyses.report(analysis, revision)
    if not store.folder(analysis).has_facts(report.revision):
        raise NotFoundError(f"Analysis {analysis.id} has no facts: it has no mail, no document and no dormant code.")
    text = chunks(store.folder(analysis).facts_path(report.revision))
    return attachment(analysis, text, f"analysis-{analysis.id}.facts.txt", "text/plain")


def exported(analysis: AnalysisRecord, form: str, revision: int | None = None) -> Response:
    if form not in FORMATS:
        raise NotFoundError(f"There is no such export. Choose from: {', '.join(FORMATS)}.")
    report = backend().store.analyses.report(analysis, revision, whole=form == "csv")
    history = backend().store.analyses.history(analysis, report.revision)
    find_file = partial(backend().store.in_family, analysis)
    content = export(report, form, find_file, history, backend().settings.never_block())
    return attachment(analysis, [content], f"analysis-{analysis.id}.{FORMATS[form].suffix}", FORMATS[form].media_type)
