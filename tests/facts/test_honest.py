"""Honest mail and documents that resemble lures are neither convicted nor called damaged."""

import pikepdf
import pytest

from blastcell.config.settings import Limits
from blastcell.intake._readers.notes import Notes
from tests.builders import documents as made
from tests.builders.mail import PASSED, RECEIVED, head, mail, of_parts, part
from tests.judging.reading import CORP, judged

FLAGGED = ("suspicious", "malicious")
ARRIVED = [PASSED, RECEIVED]
CALENDAR = '"kim@supplier.example (Team Calendar)" <notes@sender.example>'
RETURNED = b'From: a@corp.example\nSubject: Hello\nContent-Type: multipart/mixed; boundary="X"\n'


def on_opening(script):
    return made.as_pdf(OpenAction=pikepdf.Dictionary(S=pikepdf.Name.JavaScript, JS=script))


def with_chart(updates):
    chart = f'<chartSpace xmlns:r="{made.RELATIONSHIPS}"><externalData r:id="r0"><autoUpdate val="{updates}"/>'
    target = "https://supplier.sharepoint.example/sites/a/Figures.xlsx"
    relationship = f'<Relationship Id="r0" Type="{made.RELATIONSHIPS}/oleObject" Target="{target}"/>'
    parts = {
        "word/charts/chart1.xml": f"{chart}</externalData></chartSpace>",
        "word/charts/_rels/chart1.xml.rels": f"<Relationships>{relationship}</Relationships>",
    }
    return made.as_docx(parts=parts)


def with_template(target):
    relationship = f'<Relationship Id="r0" Type="{made.RELATIONSHIPS}/attachedTemplate" Target="{target}"/>'
    return made.as_docx(parts={"word/_rels/settings.xml.rels": f"<Relationships>{relationship}</Relationships>"})


# The first of each pair is honest, and the second differs from it in what matters.
PAIRS = {
    "calendar": (
        mail(sender=CALENDAR, headers=[*ARRIVED, "Reply-To: kim@supplier.example"]),
        mail(sender=CALENDAR, headers=[*ARRIVED, "Reply-To: kim@far.example"]),
    ),
    "contact form": (
        mail(sender="website@corp.example", headers=[*ARRIVED, "Reply-To: visitor@gmail.example"]),
        mail(sender="website@corp.example", headers=[RECEIVED, "Reply-To: visitor@gmail.example"]),
    ),
    "two alphabets": (mail(sender="IT-отдел <a@sender.example>"), mail(sender="Supp\u043ert <a@sender.example>")),
    "focus": (on_opening('this.getField("date").setFocus();'), on_opening('this.getField("a").setFocus();go(1)')),
    "print": (on_opening("this.print({bUI:true,bSilent:false});"), on_opening("this.print(go(1));")),
    "template": (
        with_template(r"file:///\\fs01.supplier.local\templates\Letter.dotx"),
        with_template(r"file:///\\fs01.local.far.example\templates\Letter.dotx"),
    ),
    "chart": (with_chart(0), with_chart(1)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_honest_one_is_spared_and_its_twin_is_not(name):
    honest, twin = (judged(data, mail=CORP) for data in PAIRS[name])
    assert honest.verdict not in FLAGGED, list(honest.rules)
    assert twin.verdict in FLAGGED


def test_the_visitor_of_our_contact_form_is_no_indicator():
    headers = [*ARRIVED, "Reply-To: visitor@gmail.example"]
    found = judged(mail("See https://far.example/", sender="website@corp.example", headers=headers), mail=CORP)
    assert "visitor@gmail.example" not in found.indicators


@pytest.mark.parametrize(
    "wrapped",
    [
        "https://url.uk.m.mimecastprotect.com/s/AbCd?domain=supplier.example",
        "https://protect-eu.mimecast.com/s/AbCd?domain=supplier.example",
        "https://protect.checkpoint.com/v2/r01/___https%3A//supplier.example/___.YzJ1OmE",
    ],
)
def test_a_gateways_link_is_unwrapped(wrapped):
    found = judged(mail(html=f'<a href="{wrapped}">www.supplier.example</a>'))
    offered = [one.value for one in found.report.indicators if not one.context]
    assert "supplier.example" in {link.host for link in found.report.links}
    assert [value for value in offered if "protect" in value] == []
    assert found.rules == {}


def test_a_gateways_link_that_names_our_domain_is_not_trusted():
    assert judged(mail("https://protect-eu.mimecast.com/s/AbCd?domain=corp.example"), mail=CORP).verdict != "clean"


def test_a_gateway_that_hides_its_target_is_neither_misleading_nor_blocked():
    anchor = '<a href="https://url.uk.m.mimecastprotect.com/s/AbCd">www.supplier.example</a>'
    found = judged(mail(html=anchor))
    assert (found.verdict, found.rules) == ("inconclusive", {})
    assert {one.context for one in found.report.indicators if "mimecast" in one.value} == {
        "a mail gateway, whose target is unknown"
    }


@pytest.mark.parametrize("kind", ["text/rfc822-headers", 'text/rfc822-headers; name="a.txt"', "message/rfc822"])
def test_a_bounce_that_returns_only_headers_is_read_whole(kind):
    returned = RETURNED + b"Content-Transfer-Encoding: base64\n" * ("text" in kind)
    found = judged(of_parts(part("text/plain", b"Undeliverable."), part(kind, returned)))
    assert (found.verdict, found.gaps) == ("clean", {})


def test_a_raw_subject_is_utf8_whatever_the_body_is_in():
    data = head(subject="Grüße") + b"Content-Type: text/plain; charset=iso-8859-1\n\nGr\xfc\xdfe\n"
    assert judged(data).report.mail[0].header("Subject") == "Grüße"


def sheet_of(count):
    cells = "".join(f'<c r="{column}1" t="n"><v>12345.678</v></c>' for column in "ABCDEFGHIJ")
    rows = [f"<row>{cells}</row>"] * count
    rows[count // 2] = '<row><c><f>HYPERLINK("https://far.example/")</f></c></row>'
    sheet = f"<worksheet {made.SHEET}><sheetData>{''.join(rows)}</sheetData></worksheet>"
    return made.as_xlsx(parts={"xl/worksheets/sheet1.xml": sheet})


@pytest.mark.parametrize("rows", [60_000, pytest.param(350_000, marks=pytest.mark.full)])
def test_a_large_workbook_is_read_whole_in_little_memory(rows):
    found = judged(sheet_of(rows), "figures.xlsx", stage_memory_mib=1024)
    assert (found.urls, list(found.gaps)) == (["https://far.example/"], ["links_not_followed"])


def test_running_out_of_memory_is_a_limit_and_not_damage():
    notes = Notes(Limits(), 0)
    with notes.part("sheet1.xml"):
        raise MemoryError
    assert notes.noted.unread == []
    assert "limits.stage_memory_mib" in notes.noted.limits[0]
