"""Certificates, revocation lists and Authenticode signatures. osslsigncode makes the signatures."""

import struct
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from blastcell.model.policy.certificates import Certificate
from tests.builders.containers import by_tool

NOW = datetime.now(UTC)
PEM = serialization.Encoding.PEM
DER = serialization.Encoding.DER


class Party(NamedTuple):
    key: rsa.RSAPrivateKey
    certificate: x509.Certificate
    issuers: tuple = ()

    def pem(self):
        return self.certificate.public_bytes(PEM)

    def chain(self):
        return b"".join(one.pem() for one in (self, *self.issuers[:-1]))

    def key_pem(self):
        return self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())

    def imported_as(self, purpose):
        fingerprint = self.certificate.fingerprint(hashes.SHA256()).hex()
        return Certificate(purpose, fingerprint, "", self.certificate.public_bytes(DER))


def party(name, issuer=None, use=None, days=(-1000, 1000)):
    """Make a key and its certificate. Without a `use`, it is an authority."""
    key = rsa.generate_private_key(65537, 2048)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    start, end = (NOW + timedelta(days=count) for count in days)
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        start,
        end,
    )
    builder = builder.add_extension(x509.BasicConstraints(ca=use is None, path_length=None), critical=True)
    if use:
        builder = builder.add_extension(x509.ExtendedKeyUsage([use]), critical=True)
    certificate = builder.sign(issuer.key if issuer else key, hashes.SHA256())
    return Party(key, certificate, (issuer, *issuer.issuers) if issuer else ())


@cache
def root():
    return party("Example Root")


@cache
def authority():
    return party("Example Code Signing CA", root())


def signer(name="Acme Software Ltd", **more):
    return party(name, **{"issuer": authority(), "use": ExtendedKeyUsageOID.CODE_SIGNING} | more)


@cache
def acme():
    return signer()


@cache
def clock():
    return party("Example Timestamps", root(), ExtendedKeyUsageOID.TIME_STAMPING)


def trusting(*publishers):
    return (root().imported_as("root"), *(one.imported_as("publisher") for one in publishers))


def revocation_list(revoked, days_ago, reason=x509.ReasonFlags.superseded):
    entry = x509.RevokedCertificateBuilder(revoked.certificate.serial_number, NOW - timedelta(days=days_ago))
    entry = entry.add_extension(x509.CRLReason(reason), critical=False).build()
    builder = x509.CertificateRevocationListBuilder(authority().certificate.subject, NOW, NOW + timedelta(days=7))
    return builder.add_revoked_certificate(entry).sign(authority().key, hashes.SHA256())


def signed(data, suffix=".exe", by=None, options="", days_ago=None, stamped_by=None):
    """Sign a file. With `days_ago`, it gets a timestamp of that day."""
    by = by or acme()
    stamped_by = stamped_by or clock()
    files = {f"in{suffix}": data, "chain": by.chain(), "key": by.key_pem()}
    if days_ago is not None:
        files |= {"clock": stamped_by.pem(), "clock-key": stamped_by.key_pem()}
        moment = int((NOW - timedelta(days=days_ago)).timestamp())
        options += f" -TSA-certs clock -TSA-key clock-key -TSA-time {moment}"
    return by_tool(f"osslsigncode sign -certs chain -key key {options} -in in{suffix} -out $OUT", files, suffix)


def is_valid_by_osslsigncode(data, suffix):
    command = f"osslsigncode verify -CAfile root -TSA-CAfile root -in in{suffix} > log; echo $? > $OUT"
    return by_tool(command, {f"in{suffix}": data, "root": root().pem()}).strip() == b"0"


def with_data_in_its_signature(program, data):
    """Append data to a 32-bit program's table of signatures, which leaves the signature valid."""
    data = data.ljust(-(-len(data) // 8) * 8, b"\0")
    changed = bytearray(program + data)
    entry = struct.unpack_from("<I", program, 0x3C)[0] + 24 + 96 + 32
    start, size = struct.unpack_from("<II", program, entry)
    struct.pack_into("<I", changed, entry + 4, size + len(data))
    struct.pack_into("<I", changed, start, size + len(data))
    return bytes(changed)
