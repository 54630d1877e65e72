"""Self-signed certificates: the broker's, and the web UI's until the site gives it one of its own."""

import ipaddress
import socket
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from blastcell.evidence.durable import write_whole

_MOST_DAYS_FOR_A_BROWSER = 824


def ensure_certificate(folder: Path, addresses: Iterable[str], *, days: int = _MOST_DAYS_FOR_A_BROWSER) -> str:
    """Create a self-signed certificate unless there is one, and return its SHA-256 fingerprint."""
    certificate_file = folder / "certificate.pem"
    key_file = folder / "key.pem"
    if not certificate_file.exists():
        key = ec.generate_private_key(ec.SECP256R1())
        now = datetime.now(UTC)
        host = socket.gethostname()
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, host[:64])])
        names = [x509.DNSName(one) for one in {host, "localhost"}]
        numbers = [x509.IPAddress(ipaddress.ip_address(one)) for one in ("127.0.0.1", *addresses)]
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=days))
            .add_extension(x509.SubjectAlternativeName([*names, *numbers]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(key, hashes.SHA256())
        )
        folder.mkdir(parents=True, exist_ok=True)
        key_file.touch(0o600)
        key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        write_whole(certificate_file, certificate.public_bytes(Encoding.PEM))  # last: with it, the pair is whole
    return x509.load_pem_x509_certificate(certificate_file.read_bytes()).fingerprint(hashes.SHA256()).hex(":").upper()
