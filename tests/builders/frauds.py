"""The simulated frauds, as mails that our own server has taken in and authenticated."""

import tomllib
from email.message import EmailMessage
from email.utils import parseaddr
from pathlib import Path

from tests.builders.mail import with_content

_SIMULATIONS = tomllib.loads((Path(__file__).parents[1] / "samples/frauds.toml").read_text())
FRAUDS = _SIMULATIONS["frauds"]
HONEST = _SIMULATIONS["honest"]


def authenticated(sender, subject, text, to="pat@corp.example", headers=(), html=None, files=None):
    """Return a mail that passes SPF, DKIM and DMARC for its sender's domain. `files` maps names to contents."""
    domain = parseaddr(sender)[1].rpartition("@")[2]
    message = EmailMessage()
    message["Authentication-Results"] = (
        f"mx.corp.example; spf=pass smtp.mailfrom={domain}; dkim=pass header.d={domain}; "
        f"dmarc=pass header.from={domain}"
    )
    message["Received"] = (
        f"from out.{domain} (out.{domain} [203.0.113.7]) by mx.corp.example; Fri, 25 Dec 2026 09:00:01 +0000"
    )
    usual = {"From": sender, "To": to, "Subject": subject, "Date": "Fri, 25 Dec 2026 09:00:00 +0000"}
    usual["Message-ID"] = f"<1@{domain}>"
    for name, value in (*usual.items(), *headers):
        message[name] = value
    return with_content(message, text, html, files)


def reported_by(reporter, original, note="Is this real?", headers=()):
    """Return the mail with which a colleague passes another on, as an attachment."""
    message = EmailMessage()
    message["Received"] = "from desk (desk.corp.example [10.0.0.9]) by mx.corp.example; Fri, 25 Dec 2026 10:00:00 +0000"
    for name, value in (("From", reporter), ("To", "soc@corp.example"), ("Subject", "Fwd: reported"), *headers):
        message[name] = value
    message.set_content(note)
    message.add_attachment(original, maintype="application", subtype="octet-stream", filename="reported.eml")
    return bytes(message)


def write_frauds(folder):
    folder.mkdir(exist_ok=True)
    for number, (kind, *mail) in enumerate(FRAUDS):
        (folder / f"{number:02}-{kind}.eml").write_bytes(authenticated(*mail))
    return folder
