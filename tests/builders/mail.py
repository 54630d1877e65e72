"""Mail, made at test time, in the forms in which programs save it."""

import base64
import datetime
import struct
from email.message import EmailMessage
from functools import cache

import compressed_rtf
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs7

from tests.builders.documents import compound, wide

RECEIVED = "Received: from out.sender.example ([203.0.113.7]) by mx.corp.example; Fri, 25 Dec 2026 09:00:01 +0000"
PASSED = "Authentication-Results: mx.corp.example; spf=pass smtp.mailfrom=sender.example; dkim=pass; dmarc=pass"
FAILED = "Authentication-Results: mx.corp.example; spf=fail smtp.mailfrom=sender.example; dkim=none; dmarc=fail"
SENDER = "Billing <billing@sender.example>"


def head(sender=SENDER, subject="Hello", headers=(), to="staff@corp.example"):
    lines = [*headers, f"From: {sender}", f"To: {to}", f"Subject: {subject}", "Date: Fri, 25 Dec 2026 09:00:00 +0000"]
    return "".join(f"{line}\n" for line in lines).encode()


def with_content(message, text, html, files):
    """Give a message its text, its HTML and its attachments, and return it as bytes."""
    message.set_content(text)
    if html:
        message.add_alternative(html, subtype="html")
    for name, data in (files or {}).items():
        message.add_attachment(data, maintype="application", subtype="octet-stream", filename=name)
    return bytes(message)


def body(text="See you at noon.", html=None, files=None):
    return with_content(EmailMessage(), text, html, files)


def mail(text="See you at noon.", html=None, files=None, **heading):
    return head(**heading) + body(text, html, files)


def of_parts(*parts, **heading):
    joined = b"".join(b"--B\n" + part + b"\n" for part in parts)
    return head(**heading) + b'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n' + joined + b"--B--\n"


def part(kind, content):
    return f"Content-Type: {kind}\nContent-Transfer-Encoding: base64\n\n".encode() + base64.encodebytes(content)


def reported(*parts):
    """By a user, to the security team."""
    comment = b"Content-Type: text/plain\n\nIs this real?"
    return of_parts(comment, *parts, sender="staff@corp.example", to="soc@corp.example", subject="Fwd: Hello")


def as_emlx(message):
    flags = (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" '
        '"http://www.apple.com/DTDs/PropertyList-1.0.dtd">\n<plist version="1.0">\n<dict>\n<key>flags</key>\n'
        "<integer>1</integer>\n</dict>\n</plist>\n"
    )
    return f"{len(message):<10}\n".encode() + message + flags.encode()


def as_mbox(*messages):
    return b"\n".join(b"From desk@corp.example Sat Dec 26 05:21:43 2026\n" + one for one in messages)


def html_in_rtf(html):
    """As Outlook keeps a body: tags in groups of their own, and between them what only RTF shows."""
    tags = html.replace("<", "{\\*\\htmltag84 <").replace(">", ">}\\htmlrtf {\\ul junk}\\htmlrtf0 ")
    return compressed_rtf.compress(f"{{\\rtf1\\ansi\\ansicpg1252\\fromhtml1 \\deff0 {tags}}}".encode())


def msg_streams(headers=None, text="", files=None, inner=None, rtf=None, strings=None, root=""):
    """`inner` gives the arguments of a message that is attached as a message."""
    given = {"001A": "IPM.Note", "007D": (headers or b"").decode(), "1000": text, **(strings or {})}
    streams = {f"{root}__substg1.0_{key}001F": wide(value) for key, value in given.items() if value}
    is_unicode = struct.pack("<IIQ", 0x340D0003, 2, 0x40000)
    streams[f"{root}__properties_version1.0"] = bytes(24 if root else 32) + is_unicode
    if rtf:
        streams[f"{root}__substg1.0_10090102"] = rtf
    for number, (name, content) in enumerate([*(files or {}).items(), *([("Hello", None)] if inner else [])]):
        folder = f"{root}__attach_version1.0_#{number:08X}/"
        method = struct.pack("<IIQ", 0x37050003, 2, 5 if content is None else 1)
        streams[f"{folder}__properties_version1.0"] = bytes(8) + method
        streams[f"{folder}__substg1.0_3707001F"] = wide(name)
        if content is None:
            streams |= msg_streams(**inner, root=f"{folder}__substg1.0_3701000D/")
        else:
            streams[f"{folder}__substg1.0_37010102"] = content
    return streams


def as_msg(**content):
    names = {f"__nameid_version1.0/__substg1.0_000{number}0102": b"" for number in (2, 3, 4)}
    return compound(names | msg_streams(**content))


def as_tnef(text, files):
    def attribute(level, kind, content):
        return struct.pack("<BII", level, kind, len(content)) + content + struct.pack("<H", sum(content) & 0xFFFF)

    parts = [attribute(1, 0x69007, struct.pack("<II", 1252, 0)), attribute(1, 0x2800C, text.encode() + b"\0")]
    for name, content in files.items():
        parts += [attribute(2, 0x69002, bytes(14)), attribute(2, 0x18010, name.encode() + b"\0")]
        parts.append(attribute(2, 0x6800F, content))
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(parts)


@cache
def _signer():
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=billing@sender.example")
    start = datetime.datetime(2026, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, start.replace(year=2036))
    return builder.sign(key, hashes.SHA256()), key


def _signing(content):
    return pkcs7.PKCS7SignatureBuilder().set_data(content).add_signer(*_signer(), hashes.SHA256())


def clear_signed(content):
    return _signing(content).sign(serialization.Encoding.SMIME, [pkcs7.PKCS7Options.DetachedSignature])


def signed_data(content):
    return _signing(content).sign(serialization.Encoding.DER, [])


def opaque_signed(content):
    return part('application/pkcs7-mime; smime-type=signed-data; name="smime.p7m"', signed_data(content))


def encrypted(content):
    envelope = pkcs7.PKCS7EnvelopeBuilder().set_data(content).add_recipient(_signer()[0])
    return envelope.encrypt(serialization.Encoding.SMIME, [])
