"""The process table. Ids stay unique when the guest reuses a pid."""

import shlex
from collections import Counter
from dataclasses import dataclass, field

from blastcell.behaviour._state.outcome import Outcome
from blastcell.model.display import shorten
from blastcell.model.results.report import Process
from blastcell.model.steps import File, absolute
from blastcell.platforms.activity import is_interpreter
from blastcell.platforms.runner import Runner

_MAX_SHOWN_ARGUMENTS = 256
_MAX_SHOWN_ARGUMENT = 8192
_MAX_EARLIER = 8


@dataclass(slots=True, eq=False)
class Task:
    """A process as the trace has shown it so far."""

    id: int
    parent: "Task | None"
    pid: int
    uid: int
    phase: str
    started: float
    path: str = "?"
    argv: tuple[str, ...] = ()
    cwd: str = "/"
    stdin: File | None = None
    stdout: File | None = None
    peer: str | None = None  # the last network endpoint that this very process talked to
    origin: str = "system"  # of the program: system, sample, dropped, downloaded or memory
    started_by: str | None = None
    earlier: tuple[str, ...] = ()
    has_execed: bool = False
    is_tool: bool = False  # It installs or fetches the sample.
    runner: Runner | None = None  # what the kernel really runs, if not the program
    hidden: bool = False  # It is one of a runner's own, or a tool's helper.
    online: bool = False  # It has been on the network, or has read what came from there.
    ended: float | None = None
    exit_code: int | None = None
    calls: Counter[str] = field(default_factory=Counter)
    stream: int = 0  # of the command that it belongs to
    is_first: bool = False  # The agent started it.
    was_ended_by_us: bool = False
    last_child: "Task | None" = field(default=None, repr=False)
    outcome: Outcome = field(default_factory=Outcome)
    pidfds: dict[int, int] = field(default_factory=dict)  # the pid behind each
    is_looking_up_a_user: bool = False
    role: str = ""  # of its command, if the agent started it
    layer: int | None = None  # of a container image: the last that brought code which it runs, or its parent did
    threads: set[int] = field(default_factory=set)  # besides its first
    runtimes_threads: frozenset[int] | None = None  # of a kernel: those that it had when it began to listen

    @property
    def is_alive(self) -> bool:
        """Tell whether the process was running when the trace ended. A daemon that was injected into does not count."""
        return self.ended is None and self.path != "?" and not self.hidden

    @property
    def is_of_another_system(self) -> bool:
        return self.runner is not None and self.runner.is_another_system

    @property
    def is_interpreter(self) -> bool:
        return is_interpreter(self.path)

    @property
    def script(self) -> str | None:
        """Return the path of an interpreter's script, or None if the interpreter reads its standard input."""
        words = [word for word in self.argv[1:8] if not word.startswith("-") and word != "sh"]
        return absolute(words[0], self.cwd) if words and self.is_interpreter and "-s" not in self.argv[:3] else None

    @property
    def runs_its_input(self) -> bool:
        return self.is_interpreter and self.has_execed and self.script is None

    def replace_program(self, path: str, argv: tuple[str, ...]) -> None:
        if self.has_execed:
            self.earlier = (*self.earlier, shorten(shlex.join(self.argv), 512))[-_MAX_EARLIER:]
        self.argv = tuple(shorten(word, _MAX_SHOWN_ARGUMENT) for word in argv[:_MAX_SHOWN_ARGUMENTS])
        if len(argv) > _MAX_SHOWN_ARGUMENTS:
            self.argv += (f"… {len(argv) - _MAX_SHOWN_ARGUMENTS:,} more",)
        self.path = path
        self.has_execed = True
        self.online = False
        self.is_looking_up_a_user = False

    def listed(self) -> Process:
        above = self.parent
        while above and above.hidden:
            above = above.parent
        parent = above.id if above else None
        return Process(
            self.id, parent, self.pid, self.path, self.argv, self.uid, self.phase, self.started, self.ended,
            self.exit_code, self.started_by, self.earlier, dict(self.calls.most_common()),
        )  # fmt: skip


class Processes:
    def __init__(self) -> None:
        self.all: list[Task] = []
        self.by_pid: dict[int, Task] = {}

    def add(self, pid: int, uid: int, phase: str, time: float, parent: Task | None = None) -> Task:
        task = Task(len(self.all) + 1, parent, pid, uid, phase, time)
        if parent:
            task.path = parent.path
            task.argv = parent.argv
            task.origin = parent.origin
            task.cwd = parent.cwd
            task.stdin = parent.stdin
            task.online = parent.online
            task.stream = parent.stream
            task.layer = parent.layer
            task.is_tool = parent.is_tool
            task.runner = parent.runner
            task.hidden = parent.is_tool or parent.is_of_another_system  # until it starts a program
        self.all.append(task)
        self.by_pid[pid] = task
        return task

    def describe_target(self, pid: int, actor: Task) -> str:
        if pid in (0, actor.pid):
            return "self"
        if pid < 0:
            return "everything" if pid == -1 else "group"
        if pid in self.by_pid:
            return "own"
        return "init" if pid == 1 else "other"
