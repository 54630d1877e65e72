"""Handing a guest's connection, or its request, to the relay. This only asks: the relay, outside the slot, decides."""

import asyncio
import socket
from collections.abc import Sequence

import msgspec

from blastcell.config.allowlists import Endpoint, literal
from blastcell.network._fetching import MAX_ANSWER_BYTES, Fetch, WebAnswer, WebRequest, put, take
from blastcell.network.internet.names import address_for

_AT_ONCE = 8


class RelayClient:
    """Hands a connection to the relay, if it is for a place that the slot's allowlist names."""

    def __init__(self, relay: socket.socket, allowed: Sequence[Endpoint], *, has_proxy: bool = False) -> None:
        self.has_proxy = has_proxy
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._relay = relay
        self._places = {
            (str(literal(endpoint.host) or address_for(endpoint.host)), endpoint.port): endpoint for endpoint in allowed
        }

    def takes(self, connection: socket.socket) -> bool:
        if endpoint := self._places.get(connection.getsockname()[:2]):
            socket.send_fds(self._relay, [msgspec.json.encode(endpoint)], [connection.fileno()])
        return endpoint is not None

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
