"""Tying what the capture saw to the processes that did it, and adding it to the events."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace

from blastcell.behaviour._state.processes import Task
from blastcell.behaviour._state.run_state import RunState
from blastcell.model.evidence import Event
from blastcell.model.guest.visit import TYPED_PASSWORD
from blastcell.model.results import report as model
from blastcell.model.steps import endpoint

Flow = TypeVar(
    "Flow",
    model.Connection,
    model.DnsQuery,
    model.Download,
    model.HttpRequest,
    model.Leak,
    model.Message,
    model.TlsHello,
    model.Unreadable,
)
_LEAST_UNREADABLE = 32
_INTERACTIVE_INPUT = re.compile(r"pipe|/dev/pts/\d+|")  # The last is a socket, which has no path.


def _note_remote_shells(state: RunState, web_clients: set[int | None]) -> None:
    """Add an event for each interactive shell whose parent, or whose output's reader, holds a connection."""
    relays = [task for task in state.processes.all if task.peer and task.id not in web_clients]
    by_input = {task.stdin.inode: task for task in relays if task.stdin and task.stdin.path == "pipe"}
    for shell in state.processes.all if relays else ():
        if not (shell.runs_its_input and shell.path.endswith("sh")):
            continue
        if shell.stdin is None or shell.stdout is None or not _INTERACTIVE_INPUT.fullmatch(shell.stdin.path):
            continue
        reader = by_input.get(shell.stdout.inode) if shell.stdout.path == "pipe" else None
        for relay in (reader, shell.parent):
            if relay and relay.peer and relay.id not in web_clients:
                state.log.add(shell.started, shell, "remote_shell", relay.peer)


class _Attribution:
    def __init__(self, state: RunState, offset: float) -> None:
        self._replay = state
        self._offset = offset
        self._by_destination = {destination: task for (destination, _), task in state.sockets.items()}

    def _owned(self, entry: Flow, address: str, *protocols: str) -> tuple[Flow, Task | None]:
        destinations: list[str] = [f"{protocol}:{endpoint(address, entry.port)}" for protocol in protocols]
        exact: list[Task | None] = [
            self._replay.sockets.get((destination, entry.local_port)) for destination in destinations
        ]
        task = next(filter(None, [*exact, *map(self._by_destination.get, destinations)]), None)
        task = task or self._replay.visit.program  # The browser is not traced.
        time = max(0, round(entry.time - self._offset, 6))
        return replace(entry, process=task.id if task else None, time=time), task

    def query(self, raw: model.DnsQuery) -> model.DnsQuery:
        query, task = self._owned(raw, raw.server, "udp", "tcp")
        self._replay.log.add(query.time, task, "dns", query.name, "ok", {"type": query.type})
        return query

    def connection(self, raw: model.Connection) -> model.Connection:
        connection, task = self._owned(raw, raw.address, raw.protocol, "raw")
        details = {"attempts": str(raw.count), "summary": raw.summary or "none", "host": raw.host or "none"}
        subject = f"{raw.protocol}:{endpoint(raw.address, raw.port)}"
        self._replay.log.add(connection.time, task, "flow", subject, "ok", details | {"data": raw.first_bytes})
        return connection

    def request(self, raw: model.HttpRequest) -> model.HttpRequest:
        request, task = self._owned(raw, raw.address, "tcp")
        agent = next((value for name, value in request.headers if name.lower() == "user-agent"), "none")
        details = {"method": request.method, "agent": agent, "body": request.body}
        self._replay.log.add(request.time, task, "http", request.url, "ok", details)
        return request

    def hello(self, raw: model.TlsHello) -> model.TlsHello:
        hello, task = self._owned(raw, raw.address, "udp" if raw.ja4.startswith("q") else "tcp")
        fingerprints = {"ja3": hello.ja3, "ja4": hello.ja4}
        self._replay.log.add(hello.time, task, "tls", hello.sni or hello.address, "ok", fingerprints)
        return hello

    def message(self, raw: model.Message) -> model.Message:
        message, task = self._owned(raw, raw.address, "tcp", "udp")
        self._replay.log.add(
            message.time, task, "message", raw.host, "ok", {"protocol": raw.protocol, "data": raw.text}
        )
        return message

    def download(self, raw: model.Download) -> model.Download:
        return self._owned(raw, raw.address, "tcp", "udp")[0]

    def unreadable(self, raw: model.Unreadable) -> model.Unreadable:
        sent, task = self._owned(raw, raw.address, "tcp", "udp", "icmp", "raw")
        if raw.size >= _LEAST_UNREADABLE:
            self._replay.log.add(sent.time, task, "unreadable", raw.host, "ok", {"size": str(raw.size)})
        return sent

    def disclosure(self, raw: model.Leak) -> model.Leak:
        return self._owned(raw, raw.address, raw.protocol, "raw")[0]

    @cached_property
    def _reads(self) -> dict[str, list[Event]]:
        reads = defaultdict(list)
        for event in self._replay.log.done("read"):
            reads[event.subject].append(event)
        return reads

    def leak(self, raw: model.Leak) -> model.Leak:
        """Attribute a leak. Its source is the sender if that read the secret, and otherwise the last earlier reader."""
        leak, task = self._owned(raw, raw.address, raw.protocol, "raw")
        if leak.secret == TYPED_PASSWORD:
            typed_in = self._replay.visit.where_it_was_typed(leak.host)
            self._replay.log.add(leak.time, task, "login", leak.host, "ok", {"typed": typed_in})
            return leak
        reads = self._reads.get(leak.path, [])
        earlier = [read for read in reads if read.time <= leak.time]
        read = next(iter([read for read in reads if read.process == leak.process] or earlier[-1:] or reads), None)
        details = {"secret": leak.secret, "to": leak.host, "wrappings": ", then ".join(leak.wrappings) or "in clear"}
        self._replay.log.add(
            leak.time, task, "leak", leak.path, "ok", details | ({"reader": read.program} if read else {})
        )
        return replace(leak, read_by=read.process if read else None)


def _once_for_each_process(leaks: Iterable[model.Leak]) -> tuple[model.Leak, ...]:
    first: dict[tuple[object, ...], model.Leak] = {}
    for leak in leaks:
        first.setdefault((leak.path, leak.host, leak.process), leak)
    return tuple(first.values())


def attribute(network: model.Network, state: RunState, offset: float) -> model.Network:
    """Attribute traffic to processes, and log it as events. `offset` is the capture's time at the trace's start."""
    tie = _Attribution(state, offset)
    tied = model.Network(
        dns=tuple(map(tie.query, network.dns)),
        connections=tuple(map(tie.connection, network.connections)),
        http=tuple(map(tie.request, network.http)),
        tls=tuple(map(tie.hello, network.tls)),
        messages=tuple(map(tie.message, network.messages)),
        downloads=tuple(map(tie.download, network.downloads)),
        leaks=_once_for_each_process(map(tie.leak, network.leaks)),
        disclosures=_once_for_each_process(map(tie.disclosure, network.disclosures)),
        unreadable=tuple(map(tie.unreadable, network.unreadable)),
    )
    _note_remote_shells(state, {entry.process for entry in tied.http} | {entry.process for entry in tied.downloads})
    return tied
