"""Handing a guest's connection, or its request, to the relay. This only asks: the relay, outside the slot, decides."""

import asyncio
import socket
from collections.abc import Sequence

import msgspec

from blastcell.config.allowlists import Place, literal
from blastcell.network._fetching import MAX_ANSWER_BYTES, Fetch, WebAnswer, WebRequest, put, take
from blastcell.network.internet.names import address_for

_AT_ONCE = 8


class WayOut:
    """Hands a connection to the relay, if it is for a place that the slot's allowlist names."""

    def __init__(self, relay: socket.socket, allowed: Sequence[Place], *, has_proxy: bool = False) -> None:
        self.has_proxy = has_proxy
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._relay = relay
        self._places = {(str(literal(place.host) or address_for(place.host)), place.port): place for place in allowed}

    def takes(self, connection: socket.socket) -> bool:
        if place := self._places.get(connection.getsockname()[:2]):
            socket.send_fds(self._relay, [msgspec.json.encode(place)], [connection.fileno()])
        return place is not None

    async def fetch(self, request: WebRequest) -> WebAnswer:
        """From the live web."""
        async with self._turns:
            ours, theirs = socket.socketpair()
            try:
                with theirs:
                    socket.send_fds(self._relay, [msgspec.json.encode(Fetch())], [theirs.fileno()])
                ours.setblocking(False)
                await put(ours, request)
                return await take(ours, WebAnswer, MAX_ANSWER_BYTES)
            except (OSError, ValueError):
                return WebAnswer(failure="it was too slow or too large, or the relay failed")
            finally:
                ours.close()
