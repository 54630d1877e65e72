"""What a report says of a program: who signed it, what it calls itself, and what it installed."""

from typing import Literal

from msgspec import Struct

SignatureState = Literal["none", "valid", "untrusted", "broken"]
REVOCATION_NOTE = "Revocation is known only from the lists that an admin has imported."


class Signature(Struct, frozen=True):
    """A file's Authenticode signature. Unless it is `valid`, the signer is only what the signature claims.

    `fingerprint` is the SHA-256 of the signer's certificate. `signed_at` comes from a timestamp that was verified.
    `smuggled_bytes` lie inside the signature, which does not cover them.
    """

    state: SignatureState
    signer: str = ""
    issuer: str = ""
    fingerprint: str = ""
    signed_at: str = ""
    reason: str = ""  # why it is not valid
    trusted_publisher: bool = False
    revoked: bool = False
    revocation_list: str = ""  # the date of the newest list from its issuer
    smuggled_bytes: int = 0
    smuggled_program: bool = False


class VersionResource(Struct, frozen=True):
    """What a Windows program says of itself. Nothing but a valid signature confirms it."""

    company: str = ""
    product: str = ""
    original_name: str = ""
    version: str = ""
    description: str = ""


class StartEntry(Struct, frozen=True):
    """A start-up entry, a service or a driver. It is `own` if it starts a program of the installed product."""

    name: str
    command: str
    own: bool = False


class Installation(Struct, frozen=True):
    """What a run left installed on Windows. `product` and `publisher` are as it registered them for removal."""

    product: str = ""
    publisher: str = ""
    version: str = ""
    files: tuple[str, ...] = ()
    start_up: tuple[StartEntry, ...] = ()
    services: tuple[StartEntry, ...] = ()
    drivers: tuple[StartEntry, ...] = ()
    certificates: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
