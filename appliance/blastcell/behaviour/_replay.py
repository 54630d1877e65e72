"""Replaying a trace, record by record, into events, processes and file activity."""

import contextlib
import os
import re
import signal
import stat
from collections.abc import Iterator

from blastcell.behaviour._events import MAX_PER_ACTION, EventLog
from blastcell.behaviour._execs import exec_details, started_program
from blastcell.behaviour._files import Content, Files
from blastcell.behaviour._image_layers import ImageLayers
from blastcell.behaviour._layers import Layers
from blastcell.behaviour._pipes import Pipes
from blastcell.behaviour._processes import Processes, Task
from blastcell.behaviour._records import Fields, Record, rooted_at
from blastcell.behaviour._step_log import StepLog
from blastcell.behaviour._steps import (
    CLONE_NEWUSER,
    call_step,
    cut_step,
    describe_descriptor,
    detail_step,
    result_text,
    signal_name,
)
from blastcell.behaviour._visit import VisitLog
from blastcell.behaviour._waits import was_idle
from blastcell.config.profiles import USER_ID
from blastcell.model.display import to_text
from blastcell.model.evidence import CommandNote
from blastcell.model.linux.trace import CALLS, Access, Kind, call_names
from blastcell.model.steps import File, Socket, Step, absolute, socket_step
from blastcell.platforms.activity import INSTALLERS, RUNNERS, runner_at
from blastcell.platforms.images import ROOT

_MAX_ARGV_BYTES = 8 << 20
_MAX_PENDING = 8
_MAX_PIDFDS = 1024
_BUSY_SECONDS = 2
_MAX_TRACKED = 4 * MAX_PER_ACTION
_LOCAL = re.compile(r"\w+:(127\.|\[::1?\]|0\.0\.0\.0:)|unix:|.*:(53|0)$")
_TAMPERING = {
    1: "signal the agent",
    2: "trace the agent",
    3: "open the agent's port",
    4: "take the tracer's BPF objects",
}


class Replay:
    def __init__(self) -> None:
        self.processes = Processes()
        self.files = Files()
        self.sockets: dict[tuple[str, int], Task] = {}  # by destination and local port; 0 stands for any port
        self.overflowed = False
        self.pipes = Pipes()
        self.layers = Layers()
        self.image = ImageLayers()
        self.visit = VisitLog()
        self._steps = StepLog(self.processes, self.files, self.layers, self.image)
        self.dumps: dict[int, tuple[str, int | None]] = {}
        self.dumps_cut: list[Task] = []
        self.executed: set[str] = set()  # Of the samples: those that were executed, and which programs read each.
        self.readers: dict[str, set[str]] = {}
        self._samples: set[str] = set()
        self.commands: dict[int, CommandNote] = {}
        self.answered: set[int] = set()  # the streams of the knocks that got an answer
        self._first_tasks: dict[int, Task] = {}  # by stream
        self._pending: dict[int, list[Step]] = {}  # details that await their call, by thread
        self._argv: dict[int, bytes] = {}
        self._pipe_readers: dict[int, set[Task]] = {}
        self._online_pipes: set[int] = set()
        self._zero: int | None = None
        self._handlers = {
            Kind.CALL: self._call,
            Kind.DETAIL: self._detail,
            Kind.FORK: self._fork,
            Kind.ARGV: self._arguments,
            Kind.EXEC: self._exec,
            Kind.EXIT: self._exit,
            Kind.ACCESS: self._access,
            Kind.TAMPER: self._tamper,
            Kind.PIPED: self._piped,
            Kind.MEMORY: self._memory,
            Kind.COMPLAINT: self._complaint,
            Kind.UNCAUGHT: self._uncaught,
            Kind.WAITING: self._waiting,
            Kind.CUT: self._cut,
            Kind.USER_LOOKUP: self._user_lookup,
            Kind.USER_FOUND: self._user_lookup,
        }

    @property
    def log(self) -> EventLog:
        return self._steps.log

    def command(self, stream: int, command: CommandNote) -> None:
        self.commands[stream] = command
        self._steps.own_files[stream] = frozenset(command.own_files)
        if kernel := self._first_tasks.get(command.kernel):  # What it does from now on is this cell's doing.
            kernel.phase = command.phase
        if command.sample_path:
            self._samples.add(command.sample_path)
            for path in {runner.path_seen(command.sample_path) for runner in RUNNERS}:
                self.files.by_path[path] = Content(path, "sample")

    def from_server(self, pid: int, step: Step, result: str) -> None:
        """What the server of another system did for a process. One that was never traced is that system's own."""
        if task := self.processes.by_pid.get(pid):
            if step.action == "connect":
                self._reach_out(task, step.subject, 0)
            self._steps.take_as_meant(task, step, result)

    def feed(self, record: Record) -> None:
        if self._zero is None:
            self._zero = record.time
        self._steps.now = (record.time - self._zero) // 1000 / 1e6
        if self.image.has_any and not self._unpacks_the_image(record.pid):
            record = rooted_at(record, ROOT)
        if self.visit.owns(record.pid):
            self.visit.follow(record)
        elif handler := self._handlers.get(record.kind):  # type: ignore[call-overload]
            handler(record)

    def _unpacks_the_image(self, pid: int) -> bool:
        task = self.processes.by_pid.get(pid)
        return task is not None and task.is_tool and task.role != "starter"

    def from_visit(self, stream: int, output: bytes, seconds: float) -> None:
        """More of a visit's notes. The start of the program that they name is not in the trace."""
        for note in self.visit.notes_in(stream, output):
            pid = note.detail("pid")
            if note.what == "program" and self.visit.program is None and pid.isdecimal():
                self.visit.program = self._new_task(int(pid[:9]), USER_ID, "sample")
                self.visit.program.replace_program(note.subject, (note.subject,))
            self.visit.log(note, seconds, self.log)

    def _has_room(self, size: int) -> bool:
        self.overflowed |= size >= _MAX_TRACKED
        return size < _MAX_TRACKED

    def _task(self, record: Record) -> Task:
        """An unknown pid is a daemon that the sample has injected into, or a process whose fork was lost."""
        return self.processes.by_pid.get(record.pid) or self._new_task(record.pid, record.uid, "sample")

    def _new_task(self, pid: int, uid: int, phase: str, parent: Task | None = None) -> Task:
        if not self._has_room(len(self.processes.all)):
            return self.processes.all[-1]
        return self.processes.add(pid, uid, phase, self._steps.now, parent)

    def _detail(self, record: Record) -> None:
        if not (step := detail_step(record)):
            return
        if step.action == "connect":
            self._reach_out(self._task(record), step.subject, 0)
        pending = self._pending.get(record.tid)
        if not record.args[1] or len(pending or ()) >= _MAX_PENDING:  # No call will follow: io_uring, say.
            self._steps.take(self._task(record), step)
        elif pending:
            pending.append(step)
        elif self._has_room(len(self._pending)):
            self._pending[record.tid] = [step]

    def _call(self, record: Record) -> None:
        task = self._task(record)
        name = call_names()[record.call % CALLS]
        result = result_text(record.result)
        steps = self._pending.pop(record.tid, None)
        if name == "pidfd_open" and 0 <= record.result < _MAX_PIDFDS:
            task.pidfds[record.result] = record.args[0] & 0xFFFFFFFF
        if steps and name.startswith(("open", "creat")):
            # Creating and truncating are told twice: by their own hooks, and by the open.
            steps = [step for step in steps if step.file] or steps[-1:]
        if not steps or (result != "ok" and name.startswith(("open", "creat"))):
            steps = [step] if (step := call_step(name, record)) else []
        for step in steps:
            if step.action == "connect":
                self._reach_out(task, step.subject, Fields(record.body).socket(0).local_port)
            elif step.action == "accept":
                if result == "ok" and step.subject != "unix":
                    task.online = True
                    task.peer = step.subject
            elif step.action == "exec":
                task.fate.failed_exec = step.subject, result
            elif name.startswith("pidfd_"):
                step = step._replace(target_pid=task.pidfds.get(record.args[0]))
            elif step.action in ("setuid", "setgid"):
                step = step._replace(details={"uid": str(task.uid)})
                task.uid = record.uid
            self._steps.take(task, step, result)

    def _reach_out(self, task: Task, destination: str, local_port: int) -> None:
        if not _LOCAL.match(destination):
            task.online = True
            task.peer = destination
        if self._has_room(len(self.sockets) // 2):
            self.sockets[destination, local_port] = task

    def _access(self, record: Record) -> None:
        task = self._task(record)
        fields = Fields(record.body)
        if record.args[0] == Access.SEND:
            if step := socket_step("send", fields.socket(0), fields.data()):
                self._reach_out(task, step.subject, fields.socket(0).local_port)
                self._steps.take(task, step)
            return
        target = fields.get(0)
        writing = record.args[0] == Access.WRITE
        if isinstance(target, Socket):
            task.online |= target.is_internet and not writing and not _LOCAL.match(describe_descriptor(target))
        elif not isinstance(target, File):
            return
        elif stat.S_ISFIFO(target.mode):
            self._pipe(task, target, writing)
        elif writing:
            self._steps.take(task, Step("write", target.path, None, target))
        elif stat.S_IFMT(target.mode) not in (stat.S_IFDIR, 0):
            self._read(task, target)

    def _read(self, task: Task, file: File) -> None:
        if file.path == "/dev/null" and file.flags & os.O_NOATIME:  # the agent's mark
            task.fate.has_read_its_input = True
        if file.path in self._samples and not task.is_tool:
            self.readers.setdefault(file.path, set()).add(task.path)
        self.image.reads(task, file.path)
        content = self.files.content_of(file)
        if content and task.is_interpreter and file.path in (task.script, task.stdin and task.stdin.path):
            if content.origin != "sample":
                self._steps.take(task, Step("script", file.path, {"origin": content.origin}))
        elif content and content.origin == "downloaded":
            task.online = True  # so that what cp, tar or base64 make of a download is one too
        if not content or content.origin != "sample" or not task.is_interpreter:
            self._steps.take(task, Step("read", file.path))

    def _pipe(self, task: Task, pipe: File, writing: bool) -> None:
        """Follow downloads through pipes. A reader usually starts waiting before the writer has even connected."""
        if not self._has_room(len(self._pipe_readers)):
            return
        readers = self._pipe_readers.setdefault(pipe.inode, set())
        if writing:
            self.pipes.opened_to_write(pipe.inode, task)
        if writing and task.online:
            self._online_pipes.add(pipe.inode)
        elif not writing and task.stdin and task.stdin.inode == pipe.inode:
            readers.add(task)
            if task.runs_its_input:
                self.pipes.read_as_code(pipe.inode, task)
        if pipe.inode in self._online_pipes:
            for reader in sorted(readers, key=lambda reader: reader.id):
                reader.online = True
                if reader.runs_its_input:
                    self._steps.take(reader, Step("script", "standard input", {"origin": "downloaded"}))
            readers.clear()

    def _fork(self, record: Record) -> None:
        parent = self._task(record)
        pid, tid = record.args[:2]
        if pid == tid:
            child = self._new_task(pid & 0xFFFFFFFF, record.uid, parent.phase, parent)
            parent.fate.started_a_child()
            parent.last_child = child
            self._steps.take(parent, Step("fork", f"process {child.id}"))
            if record.args[2] & CLONE_NEWUSER:
                self._steps.take(parent, Step("unshare", "user"))
        else:
            parent.threads.add(tid & 0xFFFFFFFF)
            self._steps.take(parent, Step("thread", "thread"))

    def _arguments(self, record: Record) -> None:
        if len(self._argv) < 16 and len(so_far := self._argv.get(record.tid, b"")) < _MAX_ARGV_BYTES:
            self._argv[record.tid] = so_far + Fields(record.body).data()
        else:
            self.overflowed = True

    def _adopt(self, record: Record, fields: Fields) -> Task:
        """A process that the agent or a daemon started, and that the run owns from its exec on."""
        parent_pid, stream = record.args[:2]
        command = self.commands.get(stream, CommandNote("sample", ()))
        task = self._new_task(record.pid, record.uid, command.phase)
        task.started_by = fields.text(2) if parent_pid else None
        task.stream = stream
        task.is_first = not parent_pid
        if task.is_first:
            task.role = command.role
            task.is_tool = command.role not in ("sample", "kernel")
            self._first_tasks[stream] = task
        if job := self.files.by_path.get(command.source):
            task.parent = job.writer
            task.started_by = f"the {command.phase} in {command.source}"
        return task

    def _exec(self, record: Record) -> None:
        fields = Fields(record.body)
        parent_pid, stream, is_adopted = record.args[:3]
        if is_adopted and not parent_pid and stream in self.commands and self.commands[stream].role == "visit":
            self._argv.pop(record.tid, None)
            self.visit.begins(record.pid)
            return
        task = self._adopt(record, fields) if is_adopted else self._task(record)
        parent = task.path if task.parent or task.has_execed else task.started_by
        argv = tuple(map(to_text, self._argv.pop(record.tid, b"").removesuffix(b"\0").split(b"\0")))
        runner = runner_at(fields.file(0).path)
        if runner and runner is task.runner and task.has_execed and runner.hands_over_to_itself(task.argv, argv):
            return
        if runner and runner.acts_for_its_parent:
            if task.parent and task.is_of_another_system and not task.has_execed:
                task.parent.runner = runner
                self.processes.by_pid[record.pid] = task.parent
                return
            runner = None  # Anything else that starts it has started an ordinary program.
        task.runner = runner
        program, argv = started_program(task, fields, argv, self.files)
        content = self.files.content_of(program)

        if task.is_tool and not is_adopted:
            has_helpers = self.commands.get(task.stream, CommandNote("", ())).role != "starter"
            task.is_tool = has_helpers and INSTALLERS.is_helper(absolute(fields.text(1), "/"))
            parent = None
        if content:  # The run has written to that program.
            task.is_tool = False
        is_unlisted = task.role in ("lister", "starter", "cell")
        is_a_runners_helper = runner is not None and not content and runner.is_helper(argv)
        task.hidden = is_a_runners_helper or (task.is_tool and (not is_adopted or is_unlisted))

        self._pending.pop(record.tid, None)
        task.replace_program(program.path, argv)
        self.image.runs(task, program.path)
        task.fate.failed_exec = None
        task.fate.started_a_child()
        task.uid = record.uid
        task.cwd = fields.file(3).path
        task.stdin = fields.file(4)
        task.stdout = fields.file(5)
        task.origin = content.origin if content else "system" if program.links else "dropped"
        self.executed |= self._samples & {program.path, absolute(fields.text(1), task.cwd)}
        if not task.hidden:
            details = exec_details(task, program, parent, argv, fields)
            self.log.add(self._steps.now, task, "exec", program.path, "ok", details)

    def _exit(self, record: Record) -> None:
        task = self._task(record)
        task.add_counts(Fields(record.body).data())
        for step in self._pending.pop(record.tid, ()):
            self._steps.take(task, step, "EINTR")
        last_thread, ended_by_us, nanoseconds_on_a_cpu = record.args[:3]
        was_stopped = record.result & 0x7F in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
        busy_seconds = nanoseconds_on_a_cpu / 1e9
        if was_stopped and busy_seconds >= max(_BUSY_SECONDS, (self._steps.now - task.started) / 2):
            self._steps.take(task, Step("busy", task.path, {"seconds": f"{busy_seconds:.0f}"}))
        if not last_thread:
            task.threads.discard(record.tid)
            return
        task.was_ended_by_us = bool(ended_by_us)
        if not ended_by_us:
            killer = record.result & 0x7F
            task.ended = self._steps.now
            task.exit_code = -killer or record.result >> 8 & 0xFF
            self._steps.take(task, Step("exit", signal_name(killer) if killer else str(task.exit_code)))

    def _piped(self, record: Record) -> None:
        fields = Fields(record.body)
        was_read = record.args[0]
        if was_read:
            self.pipes.read(fields.file(0).inode, self._steps.now, fields.data())
        else:
            self.pipes.written(fields.file(0).inode, self._task(record), self._steps.now, fields.data())

    def _cut(self, record: Record) -> None:
        self._steps.take(self._task(record), cut_step(record))

    def _user_lookup(self, record: Record) -> None:
        self._task(record).is_looking_up_a_user = record.kind == Kind.USER_LOOKUP

    def _memory(self, record: Record) -> None:
        task = self._task(record)
        (number, size, cut) = record.args[:3]
        if cut and not task.is_tool and self._has_room(len(self.dumps_cut)):
            self.dumps_cut.append(task)
        details = {"size": f"{size >> 10} KiB", "dump": str(number)}
        event = None if task.hidden else self.log.add(self._steps.now, task, "memory", task.path, "ok", details)
        if size and self._has_room(len(self.dumps)):
            self.dumps[number] = task.path, event.id if event else None

    def _complaint(self, record: Record) -> None:
        text = Fields(record.body).data()
        was_cut = record.args[0] > len(text)
        self._task(record).fate.complain(text + b"\n" if was_cut else text)

    def _uncaught(self, record: Record) -> None:
        self._task(record).fate.has_uncaught_error = True

    def _waiting(self, record: Record) -> None:
        task = self._task(record)
        if record.tid not in (task.runtimes_threads or ()):
            task.fate.is_idle = task.fate.is_idle is not False and was_idle(record)

    def _tamper(self, record: Record) -> None:
        attempt = _TAMPERING.get(record.args[0], "starve the agent")
        self._steps.take(self._task(record), Step("tamper", attempt), "EPERM")

    @contextlib.contextmanager
    def as_if_ended(self) -> Iterator[None]:
        """Inside, `log` has the calls that are still under way. All that is logged there is then dropped."""
        lasting = self.log
        self._steps.log = lasting.copy()
        try:
            for tid, steps in self._pending.items():
                if task := self.processes.by_pid.get(tid):
                    for step in steps:
                        self._steps.take(task, step, "EINPROGRESS")
            yield
        finally:
            self._steps.log = lasting
