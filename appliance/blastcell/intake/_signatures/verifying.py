"""Verifying a file's Authenticode signatures: the digest, the signer's key, the timestamp and the chain to a root."""

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice

from asn1crypto import parser
from msgspec.structs import replace

from blastcell.intake._signatures import _chains as chains
from blastcell.intake._signatures._envelopes import BrokenError, Envelope
from blastcell.intake._signatures.signed_files import SignedFile, signed_file
from blastcell.model.display import one_line, timestamp
from blastcell.model.policy.certificates import Certificate
from blastcell.model.results.programs import Signature

_ONLY_WHILE_IN_FORCE = "1.3.6.1.4.1.311.10.3.13"  # With this use, a timestamp does not outlast the certificate.
_MAX_NESTED = 8
_MAX_NAME = 200
_PROGRAM = re.compile(rb"MZ.{58,1024}?PE\0\0|\x7fELF[\x01\x02]|PK\x03\x04", re.DOTALL)


def _time_of_signing(envelope: Envelope, authorities: chains.Authorities) -> datetime | None:
    """Return the time that a trusted timestamp gives."""
    if stamp := envelope.timestamp:
        with contextlib.suppress(chains.UntrustedError):
            chain = authorities.chain(stamp.signer, stamp.certificates, chains.TIME_STAMPING, stamp.time)
            return None if authorities.revocation(chain, stamp.time) else stamp.time
    return None


def _with_trust(claimed: Signature, envelope: Envelope, authorities: chains.Authorities) -> Signature:
    signed_at = _time_of_signing(envelope, authorities)
    outlasts = signed_at and _ONLY_WHILE_IN_FORCE not in chains.uses_of(envelope.certificate)
    at = signed_at if signed_at and outlasts else datetime.now(UTC)
    claimed = replace(claimed, signed_at=timestamp(signed_at.timestamp()) if signed_at else "")
    try:
        chain = authorities.chain(envelope.certificate, envelope.certificates, chains.CODE_SIGNING, at)
    except chains.UntrustedError as error:
        return replace(claimed, reason=one_line(str(error), 2 * _MAX_NAME))
    dates = [one["tbs_cert_list"]["this_update"].native for one in authorities.lists_of(chain[1])]
    claimed = replace(claimed, revocation_list=f"{max(dates):%Y-%m-%d}" if dates else "")
    if revocation := authorities.revocation(chain, at):
        return replace(claimed, reason=one_line(revocation, 2 * _MAX_NAME), revoked=True)
    return replace(claimed, state="valid")


def _verify_one(envelope: Envelope, file: SignedFile, authorities: chains.Authorities) -> Signature:
    certificate = envelope.certificate
    claimed = Signature(
        state="untrusted",
        signer=one_line(chains.name_of(certificate.subject), _MAX_NAME),
        issuer=one_line(chains.name_of(certificate.issuer), _MAX_NAME),
        fingerprint=certificate.sha256.hex(),
    )
    try:
        algorithm, digest = envelope.signed_digest()
        if not file.has_digest(algorithm, digest):
            raise BrokenError("The file was changed after it was signed.")
    except BrokenError as error:
        return replace(claimed, state="broken", reason=str(error))
    if algorithm == "md5":
        return replace(claimed, reason="It rests on MD5, which can be forged.")
    return _with_trust(claimed, envelope, authorities)


def _verify_all(file: SignedFile, imported: Sequence[Certificate]) -> Signature:
    length = parser.peek(file.signature)
    first = Envelope(file.signature[:length])
    nested = first.nested()
    envelopes = [first, *map(Envelope, islice(nested, _MAX_NESTED))]
    authorities = chains.Authorities(imported)
    results = [_verify_one(one, file, authorities) for one in envelopes]

    smuggled = [file.signature[length:], file.uncovered, *nested]
    for envelope, result in zip(envelopes, results, strict=True):
        # Anyone can add a further signature of their own, with anything in it.
        is_a_strangers = result.state != "valid" and result.fingerprint != results[0].fingerprint
        if is_a_strangers and results[0].state == "valid":
            smuggled.append(envelope.encoded)
        else:
            smuggled += (*envelope.smuggled(), *(() if envelope is first else envelope.nested()))
    data = b"".join(piece for piece in smuggled if piece.strip(b"\0"))

    publishers = {one.fingerprint for one in imported if one.purpose == "publisher"}
    results = [
        replace(one, trusted_publisher=one.state == "valid" and one.fingerprint in publishers) for one in results
    ]
    decisive = max(
        results, key=lambda one: (one.state == "broken", one.revoked, one.trusted_publisher, one.state == "valid")
    )
    return replace(decisive, smuggled_bytes=len(data), smuggled_program=bool(_PROGRAM.search(data)))


def verify(data: bytes, imported: Sequence[Certificate], *, is_a_script: bool) -> Signature:
    """Verify a file's signatures. Of several, a broken or revoked one counts first, and then the most trusted."""
    try:
        file = signed_file(data, is_a_script=is_a_script)
        return _verify_all(file, imported) if file else Signature("none")
    except BrokenError as error:
        return Signature("broken", reason=str(error))
    except Exception:  # noqa: BLE001 - a crafted file can make a parser raise anything
        return Signature("broken", reason="The signature is malformed or cut short.")
