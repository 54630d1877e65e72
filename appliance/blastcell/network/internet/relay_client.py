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
    """Passes a connection to the relay if its endpoint is on the slot's allowlist."""

    def __init__(self, relay: socket.socket, allowed: Sequence[Endpoint], *, has_proxy: bool = False) -> None:
        self.has_proxy = has_proxy
        self._limit = asyncio.Semaphore(_AT_ONCE)
        self._relay = relay
        self._endpoints = {
            (str(literal(endpoint.host) or address_for(endpoint.host)), endpoint.port): endpoint for endpoint in allowed
        }

    def takes(self, connection: socket.socket) -> bool:
        if endpoint := self._endpoints.get(connection.getsockname()[:2]):
            socket.send_fds(self._relay, [msgspec.json.encode(endpoint)], [connection.fileno()])
        return endpoint is not None

    async def fetch(self, request: WebRequest) -> WebAnswer:
        """Ask the relay to fetch a request from the live web."""
        async with self._limit:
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
