"""The receipt for a check, as a PDF. It is drawn line by line, since a layout of 20,000 rows would take minutes."""

import io
import textwrap
from collections.abc import Iterable

from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas

from blastcell.model.check_in.checks import Check, CheckedFile
from blastcell.model.display import defang_within, one_line
from blastcell.report.pdf._fonts import FACES, glyphs, printable
from blastcell.version import VERSION

_PLAIN, _BOLD, _MONO = FACES
_MARGIN = 16 * mm
_LETTER_WIDTH = 0.61  # of the size. No usual letter of these fonts is wider on average.
_INDENT = 72  # points, for a label or a result
_BLACK = "#1a2030"
_GREY = "#5b6578"
_GREEN = "#13723f"
_RED = "#bf2130"


class _Sheets:
    def __init__(self, canvas: Canvas, footer: str) -> None:
        self._canvas = canvas
        self._footer = footer
        self._height = A4[1] - _MARGIN

    def end_page(self) -> None:
        self._canvas.setFont(_PLAIN, 7)
        self._canvas.setFillColor(HexColor(_GREY))
        self._canvas.drawRightString(
            A4[0] - _MARGIN, _MARGIN / 2, f"{self._footer}, page {self._canvas.getPageNumber()}"
        )
        self._canvas.showPage()
        self._height = A4[1] - _MARGIN

    def skip(self, points: float) -> None:
        self._height -= points

    def write(
        self, text: str, face: str = _PLAIN, size: float = 8.5, colour: str = _BLACK, label: str | None = None
    ) -> None:
        """Write a text on as many lines as it needs. With a `label`, it is indented, and that stands before it."""
        left = _MARGIN + (0 if label is None else _INDENT)
        width = int((A4[0] - _MARGIN - left) / (_LETTER_WIDTH * size))
        for line in textwrap.wrap(printable(one_line(text, 10_000), face), width, break_on_hyphens=False):
            if self._height < _MARGIN + size:
                self.end_page()
            self._height -= 1.35 * size
            self._canvas.setFillColor(HexColor(colour))
            if label:
                self._canvas.setFont(_BOLD, size)
                self._canvas.drawString(_MARGIN, self._height, label)
                label = ""
            self._canvas.setFont(face, size)
            self._canvas.drawString(left, self._height, line)

    def heading(self, text: str) -> None:
        self.skip(12)
        self.write(text, _BOLD, 10.5)
        self.skip(3)

    def file(self, file: CheckedFile) -> None:
        self.skip(3)
        self.write(file.path, _MONO, 7.5, _BLACK if file.accepted else _RED, label=file.result or "waiting")
        analysis = f", analysis {file.analysis}" if file.analysis else ""
        self.write(f"{file.sha256 or 'no hash'}  {file.size:,} bytes{analysis}", _MONO, 6.5, _GREY, label="")
        is_let_in = file.accepted and file.result not in ("clean", "opened")
        self.write(("Accepted by the policy. " if is_let_in else "") + defang_within(file.reason), size=7, label="")


def _when(moment: str | None) -> str:
    return f"{(moment or '')[:19].replace('T', ' ')} UTC"


def render_receipt(check: Check, files: Iterable[CheckedFile]) -> bytes:
    """Draw the receipt of a check that is done."""
    for face in FACES:
        glyphs(face)
    decision = "GO" if check.go else "NO-GO"
    canvas = Canvas(output := io.BytesIO(), A4)
    canvas.setTitle(f"{decision}: check {check.id}")
    canvas.setAuthor("Blastcell")
    sheets = _Sheets(canvas, f"Check {check.id}, {decision}")
    sheets.write(decision, _BOLD, 30, _GREEN if check.go else _RED)
    sheets.skip(4)
    sheets.write(check.name, _BOLD, 13)
    sheets.write(check.summary, size=10)
    sheets.skip(8)
    facts = {
        "Check": f"{check.id}, by Blastcell {VERSION}",
        "Operator": check.operator,
        "Began": _when(check.started_at),
        "Ended": _when(check.ended_at),
        "Rules": check.rules_digest,
        "Policy": check.policy,
        "Results": ", ".join(f"{number:,} {result}" for result, number in check.results.items()) or "none",
    }
    for label, value in facts.items():
        sheets.write(value, label=label)
    if check.stops:
        sheets.heading("What cannot come in, the worst first")
        for file in check.stops:
            sheets.file(file)
    sheets.heading("Every file, with its SHA-256")
    for file in files:
        sheets.file(file)
    sheets.end_page()
    canvas.save()
    return output.getvalue()
