"""Decrypting a client's first QUIC packets, as RFC 9001 and RFC 9369 describe.

aioquic can do this too, but loads pyOpenSSL for it. That is under the Apache licence, which scapy's rules out.
"""

import hmac

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

_VERSION_2 = 0x6B3343CF
_SALT_OF_VERSION_1 = bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a")
_SALT_OF_VERSION_2 = bytes.fromhex("0dede3def700a6db819381be6e269dcbf9bd2ed9")
_LONGEST_NUMBER = 4
_SAMPLE_BYTES = 16


def _expand(secret: bytes, label: str, length: int) -> bytes:
    name = f"tls13 {label}".encode()
    return HKDFExpand(SHA256(), length, length.to_bytes(2) + bytes([len(name)]) + name + b"\0").derive(secret)


def _xor(first: bytes, second: bytes) -> bytes:
    return bytes(one ^ other for one, other in zip(first, second, strict=False))


def decrypt_initial(packet: bytes, number_at: int, connection_id: bytes, version: int) -> bytes:
    """Return a packet's frames. `number_at` is where its packet number begins. Raises ValueError if it is not sound."""
    salt, prefix = (_SALT_OF_VERSION_2, "quicv2") if version == _VERSION_2 else (_SALT_OF_VERSION_1, "quic")
    secret = _expand(hmac.digest(salt, connection_id, "sha256"), "client in", 32)

    sample = packet[number_at + _LONGEST_NUMBER :][:_SAMPLE_BYTES]
    if len(sample) < _SAMPLE_BYTES:
        raise ValueError("the packet is too short")
    mask = Cipher(algorithms.AES(_expand(secret, f"{prefix} hp", 16)), modes.ECB()).encryptor().update(sample)
    first_byte = packet[0] ^ (mask[0] & 0x0F)
    payload_at = number_at + (first_byte & 0x03) + 1
    number = _xor(packet[number_at:payload_at], mask[1:])

    header = bytes([first_byte]) + packet[1:number_at] + number
    nonce = _xor(_expand(secret, f"{prefix} iv", 12), number.rjust(12, b"\0"))
    try:
        return AESGCM(_expand(secret, f"{prefix} key", 16)).decrypt(nonce, packet[payload_at:], header)
    except InvalidTag as error:
        raise ValueError("the packet does not decrypt") from error
