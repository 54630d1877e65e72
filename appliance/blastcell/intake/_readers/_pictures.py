"""Reading the QR codes and the words in pictures."""

import contextlib
import io
import itertools
import re

import pi_heif
import zxingcpp
from PIL import Image, ImageSequence, ImageStat

from blastcell.intake._readers._links.urls import addresses_in, as_url
from blastcell.intake._readers._media import read_structure
from blastcell.intake._readers._ocr import may_hold_words, read_words
from blastcell.intake._readers.notes import Notes, Source

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF", "ICO", "HEIF", "AVIF")
_CODES = zxingcpp.barcode_formats_from_str("QRCode,DataMatrix,Aztec")
_SMALLEST_CODE = 21  # pixels
_ENLARGED_BELOW = 300
_LARGEST_SCANNED = (4000, 4000)
_MAX_FRAMES = 500
_READABLE_MILLISECONDS = 1000
_PREVIEW = (900, 1200)
_STARTS = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff[\xdb\xe0-\xee]")
_MAX_CARVED = 500
_TIFF_PIECES = ((273, 279), (324, 325))  # the tags for the offsets and the sizes of strips, and of tiles
_MAX_TIFF_TAG_BYTES = 128 << 10


def _on_paper(picture: Image.Image) -> list[Image.Image]:
    """Return a picture in grey. A transparent one is put on both white and black, as a page may be either."""
    if not picture.has_transparency_data:
        return [picture.convert("L")]
    layer = picture.convert("RGBA")
    papers = (Image.new("RGBA", layer.size, colour) for colour in ("white", "black"))
    return [Image.alpha_composite(paper, layer).convert("L") for paper in papers]


def read_codes(picture: Image.Image, notes: Notes) -> bool:
    """Note a picture's QR codes, and tell whether it has any."""
    if min(picture.size) < _SMALLEST_CODE:
        return False
    for view in _on_paper(picture):
        view.thumbnail(_LARGEST_SCANNED)
        if max(view.size) < _ENLARGED_BELOW:
            view = view.resize((3 * view.width, 3 * view.height), Image.Resampling.NEAREST)
        codes = zxingcpp.read_barcodes(view, formats=_CODES, text_mode=zxingcpp.TextMode.Plain)
        for code in codes:
            notes.feature("qr", code.text)
            is_one_address = (
                " " not in code.text.strip() and re.match(r"(?!\w+:(?!//))", code.text) and as_url(code.text)
            )
            for address in [code.text] if is_one_address else addresses_in(code.text):
                notes.link(address, "qr")
        if codes:
            return True
    return False


def read_text_in(picture: Image.Image, notes: Notes) -> None:
    """Note a picture's words. A transparent one is read on the paper that its content stands out from."""
    if notes.wants_words and may_hold_words(*picture.size):
        with notes.part("the words in a picture"):
            read_words(max(_on_paper(picture), key=lambda view: ImageStat.Stat(view).stddev[0]), notes)


def keep_preview(picture: Image.Image, notes: Notes) -> None:
    """Keep a preview of a picture. It is encoded again, so that none of the sample's own bytes reach a browser."""
    preview = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    preview.thumbnail(_PREVIEW)
    preview.info.clear()
    preview.save(output := io.BytesIO(), "PNG", compress_level=1)
    notes.spend(output.tell())
    notes.noted.pictures.append(output.getvalue())


def _is_shown_for_long(frame: Image.Image, number: int) -> bool:
    """Tell whether a reader could read a frame: the first, the last, or one at which the animation rests."""
    is_an_end = number in (0, getattr(frame, "n_frames", 1) - 1)
    return is_an_end or frame.info.get("duration", 0) >= _READABLE_MILLISECONDS


def _end_of_tiff_page(page: Image.Image) -> int:
    """Return where the last strip or tile of a page ends."""
    tags = getattr(page, "tag_v2", {})
    spans = (zip(tags.get(starts, ()), tags.get(sizes, ()), strict=False) for starts, sizes in _TIFF_PIECES)
    return max((int(start + size) for pieces in spans for start, size in pieces), default=0)


def read_picture(source: Source, notes: Notes) -> None:
    pi_heif.register_heif_opener(decode_threads=1)
    pixels_end = 0
    with notes.part("the rest of it"), Image.open(io.BytesIO(source.data), formats=_FORMATS) as picture:
        is_animated = picture.format != "TIFF"  # The frames of a TIFF are pages.
        if not notes.wants_words:
            picture.draft("L", (1, 1))  # All of it is still parsed.
        for number, frame in enumerate(ImageSequence.Iterator(picture)):
            if number == _MAX_FRAMES:
                notes.unread(f"its frames past the first {_MAX_FRAMES}")
                break
            frame.load()
            pixels_end = max(pixels_end, _end_of_tiff_page(frame))
            if notes.wants_words and read_codes(frame, notes) and not notes.noted.pictures:
                keep_preview(frame, notes)
            if not is_animated or _is_shown_for_long(frame, number):
                read_text_in(frame, notes)
    # A TIFF may keep its tags after its pixels, and nothing says where those end.
    size = len(source.data)
    read_structure(source.data, notes, size if size - pixels_end <= _MAX_TIFF_TAG_BYTES else pixels_end)


def read_pictures_in(stream: bytes, notes: Notes) -> None:
    """Read the pictures that an older document keeps among other data. Data that only begins like one is skipped."""
    file = io.BytesIO(stream)
    for start in itertools.islice(_STARTS.finditer(stream), _MAX_CARVED):
        file.seek(start.start())
        with (
            contextlib.suppress(OSError, ValueError, SyntaxError),
            Image.open(io.BytesIO(file.read(32 << 20))) as found,
        ):
            read_codes(found, notes)
            read_text_in(found, notes)
