"""The certificate authority that guests trust. Each installation makes its own, and nothing else should trust it."""

import ipaddress
import os
import ssl
import warnings
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from msgspec import Struct

_DAYS = 30 * 365  # also of a server's certificate, since a variation may move a guest's clock by years


class Authority(Struct, frozen=True):
    """A certificate authority, in PEM form. All simulated servers share `server_key`."""

    certificate: str
    key: str
    server_key: str


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name[:64])])


def _draft(subject: x509.Name, key: rsa.RSAPrivateKey, days: int) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder(subject_name=subject, public_key=key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=days // 4))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def new_authority() -> Authority:
    """Create a certificate authority, and the key that its servers share."""
    key, server_key = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    name = _name(f"Global Root CA {os.urandom(2).hex().upper()}")
    signs_certificates = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        _draft(name, key, _DAYS)
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .sign(key, hashes.SHA256())
    )
    keys = (one.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode() for one in (key, server_key))
    return Authority(certificate.public_bytes(Encoding.PEM).decode(), *keys)


def _private_key(pem: str) -> rsa.RSAPrivateKey:
    key = load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True)
    assert isinstance(key, rsa.RSAPrivateKey)
    return key


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Certificates:
    def __init__(self, authority: Authority) -> None:
        self._authority = authority
        self._key_log = os.memfd_create("keys")
        self.context_for = lru_cache(256)(self._context_for)

    @cached_property
    def _keys(self) -> tuple[rsa.RSAPrivateKey, rsa.RSAPrivateKey]:
        return _private_key(self._authority.key), _private_key(self._authority.server_key)

    def _context_for(self, host: str) -> ssl.SSLContext:
        key, server_key = self._keys
        certificate = (
            _draft(_name(host), server_key, _DAYS)
            .issuer_name(x509.load_pem_x509_certificate(self._authority.certificate.encode()).subject)
            .add_extension(x509.SubjectAlternativeName([_alternative_name(host)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False)
            .sign(key, hashes.SHA256())
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with warnings.catch_warnings(action="ignore"):  # Old samples bring old TLS.
            context.minimum_version = ssl.TLSVersion.TLSv1
        context.set_ciphers("ALL:@SECLEVEL=0")
        context.set_alpn_protocols(["h2", "http/1.1"])
        context.keylog_filename = f"/proc/self/fd/{self._key_log}"
        context.sni_callback = self._choose
        with open(os.memfd_create("certificate"), "wb", buffering=0) as file:
            file.write(certificate.public_bytes(Encoding.PEM) + self._authority.server_key.encode())
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context

    def new_keys(self) -> bytes:
        """Return the TLS keys that OpenSSL has logged since the last call."""
        return os.read(self._key_log, 1 << 20)

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, _: object) -> None:
        if name:
            connection.context = self.context_for(name)
