"""A report's summary as a PDF, for a ticket. It has no link, script or attachment, and addresses are defanged."""

import contextlib
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Image, Paragraph, SimpleDocTemplate, Table

from blastcell.model.display import defang, defang_within, inert, one_line, shorten
from blastcell.model.errors import NotFoundError
from blastcell.model.results.report import Report
from blastcell.report import summary
from blastcell.report.blame import worst_mail_first
from blastcell.report.blocking import heading_of_indicators, headline_indicators, names_of_files
from blastcell.report.mail.mail_summary import mail_rows
from blastcell.report.pdf._fonts import FACES, glyphs, printable
from blastcell.report.programs import installation_rows

_MARGIN = 18 * mm
_WIDTH = A4[0] - 2 * _MARGIN - 12  # A frame has 6 points of padding.
_LABEL_WIDTH = 27 * mm
_MAX_ROWS = 60
_MAX_CELL = 700
_PICTURES = 3
_GREY = HexColor("#5b6578")
_COLOURS = {"malicious": "#bf2130", "suspicious": "#855b00", "inconclusive": "#1a63ad", "clean": "#13723f"}
_BODY = ParagraphStyle("body", fontName="DejaVuSans", fontSize=8.5, leading=12, spaceAfter=2)
_DIM = ParagraphStyle("dim", _BODY, textColor=_GREY)
_MONO = ParagraphStyle("mono", _BODY, fontName="DejaVuSansMono", fontSize=7.5)
_HEADING = ParagraphStyle("heading", _BODY, fontName="DejaVuSans-Bold", fontSize=10.5, spaceBefore=11, spaceAfter=4)
_TITLE = ParagraphStyle("title", _HEADING, fontSize=13, leading=17, spaceBefore=0)
_RULED: list[Any] = [
    ("VALIGN", (0, 0), (-1, -1), "TOP"),
    ("LINEABOVE", (0, 0), (-1, -1), 0.4, HexColor("#dfe3ea")),
    ("LEFTPADDING", (0, 0), (-1, -1), 0),
    ("FONTNAME", (0, 0), (-1, -1), "DejaVuSans"),
]


def _text(text: str, style: ParagraphStyle = _BODY, most: int = _MAX_CELL) -> Paragraph:
    shown = printable(defang_within(inert(shorten(" ".join(text.split()), most))), style.fontName)
    return Paragraph(escape(shown), style)


def _table(title: str, rows: Sequence[tuple[str, str]], style: ParagraphStyle = _BODY) -> Iterator[Flowable]:
    if not rows:
        return
    yield _text(title, _HEADING)
    cells = [(_text(label, _DIM), _text(value, style)) for label, value in rows[:_MAX_ROWS]]
    yield Table(cells, (_LABEL_WIDTH, _WIDTH - _LABEL_WIDTH), style=_RULED, splitInRow=1)
    if len(rows) > _MAX_ROWS:
        yield _text(f"The first {_MAX_ROWS} of {len(rows):,}. The report has all.", _DIM)


def _head(report: Report) -> Iterator[Flowable]:
    sample = report.sample
    verdict = report.standing_verdict
    machine = f"{report.verdict}, with a score of {report.score} of 10"
    coloured = ParagraphStyle("verdict", _TITLE, fontSize=19, leading=25, textColor=HexColor(_COLOURS[verdict]))
    yield _text(verdict.capitalize(), coloured)
    yield _text(sample.name, _TITLE, 255)
    yield _text(f"Blastcell analysis {report.id}, revision {report.revision}, {report.finished_at[:10]}", _DIM)
    if report.review:
        yield _text(summary.review_sentence(report.review), most=3000)
    yield _text(f"Blastcell's own verdict is {machine}.")
    facts = [("Type", f"{sample.type}, {sample.size:,} bytes"), ("SHA-256", sample.sha256), *summary.what_it_is(report)]
    if report.tags:
        facts.append(("Tags", ", ".join(report.tags)))
    yield from _table("The sample", facts)


def _reasons(report: Report) -> Iterator[Flowable]:
    scored = [one for one in report.findings if one.severity != "info"]
    rows = [(one.severity, ". ".join((one.title, *(item.text for item in one.evidence[:1])))) for one in scored]
    yield from _table("Why", rows or [("", summary.no_reason(report))])
    dormant = [one for one in report.dormant if one.matters][:20]
    told = [f"{one.place}: it {one.does}. {summary.when_it_happens(one)}" for one in dormant]
    rows_of_code = [("woken" if one.woken else "not woken", text) for one, text in zip(dormant, told, strict=True)]
    yield from _table("Code that did not run at first", rows_of_code)
    gaps = [("Missing" if gap.blocking else "Note", gap.message) for gap in report.gaps]
    sentences = [
        summary.did_it_run(report),
        summary.proofs_sentence(report) if report.proofs else "",
        summary.emulation_warning(report),
    ]
    yield from _table(summary.completeness_heading(report), [*(("", one) for one in sentences if one), *gaps])


def _pictures(report: Report, find_file: Callable[[str], Path]) -> Iterator[Flowable]:
    width = _WIDTH / _PICTURES
    pictures = []
    for one in summary.spread(report.screenshots, _PICTURES):
        with contextlib.suppress(NotFoundError):
            pictures.append(Image(str(find_file(one.sha256)), width - 6, width, kind="proportional", lazy=0))
    if pictures:
        yield _text("The screen", _HEADING)
        yield Table([pictures], [width] * len(pictures), style=_RULED, hAlign="LEFT")


def _story(report: Report, find_file: Callable[[str], Path] | None) -> Iterator[Flowable]:
    yield from _head(report)
    for mail in [one for one in worst_mail_first(report) if not one.wrapper][:3]:
        yield from _table("The mail", list(mail_rows(report, mail)))
    yield from _table("What it installed", list(installation_rows(report.installation)))
    yield from _reasons(report)
    if find_file:
        yield from _pictures(report, find_file)
    names = names_of_files(report)
    listed = [(one.type, f"{defang(one.value)} {names.get(one.value, '')}") for one in headline_indicators(report)]
    yield from _table(f"{heading_of_indicators(report)}, defanged", listed, _MONO)
    digests = {member.path: member.sha256 for member in report.members}
    members = [(child.verdict, f"{child.path} {digests.get(child.path) or ''}") for child in report.children]
    yield from _table("Files inside it that were analysed", members, _MONO)
    changed = [(", ".join(file.actions), file.path) for file in report.files if file.changed]
    yield from _table("Changed files", changed, _MONO)


def render(report: Report, find_file: Callable[[str], Path] | None = None) -> bytes:
    def number_page(canvas: Canvas, _: object) -> None:
        canvas.setFont("DejaVuSans", 7)
        canvas.setFillColor(_GREY)
        canvas.drawRightString(A4[0] - _MARGIN, _MARGIN / 2, f"Analysis {report.id}, page {canvas.getPageNumber()}")

    for face in FACES:
        glyphs(face)
    margins: dict[str, Any] = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN)
    title = f"{report.standing_verdict.capitalize()}: {one_line(report.sample.name, 100)}"
    document = SimpleDocTemplate(output := io.BytesIO(), pagesize=A4, title=title, author="Blastcell", **margins)
    document.build(list(_story(report, find_file)), onFirstPage=number_page, onLaterPages=number_page)
    return output.getvalue()
