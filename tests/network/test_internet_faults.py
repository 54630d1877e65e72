"""When the simulated internet fails a guest, the report says so."""

import asyncio
import socket

import pytest

from blastcell.evidence.journal import read_entries
from blastcell.network._decoding.decode import decode_traffic
from blastcell.network.internet import server
from blastcell.network.internet._faults import Faults
from blastcell.network.internet.authority import new_authority
from blastcell.network.internet.world import World


@pytest.mark.parametrize(("error", "kinds"), [(KeyError("x"), ["internet_failed"]), (ConnectionResetError(), [])])
def test_a_handler_that_raises_blocks_unless_the_guest_hung_up(tmp_path, monkeypatch, error, kinds):
    async def failing(*_):
        raise error

    monkeypatch.setattr(server, "serve_http", failing)
    path = tmp_path / "segment-0000.journal"
    with (
        path.open("wb") as journal,
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as guest,
    ):
        guest.sendall(b"GET / HTTP/1.1\r\n\r\n")
        world = World(new_authority(), {}, journal)
        connection, _ = listener.accept()

        async def serve():
            await server._serve_connection(connection, world, server.MailAndFtp(world), Faults(world))

        asyncio.run(serve())
    assert [gap.kind for gap in decode_traffic([], read_entries(path)).gaps] == kinds
