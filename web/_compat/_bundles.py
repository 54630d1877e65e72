"""The archives that Cuckoo's and CAPE's clients expect. Unlike our own downloads, they have no password."""

import msgspec
from flask import Response

from blastcell.model.errors import NotAllowedError
from blastcell.store.history.analyses import AnalysisRecord

from .. import _downloads as downloads
from .._access import account
from .._backend import backend
from .._downloads import Packed
from ._sections import View
from ._tasks import Json, sample_path

TARS = {"bz2": {"filter_name": "bzip2"}, "gz": {"filter_name": "gzip"}, "tar": {}}


def dropped_files(view: View) -> list[Packed]:
    dropped = view.dropped()
    kept = backend().store.folder(view.acting).files
    index = b"".join(
        msgspec.json.encode({key: one[key] for key in ("path", "filepath", "pids")}) + b"\n" for one in dropped
    )
    files = {one["path"]: kept / one["sha256"] for one in dropped}
    return [Packed.of("files.json", index), *(Packed.of(name, path) for name, path in files.items())]


def everything(view: View, name: str, report: Json, *, with_sample: bool) -> list[Packed]:
    folder = backend().store.folder(view.acting)
    files = [Packed.of(f"reports/{name}", msgspec.json.encode(report))]
    if with_sample:
        files.append(Packed.of("binary", sample_path(view.analysis)))
    if size := sum(map(len, downloads.pcap_chunks(folder))):
        files.append(Packed("dump.pcap", size, downloads.pcap_chunks(folder)))
    return files + dropped_files(view)


def require_analyst() -> None:
    if not account().may("analyst"):
        raise NotAllowedError("That holds the sample or its files, and needs the analyst role.")


def as_zip(analysis: AnalysisRecord, files: list[Packed]) -> Response:
    return downloads.attachment(analysis, downloads.packed(files, "zip"), f"{analysis.id}.zip", "application/zip")


def as_tar(analysis: AnalysisRecord, files: list[Packed], kind: str) -> Response:
    name = f"{analysis.id}.tar" if kind == "tar" else f"{analysis.id}.tar.{kind}"
    return downloads.attachment(analysis, downloads.packed(files, "gnutar", **TARS[kind]), name, "application/x-tar")


def raw_sample(analysis: AnalysisRecord) -> Response:
    return downloads.attachment(
        analysis, downloads.chunks(sample_path(analysis)), analysis.sha256, "application/octet-stream"
    )
