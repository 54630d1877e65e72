"""Every link is found, ends in the right place, and is followed through what wraps it."""

import base64
import io
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from blastcell.intake._readers._links.unwrapping import destinations
from blastcell.intake._readers._links.urls import addresses_in, addresses_in_code, as_url, host_of
from tests.builders.containers import as_zip
from tests.builders.documents import as_doc, as_docx, as_pdf, as_rtf, drawn_as_squares, qr_code, saved
from tests.builders.mail import mail
from tests.intake.taking import read

TARGET = "https://inner.example/a_b?x=1&y=%C3%A4"
ESCAPED = quote(TARGET, safe="")
SAFE_LINK = f"https://eur01.safelinks.protection.outlook.example/?url={ESCAPED}&data=05"
WRAPPED = {
    "Safe Links": SAFE_LINK,
    "Proofpoint 1": f"https://urldefense.proofpoint.example/v1/url?u={ESCAPED}&k=a",
    "Proofpoint 2": "https://urldefense.proofpoint.example/v2/url?u=https-3A__inner.example_a-5Fb-3Fx-3D1-26y-3D-25C3-25A4&d=a",
    "Proofpoint 3": "https://urldefense.example/v3/__https://inner.example/a_b?x=1&y=*C3*A4__;JSU!!a$",
    "Proofpoint 3, with a run": "https://urldefense.example/v3/__https:/inner.example/a_b?x=1&y**AC3*A4__;PSUl!!a$",
    "Barracuda": f"https://linkprotect.cudasvc.example/url?a={ESCAPED}&c=E",
    "Cisco": f"https://secure-web.cisco.example/1abc/{ESCAPED}",
    "Sophos": f"https://eu.protection.sophos.example/?d=inner.example&u={base64.urlsafe_b64encode(TARGET.encode()).decode()}",
    "Trend Micro": f"https://a.smex-ctp.trendmicro.example/wis/clicktime/v1/query?url={ESCAPED}&umid=1",
    "Check Point": f"https://protect.checkpoint.example/v2/r01/___{TARGET}___.YzJ1",
    "Google": f"https://www.google.example/url?q={ESCAPED}&sa=D",
    "one in another": f"https://linkprotect.cudasvc.example/url?a={quote(SAFE_LINK, safe='')}",
}
IN_PROSE = {
    "See www.text.example/g, then": "http://www.text.example/g",
    "(https://paren.example/wiki/A_(b))": "https://paren.example/wiki/A_(b)",
    "[https://square.example/h]": "https://square.example/h",
    "<https://angle.example/i>": "https://angle.example/i",
    "'https://quoted.example/it's'.": "https://quoted.example/it's",
    "详见https://wide.example/j。谢谢": "https://wide.example/j",
    "hxxps://defanged[.]example/k": "https://defanged.example/k",
    "at bare.example/l now": "http://bare.example/l",
    "\\\\files.example@SSL\\share\\a.exe": "file://files.example/share/a.exe",
}
IN_HTML = {
    '<a href="https://a.example/?x=1&amp;y=2">a</a>': "https://a.example/?x=1&y=2",
    '<a href="www.a.example/b">a</a>': "http://www.a.example/b",
    '<a href=" \nht\ttps://a.example/c">a</a>': "https://a.example/c",
    '<a href="a.invalid?b">a</a><a href="index.html">a</a>': "http://a.invalid?b",
    '<a href="/\\a.example/d">a</a>': "https://a.example/d",
    "<a href=https://a.example/e>a</a>": "https://a.example/e",
    '<a href="//a.example/f">a</a>': "https://a.example/f",
    '<meta http-equiv="Refresh" content="0; URL=\'https://a.example/g\'">': "https://a.example/g",
    '<!--[if mso]><v:roundrect href="https://a.example/h">a</v:roundrect><![endif]-->': "https://a.example/h",
    '<map><area href="https://a.example/i"></map>': "https://a.example/i",
    '<div style="background:url(https://a.example/j)">a</div>': "https://a.example/j",
    '<template shadowrootmode="open"><a href="https://a.example/k">a</a></template>': "https://a.example/k",
    '<svg><a xlink:href="https://a.example/l"><text>a</text></a></svg>': "https://a.example/l",
    "<p>https://a.exa<b>mple/</b>\u200bm</p>": "https://a.example/m",
    '<a href="#top">a</a><a href="mailto:a@a.example">a</a><img src="cid:logo">': None,
}
CODE = qr_code(TARGET)


def transparent(code, colour):
    picture = Image.new("RGBA", code.size, colour)
    picture.putalpha(ImageOps.invert(code))
    return picture


def animated(code):
    Image.new("L", code.size, 255).save(output := io.BytesIO(), "GIF", save_all=True, append_images=[code])
    return output.getvalue()


SMALL = qr_code(TARGET, scale=1)
DARK = [[not SMALL.getpixel((x, y)) for x in range(SMALL.width)] for y in range(SMALL.height)]
CELLS = ["".join(f'<td style="background-color:{"#000" if dark else "white"}">' for dark in row) for row in DARK]
SQUARES = "".join(f"M{x} {y}h1v1h-1z" for y, row in enumerate(DARK) for x, dark in enumerate(row) if dark)
HALVES = [
    "".join(" \u2584\u2580\u2588"[2 * upper + lower] for upper, lower in zip(*pair, strict=True))
    for pair in zip(DARK[::2], DARK[1::2], strict=False)
]
WITH_A_CODE = {
    "table": mail(html=f"<table><tr>{'<tr>'.join(CELLS)}</table>"),
    "half blocks": mail(html=f"<div>{'<br>'.join(HALVES).replace(' ', '&nbsp;')}</div>"),
    "whole blocks": mail("\n".join("".join("\u2588\u2588" if dark else "  " for dark in row) for row in DARK)),
    "SVG": f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 50 50"><path d="{SQUARES}"/></svg>'.encode(),
    "beside a document": as_zip({"a.pdf": as_pdf(), "a.png": saved(CODE)}),
    "PNG": mail(files={"a.png": saved(CODE)}),
    "JPEG, turned": mail(files={"a.jpg": saved(CODE.rotate(20, expand=True, fillcolor=255), "JPEG")}),
    "tiny": mail(files={"a.png": saved(qr_code(TARGET, scale=1))}),
    "black on nothing": mail(files={"a.png": saved(transparent(CODE, "black"))}),
    "white on nothing": mail(files={"a.png": saved(transparent(CODE, "white"))}),
    "second frame": mail(files={"a.gif": animated(CODE)}),
    "data address": mail(html=f'<img src="data:image/png;base64,{base64.b64encode(saved(CODE)).decode()}">'),
    "by itself": saved(CODE),
    "PDF, printed small on page 5": as_pdf(picture=CODE, pages=5),
    "PDF, drawn on page 5": as_pdf(drawing=drawn_as_squares(qr_code(TARGET, scale=1)), pages=5),
    "Word": as_docx(parts={"word/media/image1.png": saved(CODE)}),
    "Word 97": as_doc(streams={"Data": bytes(90) + saved(CODE) + bytes(9)}),
    "RTF": as_rtf(f"{{\\pict\\pngblip {saved(CODE).hex()}}}"),
}


def links(data):
    return read(data).intake.links


@pytest.mark.parametrize("gateway", WRAPPED)
def test_a_gateways_rewriting_is_undone(gateway):
    (link,) = links(mail(html=f'<a href="{WRAPPED[gateway]}">Open</a>'))
    assert link.url == TARGET
    assert link.text == "Open"
    assert link.via[0] == WRAPPED[gateway]


@pytest.mark.parametrize(
    "outer",
    [
        f"https://shop.example/out?to={ESCAPED}",
        f"https://safelinks.protection.outlook.example.evil.test/?url={ESCAPED}",
        f"https://shop.example/#{base64.b64encode(TARGET.encode()).decode()}",
        f"https://shop.example/r/{TARGET}",
    ],
)
def test_any_other_redirect_gives_both_addresses(outer):
    assert [found.url for found in destinations(outer)] == [outer, TARGET]


@pytest.mark.parametrize("text", IN_PROSE)
def test_a_link_in_words_ends_in_the_right_place(text):
    assert [link.url for link in links(mail(text))] == [IN_PROSE[text]]


@pytest.mark.parametrize(
    "text", ["Write to a@www.corp.example", "See report.zip and/or notes.md", "At 10:30, in C:\\Temp"]
)
def test_what_is_no_link_is_not_taken_for_one(text):
    assert links(mail(text)) == ()


@pytest.mark.parametrize("html", IN_HTML)
def test_a_link_in_html_is_read_as_a_browser_reads_it(html):
    assert [link.url for link in links(mail(html=html))] == list(filter(None, [IN_HTML[html]]))


def test_a_base_gives_relative_links_their_host():
    found = links(mail(html='<base href="https://a.example/x/"><a href="login">Open</a>'))
    assert {link.url: link.text for link in found}["https://a.example/x/login"] == "Open"


@pytest.mark.parametrize(
    "data",
    [
        mail(html='<a href="https://b.example/">https://bank.example/</a>'),
        mail("https://bank.example/<https://b.example/>"),
    ],
)
def test_the_address_that_a_link_shows_is_beside_its_target_and_is_listed_too(data):
    listed = [("https://b.example/", "https://bank.example/"), ("https://bank.example/", "")]
    assert [(link.url, link.text) for link in links(data)] == listed


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://bank.example@evil.test/", "evil.test"),
        ("https://evil.test\\@bank.example/", "evil.test"),
        ("http://3405803785/", "203.0.113.9"),
        ("https://B%C3%9Ccher.example./", "xn--bcher-kva.example"),
        ("http://[2001:db8::1]/", "2001:db8::1"),
    ],
)
def test_the_host_is_the_one_that_a_browser_would_contact(url, host):
    assert host_of(url) == host


@pytest.mark.parametrize("form", WITH_A_CODE)
def test_a_qr_code_is_a_link(form):
    assert [(link.url, link.how) for link in links(WITH_A_CODE[form])] == [(TARGET, "qr")]


PIECES = [
    "https://",
    "a.example",
    "/",
    "?u=",
    "%",
    "3A",
    "(",
    ")",
    "*",
    "__",
    ";",
    "/v3/",
    "\\\\",
    "aHR0c",
    "[",
    " ",
    "é",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_links_that_each_lead_somewhere(text):
    for address in (*addresses_in(text), *addresses_in_code(text)):
        assert " " not in address
        if url := as_url(address):
            assert list(destinations(url))
