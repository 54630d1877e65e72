"""The TLS hello in QUIC's first packets, whose keys follow from what they carry in clear."""

import contextlib
from collections.abc import Iterator, Sequence

from aioquic.buffer import Buffer
from aioquic.quic.packet import QuicPacketType, pull_quic_header

from blastcell.network._decoding._client_hello import ClientHello, read_hello
from blastcell.network._decoding._quic_keys import decrypt_initial
from blastcell.network._decoding._streams import Stream

_PADDING = 0
_PING = 1
_CRYPTO = 6
_MAX_DATAGRAMS = 256


def _initial(datagram: bytes) -> tuple[bytes, bytes] | None:
    """Decrypt a QUIC Initial packet, and return its connection id and its frames."""
    buffer = Buffer(data=datagram)
    try:
        header = pull_quic_header(buffer, host_cid_length=8)
        if header.packet_type != QuicPacketType.INITIAL or header.version is None:
            return None
        packet = datagram[: header.packet_length]
        return header.destination_cid, decrypt_initial(packet, buffer.tell(), header.destination_cid, header.version)
    except ValueError:  # aioquic's errors are all of this kind.
        return None


def _add_crypto_frames(stream: Stream, frames: bytes) -> None:
    buffer = Buffer(data=frames)
    with contextlib.suppress(ValueError):
        while not buffer.eof() and (kind := buffer.pull_uint_var()) in (_PADDING, _PING, _CRYPTO):
            if kind == _CRYPTO:
                offset = buffer.pull_uint_var()
                stream.add(offset, buffer.pull_bytes(min(buffer.pull_uint_var(), len(frames))))


def quic_hellos(datagrams: Sequence[bytes]) -> Iterator[ClientHello]:
    """Yield the TLS hellos in QUIC datagrams. One may be spread over several packets, in any order."""
    streams: dict[bytes, Stream] = {}
    for connection, frames in filter(None, map(_initial, datagrams[:_MAX_DATAGRAMS])):
        _add_crypto_frames(streams.setdefault(connection, Stream(0)), frames)
    return filter(None, (read_hello(stream.data(), transport="q") for stream in streams.values()))
