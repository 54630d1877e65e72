"""Steps: single actions of a process. A step becomes an event unless it is a launcher's own work."""

import posixpath
import re
import signal
import socket
from typing import NamedTuple, Protocol

from blastcell.model.display import to_text

NETWORK_ACTIONS = frozenset({"connect", "send", "bind", "listen", "accept"})
_MERGED_INTO_USR = re.compile(r"^/(?=(s?bin|lib(32|64)?)/)")
_MOVED_TO_RUN = re.compile(r"^/var(?=/run/)")


class File(NamedTuple):
    """A file, as the guest's kernel saw it. One that has been deleted has no `links`."""

    path: str
    device: int = 0
    inode: int = 0
    flags: int = 0
    mode: int = 0
    links: int = 1
    created: bool = False


class Socket(NamedTuple):
    """A socket, as the guest's kernel saw it. `address` and `port` are the far end's."""

    family: int
    protocol: str
    local_port: int
    address: str
    port: int

    @property
    def is_internet(self) -> bool:
        return self.family in (socket.AF_INET, socket.AF_INET6)


class Step(NamedTuple):
    """An action, its subject and some details. With a `target_pid`, the subject is that process."""

    action: str
    subject: str
    details: dict[str, str] | None = None
    file: File | None = None
    target_pid: int | None = None


class Actor(Protocol):
    """What is known of the process that takes a step."""

    path: str
    argv: tuple[str, ...]
    phase: str
    is_tool: bool  # It installs or fetches the sample.
    hidden: bool  # It is one of a runner's own, or a tool's helper.
    online: bool  # It has been on the network, or has read what came from there.


def address_text(family: int, packed: bytes) -> str:
    """Format an IP address. An IPv4 address that is mapped into IPv6 is written as IPv4."""
    if family == socket.AF_INET6 and not packed.startswith(bytes(10) + b"\xff\xff"):
        return socket.inet_ntop(socket.AF_INET6, packed.ljust(16, b"\0")[:16])
    return socket.inet_ntoa((packed[12:] if family == socket.AF_INET6 else packed).ljust(4, b"\0")[:4])


def signal_name(number: int) -> str:
    return signal.Signals(number).name if 0 < number < 32 else str(number)


def endpoint(address: str, port: int) -> str:
    """Format an address and a port as events write them."""
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def absolute(path: str, folder: str) -> str:
    """Make a path absolute by its text alone, for a call that failed before the kernel resolved it."""
    joined = posixpath.normpath("/" + posixpath.join(folder, path).lstrip("/"))
    return _MOVED_TO_RUN.sub("", _MERGED_INTO_USR.sub("/usr/", joined))


def socket_step(action: str, sock: Socket, address: bytes) -> Step | None:
    """Make the step for a call with a `struct sockaddr`. Return None if the address is neither Unix nor IP."""
    family = int.from_bytes(address[:2], "little")
    if family == socket.AF_UNIX:
        name = address[2:]
        path = b"@" + name[1:].rstrip(b"\0") if name.startswith(b"\0") else name.partition(b"\0")[0]
        return Step(action, f"unix:{_MOVED_TO_RUN.sub('', to_text(path))}")
    if family not in (socket.AF_INET, socket.AF_INET6):
        return None
    host = address_text(family, address[4:8] if family == socket.AF_INET else address[8:24])
    port = 0 if sock.protocol == "icmp" else int.from_bytes(address[2:4])
    return Step(action, f"{sock.protocol}:{endpoint(host, port)}")
