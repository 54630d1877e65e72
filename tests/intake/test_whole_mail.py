"""Whatever part of an e-mail is not read blocks."""

import base64
import quopri

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders.containers import as_mail
from tests.intake.taking import SCRIPT, read

OTHER = b"#!/bin/sh\necho the other one\n"
HEADERS = b"From: a@a.example\nTo: b@b.example\nSubject: Hi\nMIME-Version: 1.0\n"
ATTACHED = b'Content-Type: application/x-sh\nContent-Disposition: attachment; filename="run.sh"\n\n' + SCRIPT
PICTURE = b"GIF89a\1\0\1\0\0\0\0;"


def of_parts(*parts, after=b""):
    body = b"".join(b"--B\n" + part + b"\n" for part in parts)
    return HEADERS + b'Content-Type: multipart/mixed; boundary="B"\n\n' + body + b"--B--\n" + after


def forwarded(encoding, encode):
    head = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: " + encoding + b"\n\n"
    return of_parts(ATTACHED, head + encode(as_mail("Hi", {"other.sh": OTHER})))


def mailbox(line_end):
    mails = (as_mail("Hi", {"a.sh": script}) for script in (SCRIPT, OTHER))
    joined = b"\n".join(b"From desk@corp.example Sat Dec 26 05:21:43 2026\n" + message for message in mails)
    return joined.replace(b"\n", line_end)


BOTH_ARE_RUN = {
    "mailbox": mailbox(b"\n"),
    "mailbox from Windows": mailbox(b"\r\n"),
    "forwarded": forwarded(b"7bit", bytes),
    "forwarded in base64": forwarded(b"base64", base64.encodebytes),
    "forwarded in base64, in quotes": forwarded(b'"BASE64" ', base64.encodebytes),
    "forwarded as quoted-printable": forwarded(b"quoted-printable", quopri.encodestring),
    "header not indented": of_parts(ATTACHED, b'Content-Type: application/x-sh;\nname="other.sh"\n\n' + OTHER),
    "script as its text": of_parts(ATTACHED, b"Content-Type: text/plain\n\n" + OTHER),
    "script after its end": of_parts(ATTACHED, after=OTHER),
    "a line above its headers": b"Scanned by the gateway\n" + as_mail("Hi", {"a.sh": SCRIPT, "b.sh": OTHER}),
}
PARTLY_READ = {
    "unknown encoding": b"Content-Type: text/plain\nContent-Transfer-Encoding: x-secret\n\nabc",
    "part elsewhere": b"Content-Type: message/external-body; access-type=x\n\nContent-Type: text/plain\n",
    "broken headers": b"Content-Type: text/plain\nnot a header\nContent-Transfer-Encoding: base64\n\nYWJj",
    "damaged base64": b"Content-Type: text/plain\nContent-Transfer-Encoding: base64\n\nYW*Jj",
    "no boundary": b"Content-Type: multipart/mixed\n\n--C\n\nabc\n--C--",
    "damaged picture": b"Content-Type: image/gif\nContent-Transfer-Encoding: base64\n\n" + base64.b64encode(PICTURE),
    "form": b'Content-Type: text/html\n\n<form action="/collect"><input type="password"></form>',
    "script in HTML": b"Content-Type: text/html\n\n<script>lure()</script>",
    "uuencoded and cut short": b"Content-Type: text/plain\n\nbegin 644 a.sh\n#86)C\n",
    "calendar that is cut short": b"Content-Type: text/calendar\n\nBEGIN:VCALENDAR",
    "damaged TNEF": b"Content-Type: application/ms-tnef\nContent-Transfer-Encoding: base64\n\neJ8+IgAAAQ==",
}


@pytest.mark.parametrize("form", BOTH_ARE_RUN)
def test_every_script_in_it_is_run(form):
    found = read(BOTH_ARE_RUN[form])
    assert sorted(found.runs) == [SCRIPT, OTHER]
    assert found.blocking == {}


@pytest.mark.parametrize("form", PARTLY_READ)
def test_a_part_that_is_not_read_blocks_beside_a_harmless_script(form):
    found = read(of_parts(ATTACHED, PARTLY_READ[form]))
    assert found.runs == [SCRIPT]
    assert found.blocking


@given(st.integers(2, 400))
def test_a_mail_that_is_cut_short_blocks(lost):
    data = as_mail("Hi", {"a.sh": SCRIPT, "b.sh": OTHER})
    assert read(data[:-lost]).blocking
