"""The proof that the sample's own code ran, and was given what it waits for. docs/verdicts.md gives the reasoning."""

import signal
from collections import defaultdict
from collections.abc import Iterator, Sequence

from blastcell.behaviour._proofs import _shell_errors as shell
from blastcell.behaviour._proofs._load_failures import Errors
from blastcell.behaviour._proofs._script_stops import Scripts
from blastcell.behaviour._proofs._servers import Servers
from blastcell.behaviour._state.commands import Started
from blastcell.behaviour._state.processes import Task
from blastcell.behaviour._state.run_state import RunState
from blastcell.model.display import one_line, program_name, some_of
from blastcell.model.evidence import Event
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Ran
from blastcell.model.results.report import Gap
from blastcell.model.steps import signal_name
from blastcell.platforms.activity import opens_samples
from blastcell.platforms.kind import Kind

_CRASHES = (signal.SIGSEGV, signal.SIGILL, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT, signal.SIGSYS, signal.SIGTRAP)
_NOT_LOADED = 127
_EXEC_FAILED = (126, 127, 255)  # as shells, env and Python end a child that they could not turn into its program
_KILL_SECONDS = 2  # between a signal to many processes and the death of one
_MAX_GAPS = 5
_UNPACKERS = ("tar", "unzip", "gzip", "bzip2", "xz")


def _name(task: Task) -> str:
    return one_line(program_name(task.argv[0] if task.argv else task.path), 60)


class _Kills:
    """The signals that the run itself sent."""

    def __init__(self, sent: Sequence[Event]) -> None:
        self._aimed: set[tuple[str, str]] = set()
        self._scattered = defaultdict[str, list[Event]](list)
        for event in sent:
            pid = event.details.get("pid", "0")
            if int(pid) > 0:
                self._aimed.add((event.details["signal"], pid))
            else:
                self._scattered[event.details["signal"]].append(event)

    def explain(self, task: Task, signal_number: int) -> bool:
        name = signal_name(signal_number)
        if (name, str(task.pid)) in self._aimed:
            return True
        ended = task.ended or 0
        return any(abs(one.time - ended) < _KILL_SECONDS or one.count > 1 for one in self._scattered[name])


def _death(task: Task, kills: _Kills) -> Gap | None:
    """Return a gap if a process crashed or was killed from outside. Children often die of SIGPIPE or SIGTERM."""
    killer = -(task.exit_code or 0)
    if killer in _CRASHES:
        return gaps.CRASHED_SAMPLE.gap(f"{_name(task)} ended with {signal_name(killer)}.")
    if killer <= 0 or kills.explain(task, killer):
        return None
    if killer == signal.SIGKILL:
        return gaps.KILLED.gap(f"The process was {_name(task)}.")
    return gaps.CRASHED_SAMPLE.gap(f"{_name(task)} ended with {signal_name(killer)}.") if task.is_first else None


def _is_an_optional_helper(task: Task, path: str) -> bool:
    """Tell whether a system program looked for this helper unasked and succeeded without it, as useradd does."""
    looker = task.parent
    if task.has_execed or looker is None or looker.exit_code != 0:
        return False
    runs_the_samples_code = task.origin != "system" or opens_samples(task.path)
    was_asked_for = any(program_name(path) in word for word in task.argv)
    return not (runs_the_samples_code or was_asked_for)


def _missing_programs(task: Task) -> list[str]:
    if missing := shell.missing_commands(task):
        return missing
    is_plain_sudo = task.path == "/usr/bin/sudo" and len(task.argv) > 1 and not task.argv[1].startswith("-")
    if is_plain_sudo and task.exit_code and task.last_child is None:  # It looks before it tries to exec.
        return [program_name(task.argv[1])]
    if task.outcome.failed_exec is None:
        return []
    path, error = task.outcome.failed_exec
    has_given_up = error == "ENOENT" or task.exit_code in _EXEC_FAILED
    return [program_name(path)] if has_given_up and not _is_an_optional_helper(task, path) else []


def _error(task: Task, errors: Errors, scripts: Scripts) -> Gap | None:
    """Return a gap if an error ended this process, or made it skip some of its code."""
    if task.outcome.has_uncaught_error:
        return errors.could_not_load() or gaps.UNCAUGHT_ERROR.gap(f"{_name(task)}: {errors.reason()}")
    if message := shell.syntax_error(task) or scripts.unread_source(task):
        return gaps.LOAD_FAILED.gap(f"{_name(task)}: {message}")
    if message := shell.failed_expansion(task):
        return gaps.UNCAUGHT_ERROR.gap(f"{_name(task)}: {message}")
    is_a_script = task.is_first or (task.has_execed and "-c" not in task.argv[:3])
    if is_a_script and not _missing_programs(task) and (message := shell.last_error(task)):
        return gaps.UNCAUGHT_ERROR.gap(f"{_name(task)}: {message}")
    if message := scripts.stop_on_error(task):
        return gaps.UNCAUGHT_ERROR.gap(message)
    # The dynamic loader is nearly alone in reporting with writev, and it then exits with this code.
    if task.exit_code == _NOT_LOADED and task.has_execed and task.calls["writev"] and not task.calls["write"]:
        return errors.could_not_load() or gaps.LOAD_FAILED.gap(f"A library of {_name(task)} is missing.")
    return None


def _waits_for_input(started: Started, tasks: Sequence[Task]) -> bool:
    """Tell whether a command needed input that it did not get. Scheduled jobs and filters never do."""
    is_filter = started.command.phase == "entry point" and started.has_output
    return not (started.command.source or is_filter) and any(task.outcome.has_read_its_input for task in tasks)


def _failures(started: Started, tasks: Sequence[Task], kills: _Kills, kind: Kind, scripts: Scripts) -> Iterator[Gap]:
    """Yield the gaps for the failures of one command and of all that it started."""
    errors = Errors(started)
    if failed := errors.failed_step():
        yield failed
        return
    if started.command.role == "starter" and started.exit_code and not tasks:
        yield gaps.NOT_STARTED.gap(errors.reason())
        return
    seen = [gap for task in tasks if (gap := _death(task, kills) or _error(task, errors, scripts))]
    yield from seen
    looked_for = dict.fromkeys(name for task in tasks for name in _missing_programs(task))
    does_without = kind.does_without if started.command.role == "tool" else ()
    if missing := [name for name in looked_for if name not in does_without]:
        yield gaps.COMMAND_NOT_FOUND.gap(f"It could not start {some_of(missing)}.")
    elif not seen and (told := errors.could_not_load() or errors.uncaught(tasks) or errors.silenced(tasks)):
        yield told
    elif not seen and started.command.phase == "sample" and started.exit_code in kind.error_codes:
        yield gaps.LOAD_FAILED.gap(errors.reason())
    elif started.command.role == "visit" and started.exit_code:
        yield gaps.NOT_OPENED.gap(f"The visit failed: {errors.reason()}")
    if _waits_for_input(started, tasks):
        yield gaps.NO_INPUT.gap()


def _sign_of_running(kind: Kind, state: RunState) -> Ran | None:
    noted = state.results.by_stream.values()
    paths = [one.command.sample_path for one in noted if one.command.phase == "sample"]
    if kind.sign == "executed" and state.executed.intersection(paths):
        return Ran("its file was executed")
    if kind.sign == "read" and any(path in state.readers for path in paths):
        return Ran("its interpreter read it")
    started = (one.command.sample_path for one in noted)
    if kind.sign == "started" and any(path in state.executed or path in state.readers for path in started):
        return Ran("it was started")
    if kind.sign == "installed" and any(one.command.phase == "install" and one.exit_code == 0 for one in noted):
        return Ran("it was installed")
    return None


def prove_analysis_ran(kind: Kind, state: RunState, scripts: Scripts) -> tuple[Ran | None, list[Gap]]:
    """Prove that an analysis's sample ran. A sample that chooses to exit with an error code has still run."""
    kills = _Kills(state.log.done("kill"))
    by_stream = defaultdict(list)
    for task in state.processes.all:
        if not (task.is_tool or task.hidden or task.is_of_another_system):
            by_stream[task.stream].append(task)
    found: list[Gap] = []
    for stream, started in state.results.by_stream.items():
        if started.command.check != "nothing":
            found += _failures(started, by_stream[stream], kills, kind, scripts)
    found = list(dict.fromkeys(found))[:_MAX_GAPS]
    if unused := Servers(state).untested():
        found.append(gaps.SERVER_UNTESTED.gap(f"It listened on {some_of(unused)}."))
    proof = _sign_of_running(kind, state)
    if kind.sign in ("executed", "read", "started") and not (proof or found):
        found.append(gaps.NO_TRACE.gap())
    return proof, found


def _opens_samples(program: str) -> bool:
    """Tell whether a program that reads a sample runs it, or unpacks it so that it can be run."""
    return opens_samples(program) or program_name(program) in _UNPACKERS


def prove_session_ran(state: RunState, phase: str | None) -> tuple[Ran | None, list[Gap]]:
    """Prove that a session, or one `phase` of it, ran. A failed command is no gap, because its user saw it fail."""
    noted = [one.command for one in state.results.by_stream.values()]
    unstarted = [
        path
        for path in (command.sample_path for command in noted if command.must_start and not phase)
        if path not in state.executed and not any(map(_opens_samples, state.readers.get(path, ())))
    ]
    if unstarted:
        return None, [gaps.SAMPLE_NOT_STARTED.gap(f"It is at {some_of(unstarted)}.")]
    if not any(command.phase.startswith("command ") for command in noted):
        return None, [gaps.NOT_RUN.gap("No command was run in the session.")]
    return Ran("its user ran its commands"), []
