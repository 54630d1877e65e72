"""A watched folder. Each step leaves a state from which the next look goes on, so a crash loses and repeats nothing.

A file that has settled is first moved into a claim, a hidden folder with a random name. It is then submitted, with a
receipt for that name, and removed. Whoever fills the folder is not trusted, so no link is ever followed.
"""

import contextlib
import os
import secrets
import stat
import time
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from blastcell.config.feeds import FolderFeed
from blastcell.evidence.folders import Upload
from blastcell.model.display import name_to_text
from blastcell.model.errors import BadInputError
from blastcell.model.volumes import volume_sets
from blastcell.service._feeds._submitting import FeedSubmitter

REFUSED = "refused"
_NOT_FED = (REFUSED, "lost+found")
_CLAIM = ".taking-"
_STILL_COMING = (".part", ".partial", ".filepart", ".crdownload")


@contextlib.contextmanager
def _folder(name: str, inside: int) -> Iterator[int]:
    with contextlib.suppress(FileExistsError):
        os.mkdir(name, dir_fd=inside)
    fd = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=inside)
    try:
        yield fd
    finally:
        os.close(fd)


def _version(name: str, inside: int) -> str:
    facts = os.lstat(name, dir_fd=inside)
    return f"{facts.st_size}.{facts.st_mtime_ns}"


def _open(name: str, inside: int) -> BinaryIO:
    if not stat.S_ISREG(os.lstat(name, dir_fd=inside).st_mode):
        raise BadInputError("It is a link, or something else that is not a file.")
    try:
        return open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=inside), "rb")
    except PermissionError as error:
        raise BadInputError("The group blastcell may not read it.") from error


def _batches(names: Sequence[str]) -> list[list[str]]:
    """Group file names into submissions. The volumes of a split archive go together."""
    sets = [[volume.name for volume in volumes] for volumes in volume_sets(names)]
    in_a_set = {name for volumes in sets for name in volumes}
    return [*sets, *([name] for name in names if name not in in_a_set)]


class WatchedFolder:
    """A watched folder, with all its subfolders except hidden ones."""

    def __init__(self, feed: FolderFeed, submitter: FeedSubmitter) -> None:
        self._feed = feed
        self._submitter = submitter
        self._seen: dict[str, tuple[str, float]] = {}  # each file's version, and since when it has been that

    def look(self) -> None:
        """Submit every file that has settled, and then raise the first error that occurred, if any."""
        earlier = self._seen
        self._seen = {}
        faults = list[OSError]()
        claims = set[str]()
        for path, folders, files, fd in os.fwalk(self._feed.path, onerror=faults.append):
            is_top = path == self._feed.path
            left_over = [name for name in folders if name.startswith(_CLAIM)]
            folders[:] = sorted(name for name in folders if name[0] != "." and not (is_top and name in _NOT_FED))
            names = sorted(name for name in files if name[0] != "." and not name.endswith(_STILL_COMING))
            try:
                settled = {name for name in names if self._has_settled(f"{path}/{name}", name, fd, earlier)}
                for claim in left_over:
                    claims.add(claim)
                    self._hand_over(claim, fd)
                for batch in (one for one in _batches(names) if settled.issuperset(one)):
                    claims.add(claim := self._claim(batch, fd))
                    self._hand_over(claim, fd)
            except OSError as error:
                faults.append(error)
        if faults:
            raise faults[0]
        for key in self._submitter.receipts():
            if key.partition(" ")[0] not in claims:
                self._submitter.forget(key)

    def _has_settled(self, path: str, name: str, inside: int, earlier: dict[str, tuple[str, float]]) -> bool:
        """Tell whether a file has stopped changing. Its own timestamp is no guide, so this host's clock is used."""
        try:
            version = _version(name, inside)
        except FileNotFoundError:
            return False
        was, since = earlier.get(path, ("", 0))
        self._seen[path] = (version, since if was == version else time.monotonic())
        return was == version and time.monotonic() - since >= self._feed.settle_seconds

    @staticmethod
    def _claim(names: Sequence[str], inside: int) -> str:
        claim = _CLAIM + secrets.token_hex(12)
        with _folder(claim, inside) as fd:
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    os.rename(name, name, src_dir_fd=inside, dst_dir_fd=fd)
            os.fsync(fd)
        os.fsync(inside)
        return claim

    def _hand_over(self, claim: str, inside: int) -> None:
        with _folder(claim, inside) as fd:
            names = sorted(os.listdir(fd))
            keys = {name: f"{claim} {_version(name, fd)}" for name in names}
            # Volumes are removed in order, so the last one stands for all of them.
            if names and keys[names[-1]] not in self._submitter.receipts():
                try:
                    self._submit(keys[names[-1]], names, fd)
                except BadInputError as error:
                    self._set_aside(names, fd, str(error))
                    names = []
            if any(keys[name] != f"{claim} {_version(name, fd)}" for name in names):
                return  # Its writer had only paused. The next look takes all of it.
            for name in names:
                os.unlink(name, dir_fd=fd)
        os.rmdir(claim, dir_fd=inside)
        os.fsync(inside)

    def _submit(self, key: str, names: Sequence[str], inside: int) -> None:
        with contextlib.ExitStack() as opened:
            uploads = [Upload(name_to_text(name), opened.enter_context(_open(name, inside))) for name in names]
            self._submitter.submit(key, uploads)

    def _set_aside(self, names: Sequence[str], inside: int, reason: str) -> None:
        """Move refused files into a folder of their own under refused/, with a note that gives the reason."""
        own = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"
        with _folder(self._feed.path, inside) as top, _folder(REFUSED, top) as refused, _folder(own, refused) as fd:
            with open(os.open(f"why-{own}.txt", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o664, dir_fd=fd), "w") as note:
                note.write(f"{reason}\n")
            for name in names:
                os.rename(name, name, src_dir_fd=inside, dst_dir_fd=fd)
        self._submitter.refuse(name_to_text(names[0]), reason)
