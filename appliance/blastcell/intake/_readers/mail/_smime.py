"""S/MIME. A signature is not checked: without a chain to trust, a valid one would prove nothing."""

import re
from typing import NamedTuple

from asn1crypto import cms

# A ContentInfo begins with its length and one of the object identifiers of CMS.
_START = re.compile(rb"\x30(?:[\0-\x80]|\x81.|\x82..|\x83...|\x84....)\x06[\x09\x0b]\x2a\x86\x48\x86\xf7\x0d\x01", re.S)


class Sealed(NamedTuple):
    """An S/MIME envelope. `content` is empty for a detached signature."""

    is_encrypted: bool
    signers: list[str]
    content: bytes


def _signers(signed: cms.SignedData) -> list[str]:
    certificates = [one.chosen for one in signed["certificates"] if one.name == "certificate"]
    own = [one for one in certificates if not one.ca] or certificates
    return [one.subject.human_friendly for one in own] or ["no certificate"]


def opened(data: bytes) -> Sealed | None:
    """Open an S/MIME envelope, or return None unless all of the data is one."""
    if not _START.match(data):
        return None
    try:
        envelope = cms.ContentInfo.load(data, strict=bool(data.rstrip(b"\0\r\n") == data))
        if len(data.rstrip(b"\0\r\n")) > len(envelope.dump()) and data[1] != 0x80:
            return None
        kind = envelope["content_type"].native
        if "enveloped" in kind:
            return Sealed(is_encrypted=True, signers=[], content=b"")
        if kind != "signed_data":
            return None
        content = envelope["content"]["encap_content_info"]["content"].native
        return Sealed(is_encrypted=False, signers=_signers(envelope["content"]), content=bytes(content or b""))
    except (ValueError, TypeError, KeyError):
        return None
