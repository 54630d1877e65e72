"""Telling from what a run left behind whether it carried out an operation.

An operation counts as shown only by evidence that the rules then judge. Contacting a host does not show that a secret
is sent to it.
"""

import re
from collections.abc import Sequence
from typing import Protocol

from blastcell.model.code import UNKNOWN_TEXT, WHOLE_ENVIRONMENT, Operation
from blastcell.model.display import program_name
from blastcell.model.results.report import FileActivity, Network, Process, RegistryChange

_HOME = re.compile(r"^(/root|/home/[^/]+|C:/users/[^/]+)(?=/|$)", re.IGNORECASE)


class Observed(Protocol):
    """What a run did, as its behaviour or its report has it."""

    @property
    def network(self) -> Network: ...
    @property
    def processes(self) -> tuple[Process, ...]: ...
    @property
    def files(self) -> tuple[FileActivity, ...]: ...
    @property
    def registry(self) -> tuple[RegistryChange, ...]: ...


def _from_home(path: str) -> str:
    return _HOME.sub("~", path.replace("\\", "/"))


def _is_among(named: str, paths: Sequence[str]) -> bool:
    """Tell whether a path in the source, which may be partly unknown, is one of these or a folder above one."""
    pieces = [piece for piece in re.split(f"[{UNKNOWN_TEXT}*]", named.removeprefix("./").rstrip("/")) if piece]
    return any(all(piece in path for piece in pieces) for path in paths)


def _without_scheme(url: str) -> str:
    return re.sub(r"^\w+://([^/]*@)?([^/:]*)(:\d+)?", r"\2", url).lower()


class Footprint:
    """The hosts, files and commands of one or more runs."""

    def __init__(self, runs: Sequence[Observed]) -> None:
        networks = [run.network for run in runs]
        files = [file for run in runs for file in run.files]
        self._hosts = {query.name.lower().rstrip(".") for network in networks for query in network.dns}
        self._hosts |= {one.address for network in networks for one in network.connections}
        self._urls = [_without_scheme(request.url) for network in networks for request in network.http]
        self._leaked = [_from_home(leak.path) for network in networks for leak in network.leaks]
        self._has_sent_ciphertext = any(network.unreadable for network in networks)
        self._read = [_from_home(file.path) for file in files if "read" in file.actions]
        self.changed = [_from_home(file.path) for file in files if file.changed]
        self._changed_keys = [_from_home(change.key) for run in runs for change in run.registry]
        processes = [process for run in runs for process in run.processes]
        self._commands = [line for one in processes for line in (" ".join(one.argv), *one.earlier)]
        self.has_started_a_program = any(one.parent is not None or one.earlier for one in processes)
        self.has_gone_online = bool(self._hosts)

    def has_changed(self, path: str) -> bool:
        return _is_among(path, self.changed)

    def _has_contacted(self, operation: Operation) -> bool:
        host = operation.host
        if not any(name == host or name.endswith(f".{host}") for name in self._hosts):
            return self.has_gone_online and not host
        requested = [url for url in self._urls if url.startswith(f"{host}/")]
        known_start = re.split(f"[{UNKNOWN_TEXT}?# %]", _without_scheme(operation.target))[0]
        return not (requested and "://" in operation.target) or any(url.startswith(known_start) for url in requested)

    def _has_sent(self, secret: str) -> bool:
        if secret.startswith("$"):
            return any(
                path == secret or (secret == WHOLE_ENVIRONMENT and path.startswith("$")) for path in self._leaked
            )
        return _is_among(secret, self._leaked) or (self._has_sent_ciphertext and _is_among(secret, self._read))

    def _has_run(self, command: str) -> bool:
        program, *words = command.split(" ")
        known = [word for word in words if UNKNOWN_TEXT not in word and "~" not in word and "*" not in word][:3]
        alike = (
            line
            for line in self._commands
            if program in map(program_name, line.lower().removesuffix(".exe").split(" ")[:3])
        )
        return any(all(word in line for word in known) for line in alike)

    def shows(self, operation: Operation) -> bool:
        """Tell whether the runs did what an operation does."""
        target = operation.target
        match operation.kind:
            case "send_secret":
                return self._has_contacted(operation) and self._has_sent(operation.secret)
            case "contact" | "run_download" | "remote_shell":
                return self._has_contacted(operation)
            case "read_secret":
                return _is_among(operation.secret, self._read)
            case _ if target.startswith(("/", "~", UNKNOWN_TEXT)):
                return self.has_changed(target) or _is_among(target, self._changed_keys)
        return bool(target) and self._has_run(target)
