"""Copying the bridge's frames into a pcap, unparsed. This is the one record of a run that the guest cannot touch."""

import select
import socket
import struct
import threading
import time
from typing import BinaryIO

from blastcell.model.machine import GATEWAY_MAC, GUEST_MAC, TAP

_ETH_P_ALL = 3
_SO_RCVBUFFORCE = 33
_SO_TIMESTAMP = 29
_SOL_PACKET = 263
_PACKET_STATISTICS = 6
_SOURCE = slice(6, 12)
_GATEWAY = bytes.fromhex(GATEWAY_MAC.replace(":", ""))
_GUEST = bytes.fromhex(GUEST_MAC.replace(":", ""))
_BUFFER_BYTES = 64 << 20
_SNAP_LENGTH = 1 << 18
PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _SNAP_LENGTH, 1)


def open_tap() -> socket.socket:
    """Open a packet socket on the slot's tap, which carries every frame in both directions. This needs root."""
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
    tap.bind((TAP, _ETH_P_ALL))
    return tap


class Capture:
    """Records from entry to exit. Afterwards `lost` counts the frames that are not in the file.

    In a pcap, only the source address tells which way a frame went. The kernel knows, so a frame in which the guest
    claims to be the gateway is given the guest's address, and counted in `forged`.
    """

    def __init__(self, tap: socket.socket, pcap: BinaryIO, limit_bytes: int) -> None:
        self._tap = tap
        self._pcap = pcap
        self._room = limit_bytes
        self._buffer = memoryview(bytearray(_SNAP_LENGTH))
        self._stop, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._record, daemon=True)
        self.last_packet = 0.0  # by time.monotonic()
        self.lost = 0
        self.forged = 0
        self.failure: OSError | None = None

    def __enter__(self) -> "Capture":
        self._tap.setblocking(False)
        while self._next_record():  # from before the run
            pass
        self._dropped_by_kernel()
        self._pcap.write(PCAP_HEADER)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.close()
        self._thread.join()
        self._stopped.close()

    def _dropped_by_kernel(self) -> int:
        return int(struct.unpack("II", self._tap.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))[1])

    def _next_record(self) -> bytes | None:
        try:
            size, ancillary, _, (_, _, packet_type, *_) = self._tap.recvmsg_into([self._buffer], 64)
        except BlockingIOError:
            return None
        if packet_type != socket.PACKET_OUTGOING and self._buffer[_SOURCE] == _GATEWAY:
            self._buffer[_SOURCE] = _GUEST
            self.forged += 1
        seconds, microseconds = struct.unpack("qq", ancillary[0][2])
        return struct.pack("<IIII", seconds, microseconds, size, size) + self._buffer[:size]

    def _record(self) -> None:
        poll = select.poll()
        poll.register(self._tap, select.POLLIN)
        poll.register(self._stopped, select.POLLIN)
        stopping = False
        try:
            while not stopping:
                stopping = any(fd == self._stopped.fileno() for fd, _ in poll.poll())
                # Bounded by more frames than the socket can hold, so that a flood cannot keep us from stopping.
                for _ in range(_BUFFER_BYTES // 256):
                    if not (record := self._next_record()):
                        break
                    self.last_packet = time.monotonic()
                    self._room -= len(record)
                    if self._room < 0:
                        self.lost += 1
                    else:
                        self._pcap.write(record)
                self._pcap.flush()
            self.lost += self._dropped_by_kernel()
        except OSError as error:
            self.failure = error
