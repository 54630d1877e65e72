"""Tying what the capture saw to the processes that did it, and adding it to the events."""

from typing import TypeVar

from msgspec.structs import replace

from blastcell.behaviour._processes import Task
from blastcell.behaviour._replay import Replay
from blastcell.behaviour._steps import endpoint
from blastcell.model._report import Connection, DnsQuery, HttpRequest, Network, TlsHello

Entry = TypeVar("Entry", Connection, DnsQuery, HttpRequest, TlsHello)


def attribute(network: Network, replay: Replay, offset: float) -> Network:
    """`offset` is the capture's clock at the trace's first record."""
    by_destination = {destination: task for (destination, _), task in replay.sockets.items()}

    def owned(entry: Entry, *destinations: str) -> tuple[Entry, Task | None]:
        candidates = [replay.sockets.get((destination, entry.local_port)) for destination in destinations]
        task = next(filter(None, [*candidates, *map(by_destination.get, destinations)]), None)
        return replace(entry, process=task.id if task else None, time=max(0, round(entry.time - offset, 6))), task

    queries, connections, requests, hellos = [], [], [], []
    for raw_query in network.dns:
        server = endpoint(raw_query.server, 53)
        query, task = owned(raw_query, f"udp:{server}", f"tcp:{server}")
        replay.log.add(query.time, task, "dns", query.name, "ok", {"type": query.type})
        queries.append(query)
    for raw in network.connections:
        where = endpoint(raw.address, raw.port)
        connection, task = owned(raw, f"{raw.protocol}:{where}", f"raw:{where}")
        details = {"host": raw.host or "none", "summary": raw.summary or "none", "data": raw.first_bytes}
        replay.log.add(connection.time, task, "flow", f"{raw.protocol}:{where}", "ok", details)
        connections.append(connection)
    for raw_request in network.http:
        request, task = owned(raw_request, f"tcp:{endpoint(raw_request.address, raw_request.port)}")
        agent = next((value for name, value in request.headers if name.lower() == "user-agent"), "none")
        details = {"method": request.method, "agent": agent, "body": request.body}
        replay.log.add(request.time, task, "http", request.url, "ok", details)
        requests.append(request)
    for raw_hello in network.tls:
        hello, task = owned(raw_hello, f"tcp:{endpoint(raw_hello.address, raw_hello.port)}")
        replay.log.add(hello.time, task, "tls", hello.sni or hello.address, "ok", {"ja3": hello.ja3, "ja4": hello.ja4})
        hellos.append(hello)
    return Network(tuple(queries), tuple(connections), tuple(requests), tuple(hellos))
