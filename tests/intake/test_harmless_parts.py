"""Parts that block nothing: recordings, pictures, e-invoices, a workbook's query of itself, and binary cells."""

import base64
import io
import struct
import wave

import pytest
from PIL import Image

from blastcell.intake.drawing_child import draw
from tests.builders import documents as made
from tests.builders.containers import as_zip
from tests.builders.mail import mail, of_parts, part
from tests.judging.reading import judged

UBL = "urn:oasis:names:specification:ubl:schema:xsd"


def recording():
    with wave.open(output := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(256)) * 8)
    return output.getvalue()


def invoice(inside="<b:Note>Thank you for your order.</b:Note>", prolog=""):
    namespaces = f'xmlns="{UBL}:Invoice-2" xmlns:b="{UBL}:CommonBasicComponents-2"'
    return f'<?xml version="1.0"?>{prolog}<Invoice {namespaces}><b:ID>17</b:ID>{inside}</Invoice>'.encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.wav", recording()), ("a.mp4", b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom" + bytes(99)), ("a.xml", invoice())],
)
def test_a_harmless_attachment_blocks_nothing(name, content):
    assert judged(mail(files={name: content})).verdict == "clean"


def test_a_picture_by_itself_is_clean():
    assert judged(made.saved(made.picture_of("Team outing, June")), "a.png").verdict == "clean"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.hta", recording()),
        ("a.wav", recording() + as_zip({"a.sh": b"#!/bin/sh\necho\n"})),
        ("a.xml", invoice(prolog='<?xml-stylesheet href="a.xsl"?>')),
        ("a.xml", invoice('<script xmlns="http://www.w3.org/1999/xhtml">alert(1)</script>')),
        ("a.xml", invoice("<b:Note>Our bank details have changed.</b:Note>")),
        (
            "a.xml",
            invoice(
                '<b:EmbeddedDocumentBinaryObject filename="a.sh">IyEvYmluL3NoCg==</b:EmbeddedDocumentBinaryObject>'
            ),
        ),
    ],
)
def test_one_that_only_looks_harmless_is_not_clean(name, content):
    assert judged(mail(files={name: content})).verdict != "clean"


def with_query(formula, source="Provider=Microsoft.Mashup.OleDb.1;Data Source=$Workbook$;Location=Table1"):
    package = as_zip({"Formulas/Section1.m": f"section Section1; shared Table1 = {formula};".encode()})
    mashup = base64.b64encode(struct.pack("<II", 0, len(package)) + package).decode()
    parts = {
        "xl/_rels/workbook.xml.rels": made.relationships(("connections", "connections.xml")),
        "xl/connections.xml": f'<connections {made.SHEET}><connection type="5"><dbPr connection="{source}"/>'
        "</connection></connections>",
        "customXml/item1.xml": f'<DataMashup xmlns="http://schemas.microsoft.com/DataMashup">{mashup}</DataMashup>',
    }
    return judged(made.as_xlsx(parts=parts), "a.xlsx")


def test_a_workbooks_query_of_itself_blocks_nothing():
    assert with_query('Table.Distinct(Excel.CurrentWorkbook(){[Name="Table1"]}[Content])').verdict == "clean"


@pytest.mark.parametrize(
    "query",
    [
        ['Web.Contents("ht" & "tps://far.example/")'],
        ['Record.Field(#shared, "Web" & ".Contents")("a")'],
        ['#"Web#(002E)Contents"("a")'],
        ["1", "Provider=SQLOLEDB;Data Source=far.example"],
    ],
)
def test_a_query_that_could_reach_outside_is_active_content(query):
    assert "a query for outside data" in with_query(*query).gaps["not_run"]


def test_the_cells_of_a_binary_workbook_are_read():
    found = judged(made.as_xlsb("Figures for March"), "a.xlsb")
    assert (found.verdict, found.report.documents[0].text) == ("clean", "Figures for March")


def test_its_other_binary_parts_still_block():
    found = judged(made.as_xlsb("Figures", {"xl/externalLinks/externalLink1.bin": b"\xe8\2\0\1"}), "a.xlsb")
    assert "externalLink1.bin" in found.gaps["document_not_read"]


def test_a_mail_keeps_its_html_with_its_own_pictures_inside():
    logo = part("image/png\nContent-ID: <logo>", made.logo())
    found = judged(of_parts(part("text/html", b'<img src="cid:logo">'), logo))
    assert base64.b64encode(made.logo()) in found.bodies[0]


def test_drawing_shows_only_what_the_mail_brings(tmp_path):
    def has_red(source):
        picture = Image.open(io.BytesIO(draw(f'<p>Hello</p><img src="{source}" width=50 height=50>')))
        return (255, 0, 0) in [colour for _, colour in picture.getcolors(1 << 16)]

    red = made.saved(Image.new("RGB", (50, 50), "red"))
    (tmp_path / "red.png").write_bytes(red)
    assert has_red(f"data:;base64,{base64.b64encode(red).decode()}")
    assert not has_red((tmp_path / "red.png").as_uri())
