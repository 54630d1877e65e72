"""A confined child that encodes pictures of a guest's screen. The guest controls their pixels and their size."""

import io
import os
import socket

from PIL import Image, ImageChops

from blastcell.config.settings import Home, Settings
from blastcell.confinement.confined import read_all, serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder

_LEAST_CHANGE = 500  # pixels. A text cursor that blinks has fewer, as has the sign that a page is loading.


def _picture(fd: int) -> Image.Image:
    return Image.open(io.BytesIO(read_all(fd)), formats=["PPM"])


def _differ(picture: Image.Image, earlier: Image.Image) -> bool:
    if picture.size != earlier.size:
        return True
    unchanged = ImageChops.difference(picture, earlier).convert("L").histogram()[0]
    return picture.width * picture.height - unchanged >= _LEAST_CHANGE


def _work(job: str, folder: Folder, files: list[int]) -> bytes:
    """Return the first picture as a PNG, or no bytes if it is much like one of the others."""
    picture, *earlier = map(_picture, files)
    for fd in files:
        os.close(fd)
    if not all(_differ(picture, one) for one in earlier):
        return b""
    picture.save(png := io.BytesIO(), "PNG", compress_level=3)
    return png.getvalue()


def warm_up(settings: Settings) -> None:
    """Load the picture formats once, before any child is forked."""
    Image.preinit()


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    serve_jobs(channel, uid, settings, str, _work)
