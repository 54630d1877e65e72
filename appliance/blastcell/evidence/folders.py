"""Making, filling, sweeping and removing the folders of analyses."""

import contextlib
import hashlib
import io
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from blastcell.evidence.blobs import BlobWriter, collect
from blastcell.evidence.durable import sync
from blastcell.evidence.folder import Folder
from blastcell.evidence.locks import locked
from blastcell.model.display import one_line
from blastcell.model.errors import BadInputError
from blastcell.model.job import (
    MAX_ATTACHMENTS,
    MAX_STAGED_URLS,
    Attachment,
    Options,
    StagedContent,
    parse_staged_url,
    staged_url_key,
)
from blastcell.model.log_samples.types import log_type
from blastcell.model.results.report import SampleKind


class TooLargeError(BadInputError):
    """An upload is over the limit."""

    def __init__(self, name: str, limit_mib: int, setting: str = "sample_mib") -> None:
        super().__init__(f"{one_line(name)} is larger than the limit of {limit_mib} MiB (limits.{setting}).")


class Upload(Struct, frozen=True):
    """A file that a user submits. For staged content, `name` is the URL."""

    name: str
    content: IO[bytes]
    kind: SampleKind = "file"

    @classmethod
    def of_url(cls, text: str) -> "Upload":
        return cls(url := parse_staged_url(text), io.BytesIO(url.encode(errors="replace")), "url")


class Received(Struct, frozen=True):
    """The size and digests of a file that has been stored."""

    size: int
    md5: str
    sha1: str
    sha256: str


class Folders:
    """All folders of evidence, and the content that they share."""

    def __init__(self, store: Path) -> None:
        self._root = store / "analyses"
        self._blobs = store / "blobs"
        for path in (self._root, self._blobs):
            # Closed to others: a confined child that is handed one folder cannot step up out of it.
            path.mkdir(0o770, exist_ok=True)

    def get(self, name: str) -> Folder:
        """Return the folder of this name, which need not exist."""
        return Folder(self._root / name)

    @contextlib.contextmanager
    def new(self) -> Iterator[Folder]:
        """Create a folder, and lock it against sweeping until the block ends."""
        folder = self.get(secrets.token_hex(12))
        with contextlib.ExitStack() as held:
            with locked(self._root, shared=True):
                folder.files.mkdir(parents=True)
                held.enter_context(locked(folder.path))
            yield folder

    def writer(self, folder: Folder) -> BlobWriter:
        """Return a writer for content that arrives in pieces."""
        return BlobWriter(self._blobs, folder.files)

    def receive(self, folder: Folder, upload: Upload, limit_mib: int, log_mib: int = 0) -> Received:
        """Store a file durably. If it is refused, the folder is removed. A log may be as large as `log_mib`."""
        setting = "sample_mib"
        name = upload.name
        content = upload.content
        blob = self.writer(folder)
        md5 = hashlib.md5(usedforsecurity=False)
        sha1 = hashlib.sha1(usedforsecurity=False)
        try:
            while chunk := content.read(1 << 20):
                if not blob.size and log_mib > limit_mib and log_type(chunk):
                    limit_mib = log_mib
                    setting = "log_mib"
                if blob.size + len(chunk) > limit_mib << 20:
                    raise TooLargeError(name, limit_mib, setting)
                blob.write(chunk)
                md5.update(chunk)
                sha1.update(chunk)
            if not blob.size:
                raise BadInputError(f"{one_line(name)} is empty.")
            digest = blob.keep()
        except BaseException:
            blob.discard()
            self.remove(folder)
            raise
        for path in (folder.files / digest, folder.files, folder.path, self._root):
            sync(path)
        return Received(blob.size, md5.hexdigest(), sha1.hexdigest(), digest)

    def add_staged_content(self, folder: Folder, options: Options, stages: Sequence[Upload], limit_mib: int) -> Options:
        """Store the content that was supplied for URLs, and add it to the options. The last one for a URL wins."""
        by_key = {staged_url_key(parse_staged_url(stage.name)): stage for stage in stages}
        if len(by_key) > MAX_STAGED_URLS:
            raise BadInputError(f"An analysis can have staged content for at most {MAX_STAGED_URLS} URLs.")
        stored = []
        room = limit_mib << 20
        for stage in by_key.values():
            if stage.content.seekable():  # One request's stages go to each of its samples.
                stage.content.seek(0)
            received = self.receive(folder, stage, limit_mib)
            if (room := room - received.size) < 0:
                raise TooLargeError("The total of the staged content", limit_mib)
            stored.append(StagedContent(parse_staged_url(stage.name), received.sha256))
        return replace(options, stages=tuple(stored))

    def add_attachments(self, folder: Folder, options: Options, files: Sequence[Upload], limit_mib: int) -> Options:
        """Store the attachments, and add them to the options. The last one with a name wins."""
        by_name = {re.split(r"[/\\]", file.name)[-1]: file for file in files}
        if len(by_name) > MAX_ATTACHMENTS:
            raise BadInputError(f"An analysis can have at most {MAX_ATTACHMENTS} attachments.")
        stored = []
        for name, file in by_name.items():
            if name in ("", ".", "..") or "\0" in name or len(name.encode()) > 255:
                raise BadInputError(f"{one_line(name, 80)!r} cannot be the name of an attachment.")
            if file.content.seekable():
                file.content.seek(0)
            stored.append(Attachment(name, self.receive(folder, file, limit_mib).sha256))
        return replace(options, attachments=tuple(stored))

    def keep(self, folder: Folder, content: bytes) -> str:
        """Put content among a folder's files, and return its digest."""
        blob = self.writer(folder)
        blob.write(content)
        return blob.keep()

    def clear_run(self, folder: Folder, keep: set[str]) -> None:
        """Discard an unfinished run's evidence, but for the blobs in `keep`."""
        dropped = [path for path in folder.files.iterdir() if path.name not in keep]
        for path in (*dropped, *(path for path in folder.path.iterdir() if path != folder.files)):
            path.unlink()
        collect(self._blobs, [path.name for path in dropped])

    def remove(self, folder: Folder) -> None:
        """Remove a folder, and any content that no other has."""
        digests = [path.name for path in folder.files.glob("*")]
        shutil.rmtree(folder.path, ignore_errors=True)
        collect(self._blobs, digests)

    def sweep(self, known: Callable[[], set[str]]) -> None:
        """Remove the folders that belong to no analysis and that nobody is filling."""
        with locked(self._root):
            for name in {path.name for path in self._root.iterdir()} - known():
                with contextlib.suppress(BlockingIOError, FileNotFoundError), locked(self._root / name, wait=False):
                    if name not in known():  # Its upload may have finished meanwhile.
                        self.remove(self.get(name))

    def collect_blobs(self) -> None:
        """Remove the unused blobs that a killed process left behind."""
        collect(self._blobs, os.listdir(self._blobs))
