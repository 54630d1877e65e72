"""Nothing that a sender adds to a flagged mail improves its verdict."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blastcell.model.domains.free_mail import is_free_mail
from tests.builders.mail import FAILED, PASSED, RECEIVED, mail, of_parts, part
from tests.judging.reading import CORP, UNSET, judged

ORDER = ["clean", "inconclusive", "suspicious", "malicious"]
STRANGER = "billing@sender.example"


def anchor(url, text):
    return part("text/html", f'<a href="{url}">{text}</a>'.encode())


def words(text):
    return part("text/plain", text.encode())


# Each has its sender, the lines that our server wrote, the sender's own headers, and one part.
FLAGGED = {
    "spoof": ("ceo@corp.example", [FAILED, RECEIVED], [], words("Are you in?")),
    "spoof with a lure": ("ceo@corp.example", [FAILED, RECEIVED], [], anchor("https://a.test/", "www.corp.example")),
    "failure below the line": (STRANGER, [RECEIVED, FAILED], [], words("Hello")),
    "link that shows us": (STRANGER, [PASSED, RECEIVED], [], anchor("https://a.test/", "https://corp.example/a")),
    "link that shows a bank": (STRANGER, [PASSED, RECEIVED], [], anchor("https://a.test/", "www.bank.example")),
    "link that shows its sender": (STRANGER, [RECEIVED], [], anchor("https://click.a.test/", "sender.example")),
    "link that carries what it shows": (
        STRANGER,
        [RECEIVED],
        [],
        anchor("https://a.test/?u=https://bank.example/", "www.bank.example"),
    ),
    "program": (STRANGER, [PASSED, RECEIVED], [], words("Get https://a.test/update.exe")),
    "share": (STRANGER, [PASSED, RECEIVED], [], anchor("file://a.test/share/x", "Open")),
    "name": (f'"it@bank.example" <{STRANGER}>', [PASSED, RECEIVED], [], words("Hello")),
    "name with via": (f'"it@bank.example via Desk" <{STRANGER}>', [RECEIVED], [], words("Hello")),
    "payment": (STRANGER, [PASSED, RECEIVED], ["Reply-To: b@a.test"], words("Use our new bank details.")),
    "look-alike": ("billing@suplier.example", [RECEIVED], ["Reply-To: billing@supplier.example"], words("Hello")),
}
NAMES = """
List-Post List-Id List-Unsubscribe X-BeenThere Mailing-List Precedence Auto-Submitted Sender From Reply-To Return-Path
To Cc Delivered-To Subject In-Reply-To Resent-From Received Received-SPF Authentication-Results
Authentication-Results-Original ARC-Authentication-Results X-Forefront-Antispam-Report DKIM-Signature
"""
VALUES = [
    "<mailto:all@sender.example>",
    "a@a.test",
    "it@bank.example",
    "billing@sender.example",
    "a@supplier.example, a@suplier.example",
    "desk@partner.example",
    "staff@corp.example",
    "Fwd: Hello",
    "bulk",
    "mx.corp.example; spf=pass smtp.mailfrom=corp.example; dkim=pass header.d=partner.example; dmarc=pass",
    "i=1; mx.corp.example; dmarc=pass header.from=sender.example",
    "from desk (desk.corp.example [10.0.0.9]) by mx.corp.example; Fri, 25 Dec 2026 09:00:00 +0000",
]
HARMLESS_PARTS = [
    words("To stop these mails, answer this one."),
    words("https://bank.example/ https://corp.example/a"),
    anchor("https://corp.example/", "https://a.test/update.exe"),
    part("message/rfc822", mail(sender="staff@corp.example", headers=[PASSED, RECEIVED])),
    part('text/plain; name="notes.txt"', b"Some notes."),
    words("---------- Forwarded message ---------\nFrom: Desk <desk@corp.example>\nSubject: Hello\nTo: a@a.test\n\nHi"),
]
HEADERS = st.builds("{}: {}".format, st.sampled_from(NAMES.split()), st.sampled_from(VALUES))


def rank(name, ours, headers=(), before=(), after=()):
    sender, of_our_server, own, content = FLAGGED[name]
    data = of_parts(*before, content, *after, sender=sender, headers=[*of_our_server, *headers, *own])
    return ORDER.index(judged(data, mail=ours).verdict)


@pytest.mark.parametrize("name", FLAGGED)
def test_list_headers_silence_nothing(name):
    headers = ["List-Post: <mailto:all@a.test>", "List-Unsubscribe: <mailto:off@a.test>", "X-BeenThere: all@a.test"]
    assert rank(name, CORP, headers) >= rank(name, CORP) >= ORDER.index("suspicious")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    name=st.sampled_from(list(FLAGGED)),
    ours=st.sampled_from([CORP, UNSET]),
    headers=st.lists(HEADERS, max_size=8),
    before=st.lists(st.sampled_from(HARMLESS_PARTS), max_size=2),
    after=st.lists(st.sampled_from(HARMLESS_PARTS), max_size=2),
)
def test_no_header_and_no_harmless_part_improves_a_verdict(name, ours, headers, before, after):
    assert rank(name, ours, headers, before, after) >= rank(name, ours)


@pytest.mark.parametrize("domain", ["outlook.top", "orange.com", "gmail.co", "mail.test"])
def test_only_real_providers_are_free_mailboxes(domain):
    assert not is_free_mail(domain)
    assert is_free_mail("orange.fr")


@pytest.mark.parametrize(
    "heading", [{"subject": "See https://login.lure.test/a"}, {"sender": f'"https://login.lure.test/a" <{STRANGER}>'}]
)
def test_an_address_in_a_header_that_the_reader_sees_is_a_link(heading):
    found = judged(mail(**heading), mail=CORP)
    assert (found.urls, found.verdict) == (["https://login.lure.test/a"], "inconclusive")


def test_an_address_that_a_link_to_our_site_shows_is_a_link():
    found = judged(of_parts(anchor("https://corp.example/", "https://outside.example/notes")), mail=CORP)
    assert "https://outside.example/notes" in found.urls
    assert "outside.example" in found.indicators


@pytest.mark.parametrize(
    "cell", ['""=cmd|', " =cmd|", "\uff1dcmd|", "\uff0bcmd\uff5c", "=1+cmd|", "@SUM(1+1)*cmd|", '"=cmd| ']
)
def test_a_command_in_a_cell_is_found_however_the_cell_begins(cell):
    table = f"item,amount\r\nchairs,4\r\n{cell}' /C echo simulation'!A0,1\r\n".encode()
    found = judged(mail(files={"orders.csv": table}))
    assert found.verdict != "clean"
    assert "\ndde " in found.facts
