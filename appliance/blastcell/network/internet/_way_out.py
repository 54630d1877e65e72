"""Handing a session's connection to the relay. This only asks: the relay, outside the slot, decides."""

import socket
from collections.abc import Sequence

import msgspec

from blastcell.config._allowlists import Place, literal
from blastcell.network.internet._names import address_for


class WayOut:
    """Hands a connection to the relay, if it is for a place that the session's allowlist names."""

    def __init__(self, relay: socket.socket, allowed: Sequence[Place]) -> None:
        self._relay = relay
        self._places = {(str(literal(place.host) or address_for(place.host)), place.port): place for place in allowed}

    def takes(self, connection: socket.socket) -> bool:
        if place := self._places.get(connection.getsockname()[:2]):
            socket.send_fds(self._relay, [msgspec.json.encode(place)], [connection.fileno()])
        return place is not None
