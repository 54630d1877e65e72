"""Events that stand for several steps together, which a rule over single lines could not follow."""

import re
from collections import defaultdict

from blastcell.behaviour._state.processes import Task
from blastcell.behaviour._state.run_state import RunState
from blastcell.model.evidence import Decoys, Event
from blastcell.model.results.report import Connection, Network
from blastcell.model.steps import endpoint

_CLOCK_SLACK = 0.5  # between the trace's time and the capture's
_OWNERS = re.compile(r"/usr/bin/(ssh(-\w+)?|scp|sftp)$")  # They read keys in order to use them.
_SHELLS = ("/usr/bin/bash", "/usr/bin/dash")
_EVERYDAY_PORTS = (53, 123)
_WHILE_INSTALLING = ("install", "dependencies")


def _root_ancestor(task: Task) -> Task:
    while task.parent:
        task = task.parent
    return task


def _is_ordinary_use(read: Event) -> bool:
    is_its_own_history = read.program in _SHELLS and read.subject.endswith("_history")
    return read.new or is_its_own_history or bool(_OWNERS.match(read.program))


def _note_smuggling(state: RunState, network: Network, decoys: Decoys) -> None:
    """Add an event where a process tree read a decoy credential, and then sent enough unreadable data to hold it."""
    tasks = state.processes.all
    has_leaked = {leak.path for leak in network.leaks}
    secrets = {secret.path: secret for secret in decoys.secrets if secret.path not in has_leaked}
    reads = defaultdict[Task, list[Event]](list)
    for read in state.log.done("read"):
        if read.subject in secrets and read.process and not _is_ordinary_use(read):
            reads[_root_ancestor(tasks[read.process - 1])].append(read)
    for sent in network.unreadable if reads else ():
        sender = tasks[sent.process - 1] if sent.process else None
        before = (
            [read for read in reads[_root_ancestor(sender)] if read.time <= sent.time + _CLOCK_SLACK] if sender else []
        )
        if before and sent.size >= len(secrets[before[-1].subject].value):
            read = before[-1]
            details = {"secret": secrets[read.subject].kind, "to": sent.host, "size": str(sent.size)}
            state.log.add(sent.time, sender, "smuggle", read.subject, "ok", details | {"reader": read.program})


def _how_detached(task: Task | None, leaders: set[int | None], time: float) -> str | None:
    """Say how a process had detached from its parent by `time`, if it had. A scheduled job does not count."""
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


def _note_detached_contacts(state: RunState, network: Network) -> None:
    leaders = {event.process for event in state.log.done("setsid")}
    for connection in filter(_is_to_a_bare_address, network.connections):
        task = state.processes.all[connection.process - 1] if connection.process else None
        if how := _how_detached(task, leaders, connection.time):
            subject = f"{connection.protocol}:{endpoint(connection.address, connection.port)}"
            state.log.add(connection.time, task, "detached", subject, "ok", {"how": how})


def _note_disclosures(state: RunState, network: Network) -> None:
    for disclosure in network.disclosures:
        task = state.processes.all[disclosure.process - 1] if disclosure.process else None
        is_a_hook = task is not None and task.phase in _WHILE_INSTALLING
        details = {"to": disclosure.host, "while": "installing" if is_a_hook else "running"}
        state.log.add(disclosure.time, task, "disclose", disclosure.secret, "ok", details)


def _note_model_activity(state: RunState) -> None:
    """Add an event wherever loading a model started a program or used the network, which data never needs to."""
    for event in state.log.of("exec", "connect", "send"):
        is_the_loader = event.id == 1
        if event.phase == "loading" and event.process and not (is_the_loader or event.subject.startswith("unix")):
            task = state.processes.all[event.process - 1]
            state.log.add(event.time, task, "on_load", event.subject, "ok", {"deed": event.action})


def note_chains(state: RunState, network: Network, decoys: Decoys) -> None:
    """Add the events that combine several steps. `network` must already be attributed to processes."""
    _note_smuggling(state, network, decoys)
    _note_detached_contacts(state, network)
    _note_disclosures(state, network)
    _note_model_activity(state)
