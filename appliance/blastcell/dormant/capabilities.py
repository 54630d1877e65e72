"""Comparing what capa says that a compiled program can do with the system calls that its run made."""

from collections.abc import Iterator, Sequence

from blastcell.dormant.coverage import Sleeper
from blastcell.model.code import Operation
from blastcell.model.results.report import Process

_ONLINE = ("connect", "sendto", "sendmmsg")
# The calls that would show each of the shipped capabilities at work.
_CALLS = {
    "connect to a server": _ONLINE,
    "look up host names": _ONLINE,
    "make web requests": _ONLINE,
    "listen for connections": ("listen",),
    "detach from its terminal": ("setsid",),
    "reach into other processes": ("ptrace", "process_vm_readv", "process_vm_writev"),
    "run code from memory": ("memfd_create",),
    "run other programs": ("fork", "vfork", "clone", "clone3"),
    "walk through folders": ("getdents64",),
}


def unused_capabilities(names: Sequence[str], path: str, processes: Sequence[Process]) -> Iterator[Sleeper]:
    """Yield the capabilities of which the trace shows no sign. Most programs have some, so none of them matters."""
    made = {call for process in processes for call in process.calls}
    for name in names:
        if name in _CALLS and made.isdisjoint(_CALLS[name]):
            yield Sleeper(Operation("capability", path, 0, name, start_file=path), matters=False, woken_by=None)
