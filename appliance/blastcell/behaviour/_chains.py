"""Events that stand for several steps together, which a rule over single lines could not follow."""

import re
from collections import defaultdict

from blastcell.behaviour._processes import Task
from blastcell.behaviour._replay import Replay
from blastcell.model.evidence import Bait, Event
from blastcell.model.results.report import Connection, Network
from blastcell.model.steps import endpoint

_CLOCK_SLACK = 0.5  # between the trace's time and the capture's
_OWNERS = re.compile(r"/usr/bin/(ssh(-\w+)?|scp|sftp)$")  # They read keys in order to use them.
_SHELLS = ("/usr/bin/bash", "/usr/bin/dash")
_EVERYDAY_PORTS = (53, 123)
_WHILE_INSTALLING = ("install", "dependencies")


def _founder(task: Task) -> Task:
    while task.parent:
        task = task.parent
    return task


def _is_ordinary_use(read: Event) -> bool:
    is_its_own_history = read.program in _SHELLS and read.subject.endswith("_history")
    return read.new or is_its_own_history or bool(_OWNERS.match(read.program))


def _note_smuggling(replay: Replay, network: Network, bait: Bait) -> None:
    """Bait was read, and then at least as much as its secret, which nobody can read, was sent by the reader's kin."""
    tasks = replay.processes.all
    has_leaked = {leak.path for leak in network.leaks}
    secrets = {secret.path: secret for secret in bait.secrets if secret.path not in has_leaked}
    reads = defaultdict[Task, list[Event]](list)
    for read in replay.log.done("read"):
        if read.subject in secrets and read.process and not _is_ordinary_use(read):
            reads[_founder(tasks[read.process - 1])].append(read)
    for sent in network.unreadable if reads else ():
        sender = tasks[sent.process - 1] if sent.process else None
        before = [read for read in reads[_founder(sender)] if read.time <= sent.time + _CLOCK_SLACK] if sender else []
        if before and sent.size >= len(secrets[before[-1].subject].value):
            read = before[-1]
            details = {"secret": secrets[read.subject].kind, "to": sent.host, "size": str(sent.size)}
            replay.log.add(sent.time, sender, "smuggle", read.subject, "ok", details | {"reader": read.program})


def _how_detached(task: Task | None, leaders: set[int | None], time: float) -> str | None:
    """A job's parent is only the process that wrote it down."""
    while task and task.parent and not task.started_by:
        if task.id in leaders:
            return "new session"
        if task.parent.ended is not None and task.parent.ended <= time + _CLOCK_SLACK:
            was_waited_for = task.ended is not None and task.ended <= task.parent.ended
            if not was_waited_for:
                return "orphan"
        task = task.parent
    return None


def _is_to_a_bare_address(connection: Connection) -> bool:
    is_a_scan = (connection.summary or "").startswith("scan")
    is_plumbing = connection.protocol == "icmp" or connection.port in _EVERYDAY_PORTS
    return connection.host is None and not is_a_scan and not is_plumbing


def _note_detached_contacts(replay: Replay, network: Network) -> None:
    leaders = {event.process for event in replay.log.done("setsid")}
    for connection in filter(_is_to_a_bare_address, network.connections):
        task = replay.processes.all[connection.process - 1] if connection.process else None
        if how := _how_detached(task, leaders, connection.time):
            place = f"{connection.protocol}:{endpoint(connection.address, connection.port)}"
            replay.log.add(connection.time, task, "detached", place, "ok", {"how": how})


def _note_disclosures(replay: Replay, network: Network) -> None:
    for told in network.disclosures:
        task = replay.processes.all[told.process - 1] if told.process else None
        is_a_hook = task is not None and task.phase in _WHILE_INSTALLING
        details = {"to": told.host, "while": "installing" if is_a_hook else "running"}
        replay.log.add(told.time, task, "disclose", told.secret, "ok", details)


def _note_deeds_of_a_model(replay: Replay) -> None:
    """Data has no need to start a program, or to use the network. The loader's own start is the first event."""
    for event in replay.log.of("exec", "connect", "send"):
        is_the_loader = event.id == 1
        if event.phase == "loading" and event.process and not (is_the_loader or event.subject.startswith("unix")):
            task = replay.processes.all[event.process - 1]
            replay.log.add(event.time, task, "on_load", event.subject, "ok", {"deed": event.action})


def note_chains(replay: Replay, network: Network, bait: Bait) -> None:
    """`network` has been tied to its processes."""
    _note_smuggling(replay, network, bait)
    _note_detached_contacts(replay, network)
    _note_disclosures(replay, network)
    _note_deeds_of_a_model(replay)
