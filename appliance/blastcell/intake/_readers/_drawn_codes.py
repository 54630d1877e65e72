"""Reading QR codes that are drawn with table cells, block characters or SVG shapes, so that scanners miss them."""

import io
import re

import resvg_py
from PIL import Image, ImageColor, ImageOps
from selectolax.lexbor import LexborNode

from blastcell.intake._readers._pictures import keep_preview, read_codes
from blastcell.intake._readers.notes import Notes

_SMALLEST = 21  # modules on a side
_LARGEST = 400
_MARGIN = 4
_LIGHT = 255
_HALVES = {"\u2588": (0, 0), "\u2580": (0, _LIGHT), "\u2584": (_LIGHT, 0)}
_COLOUR = re.compile(r"background(?:-color)?\s*:\s*(#\w+|rgba?\([^)]*\)|[a-z]+)", re.IGNORECASE)
_SVG_SIDE = 1000


def _read_grid(rows: list[list[int]], notes: Notes) -> None:
    width = max(map(len, rows), default=0)
    if not _SMALLEST <= min(width, len(rows)) <= max(width, len(rows)) <= _LARGEST:
        return
    grid = Image.frombytes("L", (width, len(rows)), b"".join(bytes(row).ljust(width, b"\xff") for row in rows))
    for view in (grid, ImageOps.invert(grid)):
        square = view.resize((4 * max(view.size),) * 2, Image.Resampling.NEAREST)
        for shape in (square, view.resize((4 * view.width, 4 * view.height), Image.Resampling.NEAREST)):
            if read_codes(ImageOps.expand(shape, 4 * _MARGIN, _LIGHT), notes):
                return


def read_block_characters(text: str, notes: Notes) -> None:
    lines = [line for line in text.split("\n") if any(block in line for block in _HALVES)]
    if len(lines) <= _LARGEST:
        halves = [[_HALVES.get(one, (_LIGHT, _LIGHT)) for one in line[:_LARGEST]] for line in lines]
        _read_grid([[pair[half] for pair in line] for line in halves for half in (0, 1)], notes)


def _brightness(cell: LexborNode) -> int:
    styled = _COLOUR.search(cell.attributes.get("style") or "")
    try:
        grey = ImageColor.getcolor(styled[1] if styled else cell.attributes.get("bgcolor") or "white", "L")
    except ValueError:
        return _LIGHT
    return grey if isinstance(grey, int) else _LIGHT


def _span(cell: LexborNode) -> int:
    written = cell.attributes.get("colspan") or ""
    return int(written) if re.fullmatch(r"[0-9]{1,2}", written) else 1


def read_table(body: LexborNode, notes: Notes) -> None:
    """Read a QR code that is drawn with the cells of a table's body."""
    rows = [row for row in body.iter() if row.tag == "tr"]
    if _SMALLEST <= len(rows) <= _LARGEST:
        _read_grid([[_brightness(cell) for cell in row.iter() for _ in range(_span(cell))] for row in rows], notes)


def read_drawing(svg: str, notes: Notes) -> None:
    """Draw an SVG and read its QR codes. The files that it names are not loaded."""
    alone = re.sub(r"""(href\s*=\s*["'])(?!#)""", r"\1#", svg)
    drawn = resvg_py.svg_to_bytes(
        alone, background="white", skip_system_fonts=True, width=_SVG_SIDE, height=_SVG_SIDE, dpi=96
    )
    picture = Image.open(io.BytesIO(drawn), formats=["PNG"])
    if read_codes(picture, notes):
        keep_preview(picture, notes)
