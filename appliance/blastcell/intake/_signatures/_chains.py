"""Following a certificate to a trusted root, as things stood at a given time, and looking for its revocation."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from asn1crypto import crl, x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from blastcell.intake._signatures.roots import Root, shipped_roots
from blastcell.model.policy.certificates import Certificate

CODE_SIGNING = "1.3.6.1.5.5.7.3.3"
TIME_STAMPING = "1.3.6.1.5.5.7.3.8"
_HASHES = {
    "md5": hashes.MD5(),
    "sha1": hashes.SHA1(),
    "sha256": hashes.SHA256(),
    "sha384": hashes.SHA384(),
    "sha512": hashes.SHA512(),
}
_ANY_USE = "2.5.29.37.0"
_MAX_CHAIN = 8
_MAX_CANDIDATES = 200  # links that are tried for one certificate
_WEAKEST_RSA_BITS = 1024
_STOLEN = ("key_compromise", "ca_compromise")
Chain = tuple[x509.Certificate, ...]


class UntrustedError(Exception):
    """A certificate cannot be trusted. The message says why."""


def is_signed_by(
    certificate: x509.Certificate, signed: bytes, signature: bytes, algorithm: str, *, is_pss: bool
) -> bool:
    """Tell whether a signature was made with a certificate's key."""
    try:
        key = serialization.load_der_public_key(certificate.public_key.dump())
        digest = _HASHES[algorithm]
        if isinstance(key, rsa.RSAPublicKey):
            scheme = padding.PSS(padding.MGF1(digest), padding.PSS.AUTO) if is_pss else padding.PKCS1v15()
            key.verify(signature, signed, scheme, digest)
        elif isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, signed, ec.ECDSA(digest))
        else:
            return False
    except (InvalidSignature, UnsupportedAlgorithm, KeyError, ValueError):
        return False
    return True


def _has_issued(issuer: x509.Certificate, issued: x509.Certificate | crl.CertificateList) -> bool:
    if issuer.subject.dump() != issued.issuer.dump() and issuer.subject != issued.issuer:
        return False
    scheme = issued["signature_algorithm"]
    try:
        is_pss = scheme.signature_algo == "rsassa_pss"
        return is_signed_by(issuer, issued[0].dump(), issued.signature, scheme.hash_algo, is_pss=is_pss)
    except ValueError:  # an algorithm that asn1crypto does not know
        return False


def uses_of(certificate: x509.Certificate) -> set[str]:
    """Return what a certificate may be used for. One that names nothing may be used for anything."""
    return {use.dotted for use in certificate.extended_key_usage_value or ()}


def name_of(name: x509.Name) -> str:
    parts = name.native
    chosen = parts.get("common_name") or parts.get("organization_name") or name.human_friendly
    return ", ".join(chosen) if isinstance(chosen, list) else str(chosen)


def _is_weak(certificate: x509.Certificate) -> bool:
    key = certificate.public_key
    return certificate.hash_algo in ("md2", "md5") or (key.algorithm == "rsa" and key.bit_size < _WEAKEST_RSA_BITS)


def _check_link(certificate: x509.Certificate, depth: int, use: str, at: datetime) -> None:
    name = name_of(certificate.subject)
    uses = uses_of(certificate)
    if not certificate.not_valid_before <= at <= certificate.not_valid_after:
        raise UntrustedError(f"The certificate of {name} was not in force on {at:%Y-%m-%d}.")
    if (uses or (use == TIME_STAMPING and depth == 0)) and not uses & {use, _ANY_USE}:
        raise UntrustedError(f"The certificate of {name} is not one for signing code.")
    if _is_weak(certificate):
        raise UntrustedError(f"The certificate of {name} rests on an algorithm that can be forged.")
    may_certify = certificate.ca and "key_cert_sign" in getattr(
        certificate.key_usage_value, "native", {"key_cert_sign"}
    )
    is_too_deep = certificate.max_path_length is not None and certificate.max_path_length < depth - 1
    if depth and (is_too_deep or not may_certify):
        raise UntrustedError(f"{name} may not issue certificates.")


class Authorities:
    """The shipped roots and the admin's own, with the admin's revocation lists."""

    def __init__(self, imported: Sequence[Certificate]) -> None:
        own = (Root(x509.Certificate.load(one.content)) for one in imported if one.purpose == "root")
        self._roots = [*own, *shipped_roots()]
        self._lists = [crl.CertificateList.load(one.content) for one in imported if one.purpose == "revocations"]

    def _paths(self, certificate: x509.Certificate, others: Sequence[x509.Certificate]) -> Iterator[tuple[Chain, Root]]:
        """Yield each way from a certificate to a root, the shortest first."""
        waiting: list[Chain] = [(certificate,)]
        for _ in range(_MAX_CANDIDATES):
            if not waiting:
                return
            chain = waiting.pop(0)
            issuer = chain[-1].issuer.dump()
            named = (root for root in self._roots if root.certificate.subject.dump() == issuer)
            yield from ((chain, root) for root in named if _has_issued(root.certificate, chain[-1]))
            unused = (one for one in others if all(one is not link for link in chain))
            waiting += ((*chain, one) for one in unused if len(chain) < _MAX_CHAIN and _has_issued(one, chain[-1]))

    def chain(self, certificate: x509.Certificate, others: Sequence[x509.Certificate], use: str, at: datetime) -> Chain:
        """Return a certificate's chain with its root. Raise UntrustedError if it has none that is sound."""
        failure = UntrustedError("Its certificate does not lead to a root that is trusted here.")
        for chain, root in self._paths(certificate, others):
            try:
                for depth, link in enumerate(chain):
                    _check_link(link, depth, use, at)
                is_distrusted = root.distrusted_from is not None and at >= root.distrusted_from
                if is_distrusted or (root.uses and use not in root.uses):
                    raise UntrustedError(f"The root {name_of(root.certificate.subject)} is not trusted for this.")
            except UntrustedError as error:
                failure = error
            else:
                return (*chain, root.certificate)
        raise failure

    def lists_of(self, issuer: x509.Certificate) -> list[crl.CertificateList]:
        return [one for one in self._lists if _has_issued(issuer, one)]

    def revocation(self, chain: Chain, at: datetime) -> str:
        """Say which certificate of a chain was revoked by then, if any. A stolen key counts whenever it was used."""
        for certificate, issuer in pairwise(chain):
            entries = (entry for one in self.lists_of(issuer) for entry in one["tbs_cert_list"]["revoked_certificates"])
            for entry in (one for one in entries if one["user_certificate"].native == certificate.serial_number):
                since = entry["revocation_date"].native
                if since <= at or getattr(entry.crl_reason_value, "native", "") in _STOLEN:
                    return f"The certificate of {name_of(certificate.subject)} was revoked on {since:%Y-%m-%d}."
        return ""
