"""The envelope of a signature in PKCS #7: its signer, its timestamp, and what it carries that nothing signs."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from asn1crypto import algos, cms, tsp, x509

from blastcell.intake._signatures._chains import TIME_STAMPING, is_signed_by, uses_of
from blastcell.intake._signatures._der import children, contents

_INDIRECT_DATA = "1.3.6.1.4.1.311.2.1.4"
_COUNTERSIGNATURE = "1.2.840.113549.1.9.6"
_TIMESTAMP_TOKEN = "1.3.6.1.4.1.311.3.3.1"
_NESTED_SIGNATURE = "1.3.6.1.4.1.311.2.4.1"
_MAX_CERTIFICATES = 50
# Honest signatures stay well below these.
_MAX_TIMESTAMP_BYTES = 12 << 10
_MAX_AUTHORITY_BYTES = 16 << 10


class BrokenError(Exception):
    """A signature does not hold. The message says why."""


class Timestamp(NamedTuple):
    """A timestamp that is for this signature. Whether its signer is trusted is still open."""

    time: datetime
    signer: x509.Certificate
    certificates: Sequence[x509.Certificate]


def _certificates(signed: cms.SignedData) -> list[x509.Certificate]:
    return [one.chosen for one in signed["certificates"] if one.name == "certificate"][:_MAX_CERTIFICATES]


def _values(attributes: cms.CMSAttributes, *kinds: str) -> Iterator[bytes]:
    """Yield the values of the attributes that have one of these types, in DER."""
    for attribute in attributes or ():
        if attribute["type"].dotted in kinds:
            yield from children(attribute["values"].dump())


def _certificate_of(signer: cms.SignerInfo, certificates: Sequence[x509.Certificate]) -> x509.Certificate:
    named = signer["sid"].chosen
    for one in certificates:
        if signer["sid"].name == "subject_key_identifier":
            if one.key_identifier == named.native:
                return one
        elif one.serial_number == named["serial_number"].native and one.issuer == named["issuer"]:
            return one
    raise BrokenError("The signature lacks its signer's certificate.")


def _signed_value(signer: cms.SignerInfo, name: str) -> object:
    return next((one["values"][0].native for one in signer["signed_attrs"] if one["type"].native == name), None)


def _has_signed(signer: cms.SignerInfo, certificate: x509.Certificate, content: bytes) -> bool:
    algorithm = signer["digest_algorithm"]["algorithm"].native
    if _signed_value(signer, "message_digest") != hashlib.new(algorithm, content).digest():
        return False
    as_a_set = b"\x31" + signer["signed_attrs"].dump()[1:]
    is_pss = signer["signature_algorithm"]["algorithm"].native == "rsassa_pss"
    return is_signed_by(certificate, as_a_set, signer["signature"].native, algorithm, is_pss=is_pss)


def _content_of(signed: cms.SignedData) -> bytes:
    _, tagged = children(signed["encap_content_info"].dump())
    return next(children(tagged))


class Envelope:
    """One signature. A malformed one raises ValueError or a kindred error, at any time."""

    def __init__(self, encoded: bytes) -> None:
        self.encoded = encoded
        self._signed = cms.ContentInfo.load(encoded)["content"]
        (self._signer,) = self._signed["signer_infos"]
        self._unsigned = self._signer["unsigned_attrs"]
        self.certificates = _certificates(self._signed)
        self.certificate = _certificate_of(self._signer, self.certificates)
        self.timestamp = self._timestamp()

    def signed_digest(self) -> tuple[str, bytes]:
        """Return the hash and the digest of the file that was signed. Raise BrokenError unless the signer signed it."""
        content = _content_of(self._signed)
        is_authenticode = self._signed["encap_content_info"]["content_type"].dotted == _INDIRECT_DATA
        if not (is_authenticode and _has_signed(self._signer, self.certificate, contents(content))):
            raise BrokenError("The signature was not made with the key of its certificate.")
        _, digest = children(content)
        named = algos.DigestInfo.load(digest)
        return named["digest_algorithm"]["algorithm"].native, named["digest"].native

    def nested(self) -> Iterator[bytes]:
        return _values(self._unsigned, _NESTED_SIGNATURE)

    def _token(self, encoded: bytes) -> Timestamp | None:
        signed = cms.ContentInfo.load(encoded)["content"]
        content = contents(_content_of(signed))
        info = tsp.TSTInfo.load(content)
        imprint = info["message_imprint"]
        ours = hashlib.new(imprint["hash_algorithm"]["algorithm"].native, self._signer["signature"].native).digest()
        signer = signed["signer_infos"][0]
        certificates = _certificates(signed)
        certificate = _certificate_of(signer, certificates)
        is_for_this = imprint["hashed_message"].native == ours and _has_signed(signer, certificate, content)
        return Timestamp(info["gen_time"].native, certificate, certificates) if is_for_this else None

    def _countersignature(self, encoded: bytes) -> Timestamp | None:
        signer = cms.SignerInfo.load(encoded)
        certificate = _certificate_of(signer, self.certificates)
        time = _signed_value(signer, "signing_time")
        is_for_this = _has_signed(signer, certificate, self._signer["signature"].native)
        return Timestamp(time, certificate, self.certificates) if is_for_this and isinstance(time, datetime) else None

    def _timestamp(self) -> Timestamp | None:
        try:
            if token := next(_values(self._unsigned, _TIMESTAMP_TOKEN), None):
                return self._token(token)
            older = next(_values(self._unsigned, _COUNTERSIGNATURE), None)
            return self._countersignature(older) if older else None
        except (BrokenError, ValueError, TypeError, LookupError):
            return None

    def _has_a_use(self, choice: cms.CertificateChoices) -> bool:
        """Tell whether a further certificate has issued another one here, or is for timestamps."""
        if choice.name != "certificate":
            return False
        certificate = choice.chosen
        issuers = {one.issuer.dump() for one in self.certificates if one is not certificate}
        return certificate.subject.dump() in issuers or TIME_STAMPING in uses_of(certificate)

    def smuggled(self) -> Iterator[bytes]:
        """Yield what anyone could have added to the signature, and what a signature has no use for."""
        known = (_TIMESTAMP_TOKEN, _COUNTERSIGNATURE, _NESTED_SIGNATURE)
        yield from (one.dump() for one in self._unsigned or () if one["type"].dotted not in known)
        for number, stamp in enumerate(_values(self._unsigned, _TIMESTAMP_TOKEN, _COUNTERSIGNATURE)):
            if number or len(stamp) > _MAX_TIMESTAMP_BYTES:
                yield stamp
        signers = {self.certificate.dump(), self.timestamp.signer.dump() if self.timestamp else b""}
        others = [one for one in self._signed["certificates"] if one.dump() not in signers]
        is_too_much = sum(len(one.dump()) for one in others) > _MAX_AUTHORITY_BYTES
        yield from (one.dump() for one in others if is_too_much or not self._has_a_use(one))
        yield self._signed["crls"].dump()
