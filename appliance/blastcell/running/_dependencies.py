"""Fetching what a sample needs from the admin's mirrors, before any of its code runs.

The fetcher is a chore that only reads the sample. It is not traced, so it runs as nobody, and all that is left of it
when the recording begins is a folder of packages, which are then installed like those that an analyst attaches.
"""

import contextlib
import io
import socket
import time
from collections.abc import Iterator, Mapping
from typing import Annotated, BinaryIO

import msgspec
from msgspec import Meta, Struct

from blastcell.config.mirrors import GRANT
from blastcell.config.profiles import PROFILES
from blastcell.model.display import one_line, to_text
from blastcell.model.guest.frames import FrameType
from blastcell.model.job import Options
from blastcell.model.results import gaps
from blastcell.model.results.report import Dependency, Gap
from blastcell.network.relay import Grant
from blastcell.platforms.kind import Kind
from blastcell.running.context import Equipment
from blastcell.running.launch_plan import LaunchPlan
from blastcell.running.recording import granted
from blastcell.running.watch import Cancelled, CancelledError
from blastcell.slot.authority import own_authority
from blastcell.slot.provisioning import TRUSTED
from blastcell.slot.slot import Relayed, Slot

_FETCHED = "/var/cache/fetched"
_INPUTS = "/var/cache/to-fetch-for"
_AUTHORITY = f"{_INPUTS}/authority.pem"
_MODULES = ("steps.py", "fetching.py", "python_needs.py", "pip_without_building.py", "other_files.py")
_NOBODY = 65534
_MAX_SAID = 4 << 20
_MAX_PROBLEMS = 5
_Word = Annotated[str, Meta(max_length=300)]
_CLEARING_UP = f"pkill -KILL -u {_NOBODY}; rm -rf {_INPUTS}"


class _Said(Struct, frozen=True):
    name: _Word = ""
    version: _Word = ""
    digest: Annotated[str, Meta(pattern=r"^(sha\d{1,3}:[0-9a-f]{1,128})?\Z")] = ""
    is_the_sample: bool = False
    problem: _Word = ""


class Fetched(Struct, frozen=True):
    dependencies: tuple[Dependency, ...] = ()
    gaps: tuple[Gap, ...] = ()


def mirrors_for(equipment: Equipment, kind: Kind, options: Options) -> dict[str, str]:
    """The URL of each that this run is to use, by its ecosystem."""
    can_reach_any = equipment.relay is not None and options.network != "none"
    urls = equipment.settings.mirrors.urls()
    return {ecosystem: urls[ecosystem] for ecosystem in kind.ecosystems if ecosystem in urls and can_reach_any}


@contextlib.contextmanager
def way_to_the_mirrors(equipment: Equipment, analysis: int) -> Iterator[Relayed | None]:
    """It is shut from outside the slot, and the relay then drops whatever it still carries."""
    with granted(equipment, Grant(analysis, GRANT, "analysis")) as way:
        try:
            yield way
        finally:
            if way:
                way.relay.shutdown(socket.SHUT_RDWR)


class Fetcher:
    def __init__(self, equipment: Equipment, slot: Slot, kind: Kind, cancelled: Cancelled) -> None:
        self._agent = slot.agent
        self._kind = kind
        self._limits = equipment.limits
        self._mirrors = equipment.settings.mirrors
        self._home = equipment.home
        self._cancelled = cancelled
        self._deadline = time.monotonic() + self._limits.fetch_seconds

    def _put(self, path: str, content: BinaryIO, uid: int = 0) -> str:
        self._agent.confirm(self._agent.put(path, content, 0o644, uid), "take a file", self._limits.restore_seconds)
        return path

    def _put_chore(self, name: str) -> str:
        return self._put(f"{_INPUTS}/{name}", io.BytesIO((PROFILES / "chores" / name).read_bytes()))

    def _place(self, plan: LaunchPlan, content: BinaryIO) -> list[str]:
        """The paths of copies of the sample and of what is attached to it."""
        self._agent.confirm(self._agent.begin(self._limits), "set its clock", self._limits.restore_seconds)
        self._put(f"{_FETCHED}/.keep", io.BytesIO(), _NOBODY)
        # Where a mirror needs a login, the relay answers for it under our own authority.
        authorities = f"{self._mirrors.authority}\n{own_authority(self._home).certificate}"
        self._put(_AUTHORITY, io.BytesIO(authorities.encode()))
        self._put(f"{_INPUTS}/debian-key.asc", io.BytesIO(self._mirrors.debian_key.strip().encode()))
        for name in _MODULES:
            self._put_chore(name)
        copies = [self._put(f"{_INPUTS}/sample/{plan.path.rpartition('/')[2]}", content)]
        content.seek(0)
        for path in plan.attached:
            with plan.beside[path].open("rb") as file:
                copies.append(self._put(f"{_INPUTS}/attached/{path.rpartition('/')[2]}", file))
        return copies

    def _run(self, argv: tuple[str, ...]) -> tuple[bytes, str]:
        """What it put out, and what went wrong if it did not end well."""
        trusted = _AUTHORITY if self._mirrors.authority else TRUSTED
        environment = {"PATH": "/usr/sbin:/usr/bin", "HOME": _FETCHED, "LANG": "C.UTF-8"} | dict(
            self._kind.when_fetching
        )
        environment |= dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), trusted)
        stream = self._agent.run(argv, environment, _FETCHED, _NOBODY, hidden=True)
        said = {FrameType.STDOUT: bytearray(), FrameType.STDERR: bytearray()}
        while time.monotonic() < self._deadline:
            if self._cancelled():
                raise CancelledError
            frame = self._agent.receive(0.25)
            if frame is None or frame.stream != stream:
                continue
            if frame.type in said and len(said[frame.type]) < _MAX_SAID:
                said[frame.type] += frame.payload
            elif frame.type == FrameType.EXITED:
                last_words = to_text(bytes(said[FrameType.STDERR])).strip().rpartition("\n")[2] or "it failed"
                return bytes(said[FrameType.STDOUT]), last_words if any(frame.payload) else ""
        return b"", f"it took more than {self._limits.fetch_seconds} s (limits.fetch_seconds)"

    def fetch(self, urls: Mapping[str, str], plan: LaunchPlan, content: BinaryIO) -> Fetched:
        inputs = self._place(plan, content)
        found: list[Dependency] = []
        problems: list[str] = []
        for ecosystem, url in urls.items():
            output, failure = self._run(
                ("/usr/bin/python3", "-BESs", self._put_chore(f"fetch_{ecosystem}.py"), url, *inputs)
            )
            try:
                lines = msgspec.json.Decoder(_Said).decode_lines(output)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                lines = [_Said(problem="the fetcher's list could not be read")]
            problems += filter(None, (*(line.problem for line in lines), failure))
            found += (
                Dependency(ecosystem, one.name, one.version, one.digest, one.is_the_sample) for one in lines if one.name
            )
        self._agent.shell(_CLEARING_UP, self._limits.restore_seconds)
        told = (gaps.NOT_FETCHED.gap(f"{one_line(problem, 300).rstrip('.')}.") for problem in problems[:_MAX_PROBLEMS])
        return Fetched(tuple(dict.fromkeys(found)), tuple(told))
