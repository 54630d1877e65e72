"""The admin's certificates: further roots, trusted publishers and revocation lists."""

from typing import Literal

from msgspec import Struct

Purpose = Literal["root", "publisher", "revocations"]


class Certificate(Struct, frozen=True):
    """One import. `fingerprint` is the SHA-256 of `content`, which is in DER. A publisher needs no content."""

    purpose: Purpose
    fingerprint: str
    name: str
    content: bytes = b""


class VerifySignature(Struct, frozen=True, tag=True):
    """A request to verify the signature of a file in the folder. The answer is a Signature."""

    sha256: str
    is_a_script: bool
    certificates: tuple[Certificate, ...]
