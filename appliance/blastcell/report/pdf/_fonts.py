"""The fonts of PDFs."""

from functools import cache
from pathlib import Path

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

_FONTS = Path("/usr/share/fonts/truetype/dejavu")
FACES = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono")


@cache
def glyphs(face: str) -> frozenset[int]:
    """Register a font, and return the characters that it has."""
    font = TTFont(face, str(_FONTS / f"{face}.ttf"))
    pdfmetrics.registerFont(font)
    return frozenset(font.face.charToGlyph)


def printable(text: str, face: str) -> str:
    """Write each character that a font lacks as an escape, so that none is lost."""
    known = glyphs(face)
    return "".join(one if ord(one) in known else one.encode("unicode_escape").decode() for one in text)
