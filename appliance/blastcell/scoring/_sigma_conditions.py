"""Sigma rules, once pySigma has parsed them, and matching them against events."""

import ipaddress
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal

from msgspec import Struct

from blastcell.model._evidence import Event
from blastcell.model._rules import Rule

Category = Literal["process_creation", "file_event", "network_connection"]
Record = dict[str, tuple[str, ...]]
_PROCESS_FIELDS = ("Image", "CommandLine", "User", "CurrentDirectory", "ParentImage", "ParentCommandLine")
FIELDS: dict[Category, tuple[str, ...]] = {
    "process_creation": _PROCESS_FIELDS,
    "file_event": (*_PROCESS_FIELDS, "TargetFilename"),
    "network_connection": (
        *_PROCESS_FIELDS,
        "Initiated",
        "Protocol",
        "DestinationIp",
        "DestinationPort",
        "DestinationHostname",
    ),
}
_pattern = cache(re.compile)


class Condition(Struct, frozen=True, omit_defaults=True):
    """`match`, `network` and `exists` test one field, or any field if none is named. The others join `parts`."""

    kind: Literal["and", "or", "not", "match", "network", "exists"]
    parts: tuple["Condition", ...] = ()
    field: str = ""
    value: str = ""

    def holds(self, record: Record) -> bool:
        if self.kind in ("and", "or", "not"):
            results = (part.holds(record) for part in self.parts)
            return all(results) if self.kind == "and" else any(results) == (self.kind == "or")
        values = record.get(self.field, ()) if self.field else [one for many in record.values() for one in many]
        if self.kind == "network":
            return any(_is_in(value, self.value) for value in values)
        return bool(values) if self.kind == "exists" else any(map(_pattern(self.value).search, values))


class SigmaRule(Struct, frozen=True):
    rule: Rule
    category: Category
    condition: Condition


def _is_in(address: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(address) in ipaddress.ip_network(network)
    except ValueError:
        return False


def _started(event: Event, parent: Record) -> Record:
    """A rule may know a program by the name that it was called by, such as sh for dash."""
    command = event.details.get("command", "")
    called = posixpath.join(posixpath.dirname(event.subject), posixpath.basename(command.partition(" ")[0]))
    return {
        "Image": (event.subject, called),
        "CommandLine": (command,),
        "User": ("root" if event.details.get("uid") == "0" else event.details.get("uid", ""),),
        "CurrentDirectory": (event.details.get("folder", ""),),
        **{f"Parent{name}": parent[name] for name in ("Image", "CommandLine") if name in parent},
    }


def records(events: Iterable[Event]) -> Iterator[tuple[Category, Record, Event]]:
    processes: dict[int | None, Record] = {}
    for event in events:
        process = processes.get(event.process, {})
        if event.action == "fork":
            processes[int(event.subject.rpartition(" ")[2])] = process
        elif event.action == "exec" and event.result == "ok":
            processes[event.process] = _started(event, process)
            yield "process_creation", processes[event.process], event
        elif event.action in ("create", "truncate", "write", "rename") and event.result == "ok":
            yield "file_event", process | {"TargetFilename": (event.subject,)}, event
        elif event.action in ("flow", "connect") and not event.subject.startswith("unix:"):
            protocol, _, place = event.subject.partition(":")
            address, _, port = place.rpartition(":")
            facts = {
                "Initiated": "true",
                "Protocol": protocol,
                "DestinationIp": address.strip("[]"),
                "DestinationPort": port,
            }
            facts |= {"DestinationHostname": host} if (host := event.details.get("host", "none")) != "none" else {}
            yield "network_connection", process | {name: (value,) for name, value in facts.items()}, event
