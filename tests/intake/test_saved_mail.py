"""One mail gives the same sender, link and attachment however it was saved or forwarded."""

import base64
import binascii
import quopri

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import mail as made
from tests.builders.containers import by_tool
from tests.builders.mail import as_msg, body, head, mail, of_parts, part, reported
from tests.intake.taking import SCRIPT, read
from tests.judging.reading import judged

URL = "https://login.example/reset?u=1"
TEXT = f"Go to {URL}."
FILES = {"job.sh": SCRIPT}
PLAIN = mail(TEXT, files=FILES)
CONTENT = body(TEXT, files=FILES)
OUTLOOKS = {"headers": head(), "text": TEXT, "files": FILES}
ATTACHED = part('application/x-sh; name="job.sh"', SCRIPT)


def inline(lines, subject="Fwd: Hello", kind="text/plain"):
    text = f"Content-Type: {kind}; charset=utf-8\n\nIs this real?\n\n{lines}\n\n{TEXT}".encode()
    return of_parts(text, ATTACHED, sender="staff@corp.example", subject=subject)


SAVED = {
    "plain": PLAIN,
    "from Windows": PLAIN.replace(b"\n", b"\r\n"),
    "converted for Windows twice": PLAIN.replace(b"\n", b"\r\r\n"),
    "by Notepad, in UTF-16": PLAIN.decode().encode("utf-16"),
    "with a line above": b"Microsoft Mail Internet Headers Version 2.0\n" + PLAIN,
    "with a header that is not indented": mail(TEXT, files=FILES, headers=["X-Filter: scanned", "and passed"]),
    "with a space before a colon": PLAIN.replace(b"Subject:", b"Subject :"),
    "with spaces at the ends of lines": of_parts(part("text/plain", TEXT.encode()), ATTACHED)
    .replace(b"\n", b" \n")
    .replace(b"\n \n", b"\n\n"),
    "with a stray zero": PLAIN.replace(b"Go to", b"Go\0 to"),
    "mbox": made.as_mbox(PLAIN),
    "emlx": made.as_emlx(PLAIN),
    "msg": as_msg(**OUTLOOKS),
    "msg that never left its organisation": as_msg(
        text=TEXT, files=FILES, strings={"0037": "Hello", "0C1A": "Billing", "5D01": "billing@sender.example"}
    ),
    "msg with HTML in RTF": as_msg(headers=head(), files=FILES, rtf=made.html_in_rtf(f'<a href="{URL}">Go</a>')),
    "msg, signed": as_msg(
        headers=head(), files={"a.p7m": made.signed_data(CONTENT)}, strings={"001A": "IPM.Note.SMIME"}
    ),
    "TNEF": of_parts(part("application/ms-tnef", made.as_tnef(TEXT, FILES))),
    "signed in clear": head() + made.clear_signed(CONTENT),
    "signed and opaque": head() + made.opaque_signed(CONTENT),
    "uuencoded": head() + f"\n{TEXT}\n\nbegin 644 job.sh\n".encode() + binascii.b2a_uu(SCRIPT) + b"`\nend\n",
    "flowed": of_parts(
        b"Content-Type: text/plain; format=flowed; delsp=yes\n\n" + TEXT.replace("re", "r \ne").encode(), ATTACHED
    ),
}
FORWARDED = {
    "attached": reported(b"Content-Type: message/rfc822\n\n" + PLAIN),
    "in base64": reported(part("message/rfc822", PLAIN)),
    "as quoted-printable": reported(
        b"Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n" + quopri.encodestring(PLAIN)
    ),
    "as a file": reported(part('application/octet-stream; name="a.eml"', PLAIN)),
    "as a msg": reported(part('application/octet-stream; name="a.msg"', as_msg(**OUTLOOKS))),
    "msg in a msg": as_msg(headers=head("staff@corp.example", "FW: Hello"), inner=OUTLOOKS),
    "twice": reported(part("message/rfc822", reported(part("message/rfc822", PLAIN)))),
    "inline, by Gmail": inline(f"---------- Forwarded message ---------\nFrom: {made.SENDER}\nSubject: Hello", "Look"),
    "inline, by Outlook": inline(
        "From: Billing [mailto:billing@sender.example]\nSent: Friday\nSubject: Hello", "FW: Hi"
    ),
    "inline, by Apple Mail": inline(f"Begin forwarded message:\n\n> From: {made.SENDER}\n> Subject: Hello"),
    "inline, with all headers": inline(f"From: {made.SENDER}\nMessage-ID: <1@a>\nX-Mailer: a\nSubject: Hello"),
    "inline, in German": inline(f"Von: {made.SENDER}\nGesendet: Freitag\nBetreff: Hello", "WG: Hello"),
    "inline, in HTML": inline(
        "<div><b>From:</b> Billing &lt;billing@sender.example&gt;<br><b>Subject:</b> Hello</div><p>", kind="text/html"
    ),
}


@pytest.mark.parametrize("form", SAVED | FORWARDED)
def test_the_report_is_about_the_same_mail(form):
    found = judged((SAVED | FORWARDED)[form])
    first = found.report.mail[0]
    assert first.sender.address == "billing@sender.example"
    assert first.header("Subject") == "Hello"
    assert first.links == (URL,)
    assert first.attachments == ("job.sh",)
    assert SCRIPT in found.members.values()
    assert found.report.proofs["read"], found.gaps
    assert bool(first.forwarded) == (form in FORWARDED)


@pytest.mark.parametrize("form", FORWARDED)
def test_whoever_reported_a_mail_is_no_indicator(form):
    indicators = judged(FORWARDED[form]).indicators
    assert indicators["billing@sender.example"] == "sender"
    assert "staff@corp.example" not in indicators


def test_a_reply_that_quotes_headers_is_no_forward():
    (only,) = judged(inline(f"From: {made.SENDER}\nSubject: Hello", "RE: Hello")).report.mail
    assert only.sender.address == "staff@corp.example"


def test_a_forward_by_a_stranger_does_not_pass_for_the_mail_that_it_quotes():
    quoted = "---------- Forwarded message ---------\nFrom: ceo@corp.example\nSubject: Pay this"
    first, second = judged(mail(quoted, headers=[made.RECEIVED])).report.mail
    assert first.sender.address == "billing@sender.example"
    assert second.forwarded == "inline"


def test_a_mail_that_wraps_a_harmless_one_is_still_judged_itself():
    wrapper = of_parts(part("message/rfc822", mail()), sender="it@c0rp.example")
    found = judged(wrapper)
    assert found.verdict == "suspicious"
    assert "it@c0rp.example" in found.indicators


@pytest.mark.parametrize(
    "data",
    [
        head() + made.encrypted(CONTENT),
        mail("-----BEGIN PGP MESSAGE-----\n\nhQEMA\n-----END PGP MESSAGE-----"),
        as_msg(
            headers=head(),
            files={"smime.p7m": base64.b64decode(made.encrypted(b"a").partition(b"\n\n")[2])},
            strings={"001A": "IPM.Note.SMIME"},
        ),
    ],
    ids=["S/MIME", "OpenPGP", "msg"],
)
def test_an_encrypted_mail_says_so(data):
    found = judged(data)
    assert found.verdict == "inconclusive"
    assert list(found.gaps) == ["mail_encrypted"]


def test_a_mail_with_only_a_sender_is_one():
    assert judged(f"From: a@a.example\nContent-Type: text/plain\n\n{TEXT}".encode()).urls == [URL]


def test_an_attached_page_with_no_name_is_read_as_a_page():
    page = b"Content-Type: text/html\nContent-Disposition: attachment\n\nHello <input type=password>"
    assert "page_asks_for_a_password" in judged(of_parts(page)).rules


def test_a_script_that_is_named_as_a_signature_is_run():
    assert read(of_parts(part('application/pkcs7-signature; name="smime.p7s"', SCRIPT))).runs == [SCRIPT]


def test_an_attachment_that_apple_mail_keeps_apart_is_a_gap():
    absent = b'Content-Type: application/pdf; name="a.pdf"\nX-Apple-Content-Length: 900\n'
    assert "a.pdf, which Apple Mail keeps" in judged(made.as_emlx(of_parts(absent))).gaps["mail_not_read"]


@pytest.mark.parametrize(
    ("label", "codec", "words"),
    [
        ("windows-874", "cp874", "สวัสดี"),
        ("gb2312", "gbk", "國際你好"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("x-sjis", "cp932", "①請求書"),
        ("iso-8859-8-i", "iso-8859-8", "שלום"),
        ("iso-8859-1", "cp1252", "€ März"),
        ("iso-2022-jp", "iso-2022-jp", "請求書"),
        ("unicode-1-1-utf-7", "utf-7", "März"),
    ],
)
def test_a_charset_is_read_as_mail_programs_mean_its_label(label, codec, words):
    subject = f"=?{label}?B?{base64.b64encode(words.encode(codec)).decode()}?="
    locked = part('application/zip; name="a.zip"', by_tool("zip -P Tulip42 $OUT job.sh", FILES, ".zip"))
    text = part(f"text/plain; charset={label}", f"{words} password: Tulip42".encode(codec))
    found = read(of_parts(text, locked, subject=subject))
    assert found.intake.mail[0].header("Subject") == words
    assert words in found.intake.mail[0].text
    assert found.runs == [SCRIPT]


@pytest.mark.parametrize(
    "written",
    ['filename="März.txt"', "filename*=utf-8''M%C3%A4rz.txt", 'filename="=?utf-8?Q?M=C3=A4rz?= =?utf-8?Q?.txt?="'],
)
def test_an_attachments_name_is_decoded(written):
    data = of_parts(f"Content-Type: text/plain\nContent-Disposition: attachment; {written}\n\nNotes".encode())
    assert read(data).intake.mail[0].attachments == ("März.txt",)


def test_each_mail_in_a_mailbox_keeps_its_own_links_and_attachments():
    mails = (mail(f"https://{n}.example/", files={f"{n}.txt": b"Notes"}, subject=str(n)) for n in range(60))
    found = read(made.as_mbox(*mails)).intake.mail
    assert [(one.links, one.attachments) for one in found] == [
        ((f"https://{n}.example/",), (f"{n}.txt",)) for n in range(60)
    ]


@given(st.binary(max_size=80), st.text(max_size=80), st.sampled_from(["plain", "html"]))
def test_any_mail_gives_valid_text(header, text, kind):
    start = (
        b"From: a@a.example\nSubject: " + header.replace(b"\0", b"") + f"\nContent-Type: text/{kind}; charset=".encode()
    )
    for one in read(start + header[:9] + f"\n\n{text}".encode()).intake.mail:
        assert "".join(map("".join, one.headers)).encode()
        assert one.text.encode().decode() == one.text
