"""A confined child that draws a mail as its reader saw it. It runs no script, and has no network to fetch from."""

import io
import logging
import socket
import tempfile
from pathlib import Path

import pypdfium2
from PIL import Image, ImageChops
from weasyprint import CSS, HTML, URLFetcher

from blastcell.config.settings import Home, Settings
from blastcell.confinement.confined import serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder

SCRATCH = Path("/scratch")
_SCRATCH_MIB = 64
_PIXELS_PER_POINT = 96 / 72
_MARGIN = 16
# One tall page stands for the mail program's window. What lies below it is cut off.
_WINDOW = """
    @page { size: 760px 4000px !important; margin: 16px !important }
    html { font-family: sans-serif; font-size: 14px }
    img { max-width: 728px }
"""


def _without_empty_end(picture: Image.Image) -> Image.Image:
    background = Image.new("RGB", picture.size, picture.getpixel((picture.width // 2, picture.height - 2 * _MARGIN)))
    inside = (_MARGIN + 1, 0, picture.width - _MARGIN - 1, picture.height - 2 * _MARGIN)
    used = ImageChops.difference(picture, background).crop(inside).getbbox()
    return picture.crop((0, 0, picture.width, (used[3] if used else 0) + _MARGIN))


def draw(html: str) -> bytes:
    """Return a PNG of some HTML. Only pictures that are written into it are shown."""
    fetcher = URLFetcher(allowed_protocols=["data"])
    laid_out = HTML(string=html, url_fetcher=fetcher, media_type="screen").render(
        stylesheets=[CSS(string=_WINDOW)], presentational_hints=True
    )
    page = pypdfium2.PdfDocument(laid_out.copy(laid_out.pages[:1]).write_pdf())[0]
    picture = page.render(scale=_PIXELS_PER_POINT).to_pil().convert("RGB")
    _without_empty_end(picture).save(output := io.BytesIO(), "PNG", compress_level=3)
    return output.getvalue()


def _work(digest: str, folder: Folder, files: list[int]) -> bytes:
    return draw((folder.files / digest).read_text())


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    logging.disable()  # The library logs all that it thinks is wrong with a page.
    tempfile.tempdir = str(SCRATCH)
    serve_jobs(channel, uid, settings, str, _work, {SCRATCH: _SCRATCH_MIB})
