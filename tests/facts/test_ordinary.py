"""False alarms: ordinary mail that we wrote, and real documents out of Debian's packages."""

import gzip
import subprocess
from collections import Counter
from urllib.parse import quote

import pytest

from tests.builders import documents as made
from tests.builders.containers import as_zip, by_tool
from tests.builders.mail import (
    FAILED,
    PASSED,
    RECEIVED,
    as_msg,
    as_tnef,
    body,
    clear_signed,
    head,
    mail,
    of_parts,
    opaque_signed,
    part,
    reported,
)
from tests.judging.reading import CORP, UNSET, judged

ARRIVED = [PASSED, RECEIVED]
BULK = [*ARRIVED, "List-Unsubscribe: <https://esp.example/u/1>", "Return-Path: <bounce-7@esp.example>"]
DISCUSSION = [
    "List-Id: <users.lists.example>",
    "List-Post: <mailto:users@lists.example>",
    "Reply-To: users@lists.example",
]
STORY = "<p>This week we visit three gardens by the sea, and ask their keepers what grows in salt air.</p>"
PIXEL = '<img src="https://open.esp.example/o/1.gif" width="1" height="1">'
PREVIEW = '<div style="display:none">This week: three new things</div>'
FOOTER = "\n-- \nUsers mailing list\nhttps://lists.example/listinfo/users"
PGP = (
    b"Content-Type: application/pgp-signature\n\n-----BEGIN PGP SIGNATURE-----\n\n%s=AbCd\n-----END PGP SIGNATURE-----"
)
TEXT = b"Content-Type: text/plain\n\nSee below."
MEETING = "https://meet.example/l/meetup-join/19%3ameeting_N2E3%40thread.v2/0?context=%7b%22Tid%22%3a%221%22%7d"
OWN = "desk@corp.example"


def anchor(url, text):
    return f'<a href="{url}">{text}</a>'


def safe_link(url):
    return (
        f"https://eur01.safelinks.protection.outlook.example/?url={quote(url, safe='')}&data=05%7Cstaff%40corp.example"
    )


def invitation(*lines, **heading):
    return of_parts(TEXT, part("text/calendar; method=REQUEST", made.as_invitation(*lines)), **heading)


MAIL = {
    "newsletter": mail(
        html=PREVIEW + anchor("https://click.esp.example/ls/1", "Read more") + STORY + PIXEL, headers=BULK
    ),
    "newsletter that shows addresses": mail(
        html=anchor("https://esp.example/t/2", "www.story.example") + STORY + PIXEL, headers=BULK
    ),
    "newsletter through Safe Links": mail(
        html=anchor(safe_link("https://sender.example/a"), "sender.example/a"), headers=BULK
    ),
    "newsletter for Outlook": mail(
        html='<!--[if mso]><v:roundrect href="https://click.esp.example/3">Shop</v:roundrect><![endif]-->'
        '<style>@import url(https://fonts.example/css);</style><script type="application/ld+json">{}</script>' + STORY,
        headers=BULK,
    ),
    "offer of gift cards": mail(
        "Gift cards for everyone: https://sender.example/gifts", headers=[*BULK, "Reply-To: a@esp.example"]
    ),
    "receipt": mail(
        html=anchor("https://u1.esp.example/ls/click?upn=1", "https://sender.example/orders/7"), headers=ARRIVED
    ),
    "password reset": mail("Verify your account: https://sender.example/verify?t=1", headers=ARRIVED),
    "invoice": mail("Payable by wire transfer.", files={"invoice.pdf": made.as_pdf()}, headers=ARRIVED),
    "ticket with a QR code": mail(
        files={"t.pdf": made.as_pdf(picture=made.qr_code("https://sender.example/t/1"))}, headers=ARRIVED
    ),
    "payslip, locked": mail(
        "The password is 1970Ab.", files={"p.pdf": made.as_pdf(password="1970Ab")}, headers=ARRIVED
    ),
    "figures in a locked zip": mail(
        "Password: Tulip42", files={"f.zip": by_tool("zip -P Tulip42 $OUT *", {"f.xlsx": made.as_xlsx()}, ".zip")}
    ),
    "shared document": mail(
        html=anchor("https://drive.example/d/1", "Plan.docx"),
        sender='"colleague@sender.example (via Drive)" <shares@drive.example>',
        headers=[*ARRIVED, "Reply-To: colleague@sender.example"],
    ),
    "help desk": mail("Your request 7 was answered.", headers=[*ARRIVED, "Reply-To: support+7@desk.example"]),
    "code review": mail(
        html=anchor("https://forge.example/a/pull/1", "setup.py") + anchor("https://forge.example/b", "Node.js"),
        headers=BULK,
    ),
    "name that is its address": mail(sender='"billing@sender.example" <billing@sender.example>', headers=ARRIVED),
    "name that is a brand": mail(sender="Shop.example <news@shop-mail.example>", headers=BULK),
    "in German": mail("Grüße von https://www.bücher.example/", sender="Bücher <info@xn--bcher-kva.example>"),
    "in Russian": mail("Здравствуйте! https://пример.example/", sender="Отдел продаж <info@sender.example>"),
    "invitation": invitation(f"DESCRIPTION:Join <{MEETING}>", "ORGANIZER;CN=Desk:mailto:desk@corp.example", sender=OWN),
    "invitation to a room": invitation("LOCATION:Room 4", "BEGIN:VALARM", "ACTION:DISPLAY", "END:VALARM", sender=OWN),
    "list mail": mail("Try 2.1." + FOOTER, headers=[*DISCUSSION, *ARRIVED]),
    "list mail that fails DMARC": mail("Same here." + FOOTER, headers=[*DISCUSSION, FAILED, RECEIVED]),
    "list mail, rewritten": mail(
        FOOTER,
        sender='"a@sender.example via Users" <users@lists.example>',
        headers=[*DISCUSSION, PASSED.replace("sender.example", "lists.example"), RECEIVED],
    ),
    "list mail with a patch": mail(files={"fix.patch": b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"}, headers=DISCUSSION),
    "list digest": of_parts(
        *[b"Content-Type: message/rfc822\n\n" + mail(f"Reply {n}") for n in range(3)], headers=DISCUSSION
    ),
    "signed in clear": head(headers=ARRIVED) + clear_signed(body(files={"offer.docx": made.as_docx()})),
    "signed and opaque": head(headers=ARRIVED) + opaque_signed(body()),
    "signed with OpenPGP": of_parts(TEXT, PGP % ((b"iQIz" * 16 + b"\n") * 9)),
    "with a logo": mail(html='<p>Regards</p><img src="cid:logo">', files={"image001.png": made.logo()}, sender=OWN),
    "with a link to a share": mail("It is in \\\\fileserver\\team\\plan.docx", sender=OWN),
    "with a printer's address": mail("The printer is at http://10.1.2.3/", sender=OWN),
    "with a business card": mail(files={"a.vcf": b"BEGIN:VCARD\r\nVERSION:3.0\r\nFN:Desk\r\nEND:VCARD\r\n"}),
    "with a zip of documents": mail(files={"a.zip": as_zip({"a.doc": made.as_doc(), "b.csv": b"a,b\n1,2\n"})}),
    "with a macro that formats": mail(files={"a.docm": made.as_docm("Sub Tidy()\nSelection.Bold = True\nEnd Sub")}),
    "from Outlook": as_msg(headers=head(OWN), text="Minutes attached.", files={"minutes.docx": made.as_docx()}),
    "in TNEF": of_parts(TEXT, part("application/ms-tnef", as_tnef("Figures.", {"f.xls": made.as_xls()}))),
    "bounce": of_parts(
        TEXT,
        b"Content-Type: message/delivery-status\n\nReporting-MTA: dns; mx.corp.example\n\nStatus: 5.1.1",
        b"Content-Type: message/rfc822\n\n" + mail(sender=OWN),
        sender="Mail Delivery System <MAILER-DAEMON@mx.corp.example>",
    ),
    "forwarded by a relay": mail(headers=[PASSED.replace("spf=pass", "spf=softfail"), RECEIVED]),
    "reported by mistake": reported(part("message/rfc822", mail("https://sender.example/", headers=BULK))),
    "out of office": mail("I am away until Monday. Call +1 555 0100 123.", headers=["Auto-Submitted: auto-replied"]),
}
# Between them they have each format, as Microsoft Office, LibreOffice, TeX and others write it.
PACKAGES = """
argyll-doc cmor-tables coco-doc fonts-sil-abyssinica fonts-sil-mingzat fonts-sil-taiheritagepro lib3mf-doc
libcifti-doc libsfml-doc libsystemc-doc libtasn1-doc paml-doc tokyocabinet-doc w1retap-doc
"""
SUFFIXES = (".pdf", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".odt", ".rtf")


def assert_few_alarms(found):
    verdicts = Counter(one.verdict for one in found.values())
    alarms = {name: list(one.rules) for name, one in found.items() if one.report.score >= 3}
    print(f"\nOf {len(found)}: {dict(verdicts)}. Alarms: {alarms}")
    assert len(found) >= 40
    assert verdicts["malicious"] == 0, alarms
    assert verdicts["suspicious"] <= 2, alarms


@pytest.mark.parametrize("settings", [UNSET, CORP], ids=["no settings", "our domain set"])
@pytest.mark.full
def test_ordinary_mail_is_not_convicted(settings):
    found = {name: judged(data, mail=settings) for name, data in MAIL.items()}
    assert_few_alarms(found)
    unread = {name: one.gaps for name, one in found.items() if not one.report.proofs["read"]}
    assert unread == {}


@pytest.mark.full
@pytest.mark.root
def test_documents_out_of_debians_packages_are_not_convicted(tmp_path):
    """They are fetched and not installed, since a container's dpkg often leaves documentation out."""
    subprocess.run(
        ["apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root", *PACKAGES.split()], cwd=tmp_path, check=True
    )
    for package in tmp_path.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, tmp_path / "files"], check=True)
    found = {}
    for path in sorted((tmp_path / "files").rglob("*.*")):
        name = path.name.removesuffix(".gz")
        if name.endswith(SUFFIXES) and path.is_file():
            found[name] = judged(gzip.decompress(path.read_bytes()) if name != path.name else path.read_bytes(), name)
    assert_few_alarms(found)
    unread = [name for name, one in found.items() if not one.report.proofs["read"]]
    assert len(unread) <= len(found) // 10, unread
