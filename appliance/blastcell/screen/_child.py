"""A confined child that encodes pictures of a guest's screen. The guest chose their every pixel, and their size."""

import io
import os
import socket

from PIL import Image, ImageChops

from blastcell.config._settings import Home, Settings
from blastcell.confinement._confined import read_all, serve_jobs
from blastcell.confinement._messages import SpawnRequest
from blastcell.evidence._folder import Folder
from blastcell.model._screen import Encode

_LEAST_CHANGE = 100  # pixels. A text cursor that blinks has fewer.


def _picture(fd: int) -> Image.Image:
    return Image.open(io.BytesIO(read_all(fd)), formats=["PPM"])


def _differ(picture: Image.Image, earlier: Image.Image) -> bool:
    if picture.size != earlier.size:
        return True
    unchanged = ImageChops.difference(picture, earlier).convert("L").histogram()[0]
    return picture.width * picture.height - unchanged >= _LEAST_CHANGE


def _work(job: Encode, folder: Folder, files: list[int]) -> bytes:
    pictures = [_picture(fd) for fd in files]
    for fd in files:
        os.close(fd)
    if job.if_changed and not _differ(*pictures):
        return b""
    pictures[0].save(png := io.BytesIO(), "PNG", compress_level=3)
    return png.getvalue()


def rehearse() -> None:
    """Run once, before any child is forked, so that no picture waits for the formats to load."""
    Image.preinit()


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    serve_jobs(channel, uid, settings, Encode, _work)
