"""Which layer of a container image brought each file, and so the code that each process runs."""

from collections.abc import Iterable

from blastcell.behaviour._state.processes import Task
from blastcell.model.evidence import CommandNote
from blastcell.model.results.report import Layer
from blastcell.model.steps import Step, absolute
from blastcell.platforms.images import ROOT, layer_number

_CODE = (".py", ".pyc", ".pth", ".js", ".mjs", ".cjs", ".sh", ".rb", ".php", ".pl", ".pm", ".jar", ".so", ".node")
_MAX_FILES = 500_000


class ImageLayers:
    def __init__(self) -> None:
        self._by_path: dict[str, int] = {}  # as the image's own programs see it

    @property
    def has_any(self) -> bool:
        return bool(self._by_path)

    def unpacked(self, step: Step, phase: str) -> None:
        """Record which layer brought the file that an installer's step created."""
        number = layer_number(phase)
        if number and step.action in ("create", "link") and len(self._by_path) < _MAX_FILES:
            self._by_path[step.subject.removeprefix(ROOT)] = number

    def of_file(self, path: str) -> int | None:
        """Return the layer that brought a file, given its path in the guest or in the image."""
        return self._by_path.get(path.removeprefix(ROOT))

    def runs(self, task: Task, path: str) -> None:
        """Record that a process runs this file. The process is attributed to the latest layer whose code it runs."""
        if number := self._by_path.get(path):
            task.layer = max(task.layer or 0, number)

    def reads(self, task: Task, path: str) -> None:
        if path in self._by_path and (
            path.endswith(_CODE) or path in (absolute(one, task.cwd) for one in task.argv[1:3])
        ):
            self.runs(task, path)


def layers_in(commands: Iterable[CommandNote]) -> tuple[Layer, ...]:
    """List an image's layers from the commands that unpacked them, which end with a digest and an instruction."""
    numbered = ((layer_number(command.phase), command.argv) for command in commands)
    return tuple(Layer(number, *argv[-2:]) for number, argv in numbered if number and len(argv) > 2)
