"""Signing bundles. The last bytes of one are an RSA signature over all before them.

RSA with SHA-256, because any host's openssl can check that on a stream, before anything of ours is installed.
"""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.asymmetric.utils import Prehashed
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from blastcell.evidence.durable import write_whole
from blastcell.evidence.locks import locked
from blastcell.model.errors import BadInputError

PINNED_KEY = Path("/etc/blastcell/bundle-key.pem")
_KEY_BITS = 3072
SIGNATURE_BYTES = _KEY_BITS // 8
_CHUNK_BYTES = 1 << 20


def ensure_signing_key(folder: Path) -> Path:
    """Return the path of the signing key, in a folder that only root can read. It is created on first use."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    file = folder / "key.pem"
    with locked(folder):
        if not file.exists():
            key = rsa.generate_private_key(65537, _KEY_BITS)
            write_whole(file, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
            file.chmod(0o600)
    return file


def load_signing_key(file: Path) -> rsa.RSAPrivateKey:
    try:
        key = serialization.load_pem_private_key(file.read_bytes(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPrivateKey) or key.key_size != _KEY_BITS:
        raise BadInputError(f"{file} must be an unencrypted private RSA key of {_KEY_BITS} bits, in PEM form.")
    return key


def public_half(key: rsa.RSAPrivateKey) -> bytes:
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def _digest_of_start(file: BinaryIO, size: int) -> bytes:
    digest = hashlib.sha256()
    for offset in range(0, size, _CHUNK_BYTES):
        digest.update(os.pread(file.fileno(), min(_CHUNK_BYTES, size - offset), offset))
    return digest.digest()


def append_signature(bundle: BinaryIO, key: rsa.RSAPrivateKey) -> None:
    size = bundle.seek(0, os.SEEK_END)
    bundle.write(key.sign(_digest_of_start(bundle, size), PKCS1v15(), Prehashed(SHA256())))


def require_signature(bundle: BinaryIO, key_file: Path) -> None:
    """Raise BadInputError unless the key in `key_file` signed this bundle."""
    try:
        key = serialization.load_pem_public_key(key_file.read_bytes())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPublicKey):
        raise BadInputError(f"{key_file} is not a public RSA key in PEM form.")
    signed_bytes = max(0, bundle.seek(0, os.SEEK_END) - SIGNATURE_BYTES)
    bundle.seek(signed_bytes)
    try:
        key.verify(bundle.read(), _digest_of_start(bundle, signed_bytes), PKCS1v15(), Prehashed(SHA256()))
    except InvalidSignature:
        problem = f"This bundle is damaged, or not signed by the key in {key_file}."
        raise BadInputError(f"{problem} Nothing was changed.") from None
