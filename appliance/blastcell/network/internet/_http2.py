"""HTTP/2, by h2. Each request is answered in a task of its own, since the live web may be slow."""

import asyncio
import contextlib

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError

from blastcell.model.display import to_text
from blastcell.network._fetching import WebRequest
from blastcell.network.internet._peer import Peer
from blastcell.network.internet._web import answer_request, url_of


class _Session:
    def __init__(self, peer: Peer, tasks: asyncio.TaskGroup) -> None:
        self._peer = peer
        self._tasks = tasks
        self._connection = H2Connection(H2Configuration(client_side=False, validate_inbound_headers=False))
        self._asking: dict[int, tuple[list[tuple[bytes, bytes]], bytearray]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        self._window_opened = asyncio.Event()

    async def _flush(self) -> None:
        await self._peer.write(self._connection.data_to_send())

    def _request(self, headers: list[tuple[bytes, bytes]], body: bytes) -> WebRequest:
        named = {name: to_text(value) for name, value in headers}
        url = url_of(self._peer, named.get(b":authority") or named.get(b"host", ""), named.get(b":path", "/"))
        plain = [(name, value) for name, value in headers if name != b"cookie" and not name.startswith(b":")]
        if cookies := b"; ".join(value for name, value in headers if name == b"cookie"):
            plain.append((b"cookie", cookies))
        return WebRequest(named.get(b":method", "GET"), url, plain, body)

    async def _send_body(self, stream: int, body: memoryview) -> None:
        connection = self._connection
        while body:
            if room := min(max(0, connection.local_flow_control_window(stream)), connection.max_outbound_frame_size):
                connection.send_data(stream, bytes(body[:room]), end_stream=len(body) <= room)
                body = body[room:]
                await self._flush()
            else:
                self._window_opened.clear()
                await self._window_opened.wait()

    async def _answer(self, stream: int, request: WebRequest) -> None:
        head, body = await answer_request(self._peer, request)
        with contextlib.suppress(ProtocolError):  # The client has given that stream up.
            self._connection.send_headers(stream, [(b":status", b"%d" % head.status), *head.headers], not body)
            await self._flush()
            await self._send_body(stream, memoryview(body))

    def _take(self, event: events.Event) -> None:
        if isinstance(event, events.RequestReceived):
            self._asking[event.stream_id] = [(name, value) for name, value in event.headers], bytearray()
        elif isinstance(event, events.DataReceived) and event.stream_id in self._asking:
            body = self._asking[event.stream_id][1]
            if len(body) <= self._peer.world.body_limit:
                body += event.data
            self._connection.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, events.StreamEnded) and event.stream_id in self._asking:
            headers, body = self._asking.pop(event.stream_id)
            task = self._tasks.create_task(self._answer(event.stream_id, self._request(headers, bytes(body))))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)
        elif isinstance(event, events.StreamReset):
            self._asking.pop(event.stream_id, None)
        self._window_opened.set()

    async def _read(self) -> bytes:
        """Read from the client. While it waits for an answer, it does not count as idle."""
        while self._answering:
            with contextlib.suppress(TimeoutError):
                return await self._peer.read()
        return await self._peer.read()

    async def serve(self, data: bytes) -> None:
        self._connection.initiate_connection()
        with contextlib.suppress(ProtocolError):  # The decoder tells of what cannot be read.
            while data:
                for event in self._connection.receive_data(data):
                    self._take(event)
                await self._flush()
                data = await self._read()
        for task in self._answering:
            task.cancel()


async def serve_http2(peer: Peer, first: bytes) -> None:
    async with asyncio.TaskGroup() as tasks:
        await _Session(peer, tasks).serve(first)
