"""Evidence recorded from real runs of the samples, so that later stages can be tested without a guest."""

import tarfile
from pathlib import Path

from blastcell.evidence.folder import Folder

HERE = Path(__file__).parent


def unpack(name, into):
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        for member in archive:
            (into / member.name).parent.mkdir(parents=True, exist_ok=True)
            (into / member.name).write_bytes(archive.extractfile(member).read())
    return Folder(into)
