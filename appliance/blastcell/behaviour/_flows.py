"""Tying what the capture saw to the processes that did it, and adding it to the events."""

import re
from typing import TypeVar

from msgspec.structs import replace

from blastcell.behaviour._processes import Task
from blastcell.behaviour._replay import Replay
from blastcell.behaviour._steps import endpoint
from blastcell.model._report import Connection, DnsQuery, HttpRequest, Network, TlsHello

Entry = TypeVar("Entry", Connection, DnsQuery, HttpRequest, TlsHello)
_INTERACTIVE_INPUT = re.compile(r"pipe|/dev/pts/\d+|")  # The last is a socket, which has no path.


def _note_remote_shells(replay: Replay, web_clients: set[int | None]) -> None:
    """A shell that waits for commands, and whose parent, or the reader of whose output, holds a connection."""
    relays = [task for task in replay.processes.all if task.peer and task.id not in web_clients]
    by_input = {task.stdin.inode: task for task in relays if task.stdin and task.stdin.path == "pipe"}
    for shell in replay.processes.all if relays else ():
        if not (shell.has_execed and shell.path.endswith("sh") and shell.is_interpreter and shell.script is None):
            continue
        if shell.stdin is None or shell.stdout is None or not _INTERACTIVE_INPUT.fullmatch(shell.stdin.path):
            continue
        reader = by_input.get(shell.stdout.inode) if shell.stdout.path == "pipe" else None
        for relay in (reader, shell.parent):
            if relay and relay.peer and relay.id not in web_clients:
                replay.log.add(shell.started, shell, "remote_shell", relay.peer)


def attribute(network: Network, replay: Replay, offset: float) -> Network:
    """`offset` is the capture's clock at the trace's first record."""
    by_destination = {destination: task for (destination, _), task in replay.sockets.items()}

    def owner(local_port: int, destinations: tuple[str, ...]) -> Task | None:
        exact = [replay.sockets.get((destination, local_port)) for destination in destinations]
        return next(filter(None, [*exact, *map(by_destination.get, destinations)]), None)

    def owned(entry: Entry, *destinations: str) -> tuple[Entry, Task | None]:
        task = owner(entry.local_port, destinations)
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
        details = {"attempts": str(raw.count), "summary": raw.summary or "none", "host": raw.host or "none"}
        details["data"] = raw.first_bytes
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
    _note_remote_shells(replay, {entry.process for entry in requests})
    return Network(tuple(queries), tuple(connections), tuple(requests), tuple(hellos))
