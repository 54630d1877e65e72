"""The scripts that a desktop's interpreters were given to run. Each writes them to files, which the agent keeps."""

from dataclasses import dataclass
from pathlib import Path

from blastcell.behaviour._state.events import EventLog
from blastcell.behaviour._state.processes import Task
from blastcell.model.display import program_name
from blastcell.model.evidence import KeptFile
from blastcell.model.results.report import Decoded
from blastcell.model.steps import Step
from blastcell.platforms.systems import is_a_layer, script_layer

_MAX_LAYERS = 2000
_MAX_BYTES = 512 << 10
_MAX_SHOWN = 100


@dataclass(slots=True)
class _Written:
    path: str
    task: Task
    time: float
    sha256: str = ""


class Layers:
    def __init__(self) -> None:
        self._by_inode: dict[tuple[int, int], _Written] = {}

    def see(self, step: Step, task: Task, time: float) -> None:
        """Record a Windows process's step if it writes a script layer."""
        if step.file and step.action == "write" and is_a_layer(step.subject) and len(self._by_inode) < _MAX_LAYERS:
            self._by_inode.setdefault((step.file.device, step.file.inode), _Written(step.subject, task, time))

    def keep(self, kept: KeptFile) -> None:
        if written := self._by_inode.get((kept.device, kept.inode)):
            written.sha256 = kept.sha256

    def to_scan(self) -> dict[str, tuple[str, int | None]]:
        return {
            one.sha256: (f"a script that {program_name(one.task.path)} ran", None)
            for one in self._by_inode.values()
            if one.sha256
        }

    def report(self, log: EventLog, files: Path) -> tuple[Decoded, ...]:
        """Log each distinct script layer as an event, and return them in the order in which they ran."""
        shown: dict[str, Decoded] = {}
        for written in self._by_inode.values():
            layer = script_layer(written.path, _start_of(files / written.sha256)) if written.sha256 else None
            if layer is None or layer.text in shown:
                continue
            details = {"number": str(len(shown) + 1), "code": layer.text}
            event = log.add(written.time, written.task, "layer", layer.language, "ok", details)
            source = f"{program_name(written.task.path)}: {layer.language}, layer {len(shown) + 1}"
            shown[layer.text] = Decoded(source, layer.text, written.task.id, event.id if event else None)
        return tuple(shown.values())[:_MAX_SHOWN]


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_MAX_BYTES)
    except FileNotFoundError:  # Checking the digests tells of that.
        return b""
