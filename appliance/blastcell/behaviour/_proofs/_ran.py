"""The proof that the sample's own code ran, and was given what it waits for. docs/verdicts.md gives the reasoning."""

import signal
from collections import defaultdict
from collections.abc import Iterator, Sequence

from blastcell.behaviour._commands import CommandResults, Started
from blastcell.behaviour._processes import Task
from blastcell.behaviour._proofs import _shell_errors as shell
from blastcell.behaviour._proofs._load_failures import Errors
from blastcell.behaviour._proofs._script_stops import Scripts
from blastcell.behaviour._proofs._servers import Servers
from blastcell.behaviour._replay import Replay
from blastcell.behaviour._steps import signal_name
from blastcell.model.display import one_line, program_name, some_of
from blastcell.model.evidence import Event
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Ran
from blastcell.model.results.report import Gap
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
    """Children die of SIGPIPE and SIGTERM in the ordinary way of things. So does anything that the run killed."""
    killer = -(task.exit_code or 0)
    if killer in _CRASHES:
        return gaps.CRASHED_SAMPLE.gap(f"{_name(task)} ended with {signal_name(killer)}.")
    if killer <= 0 or kills.explain(task, killer):
        return None
    if killer == signal.SIGKILL:
        return gaps.KILLED.gap(f"That was {_name(task)}.")
    return gaps.CRASHED_SAMPLE.gap(f"{_name(task)} ended with {signal_name(killer)}.") if task.is_first else None


def _is_an_optional_helper(task: Task, path: str) -> bool:
    """A program of the guest looked for it unasked, and succeeded without it, as useradd does for nscd."""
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
    if task.fate.failed_exec is None:
        return []
    path, error = task.fate.failed_exec
    has_given_up = error == "ENOENT" or task.exit_code in _EXEC_FAILED
    return [program_name(path)] if has_given_up and not _is_an_optional_helper(task, path) else []


def _error(task: Task, errors: Errors, scripts: Scripts) -> Gap | None:
    """An error that ended this process, or made it pass over some of its code."""
    if task.fate.has_uncaught_error:
        return errors.could_not_load() or gaps.UNCAUGHT_ERROR.gap(f"{_name(task)}: {errors.reason()}")
    if message := shell.syntax_error(task) or scripts.unread_source(task):
        return gaps.LOAD_FAILED.gap(f"{_name(task)}: {message}")
    if message := shell.failed_expansion(task):
        return gaps.UNCAUGHT_ERROR.gap(f"{_name(task)}: {message}")
    is_a_script = task.is_first or (task.has_execed and "-c" not in task.argv[:3])
    if is_a_script and not _missing_programs(task) and (message := shell.last_words(task)):
        return gaps.UNCAUGHT_ERROR.gap(f"{_name(task)}: {message}")
    if message := scripts.stop_on_error(task):
        return gaps.UNCAUGHT_ERROR.gap(message)
    # The dynamic loader is nearly alone in reporting with writev, and it then exits with this code.
    if task.exit_code == _NOT_LOADED and task.has_execed and task.calls["writev"] and not task.calls["write"]:
        return errors.could_not_load() or gaps.LOAD_FAILED.gap(f"A library of {_name(task)} is missing.")
    return None


def _waits_for_input(started: Started, tasks: Sequence[Task]) -> bool:
    """A job has no input anywhere. An entry point that answers its empty input is a filter, and not a server."""
    is_filter = started.command.phase == "entry point" and started.has_output
    return not (started.command.source or is_filter) and any(task.fate.has_read_its_input for task in tasks)


def _failures(started: Started, tasks: Sequence[Task], kills: _Kills, kind: Kind, scripts: Scripts) -> Iterator[Gap]:
    """Of one command and all that it started."""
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
        yield gaps.COMMAND_NOT_FOUND.gap(f"That is {some_of(missing)}.")
    elif not seen and (told := errors.could_not_load() or errors.uncaught(tasks)):
        yield told
    elif not seen and started.command.phase == "sample" and started.exit_code in kind.error_codes:
        yield gaps.LOAD_FAILED.gap(errors.reason())
    elif started.command.role == "visit" and started.exit_code:
        yield gaps.NOT_OPENED.gap(f"The visit failed: {errors.reason()}")
    if _waits_for_input(started, tasks):
        yield gaps.NO_INPUT.gap()


def _sign_of_running(kind: Kind, replay: Replay, commands: CommandResults) -> Ran | None:
    noted = commands.by_stream.values()
    paths = [one.command.sample_path for one in noted if one.command.phase == "sample"]
    if kind.sign == "executed" and replay.executed.intersection(paths):
        return Ran("its file was executed")
    if kind.sign == "read" and any(path in replay.readers for path in paths):
        return Ran("its interpreter read it")
    started = (one.command.sample_path for one in noted)
    if kind.sign == "started" and any(path in replay.executed or path in replay.readers for path in started):
        return Ran("it was started")
    if kind.sign == "installed" and any(one.command.phase == "install" and one.exit_code == 0 for one in noted):
        return Ran("it was installed")
    return None


def prove_analysis_ran(
    kind: Kind, replay: Replay, commands: CommandResults, scripts: Scripts
) -> tuple[Ran | None, list[Gap]]:
    """A sample that exits with an error code by its own choice has still run."""
    kills = _Kills(replay.log.done("kill"))
    by_stream = defaultdict(list)
    for task in replay.processes.all:
        if not (task.is_tool or task.hidden or task.is_of_another_system):
            by_stream[task.stream].append(task)
    found: list[Gap] = []
    for stream, started in commands.by_stream.items():
        if started.command.check != "nothing":
            found += _failures(started, by_stream[stream], kills, kind, scripts)
    found = list(dict.fromkeys(found))[:_MAX_GAPS]
    if unused := Servers(replay).never_spoken_to():
        found.append(gaps.NOT_SPOKEN_TO.gap(f"It listened on {some_of(unused)}."))
    proof = _sign_of_running(kind, replay, commands)
    if kind.sign in ("executed", "read", "started") and not (proof or found):
        found.append(gaps.NO_TRACE.gap())
    return proof, found


def _opens_samples(program: str) -> bool:
    """Whether a program that reads a sample runs it, or unpacks it so that it can be run."""
    return opens_samples(program) or program_name(program) in _UNPACKERS


def prove_session_ran(replay: Replay, commands: CommandResults, phase: str | None) -> tuple[Ran | None, list[Gap]]:
    """A command that fails is no gap, since its user saw it fail. With a `phase`, only that command counts."""
    noted = [one.command for one in commands.by_stream.values()]
    unstarted = [
        path
        for path in (command.sample_path for command in noted if command.must_start and not phase)
        if path not in replay.executed and not any(map(_opens_samples, replay.readers.get(path, ())))
    ]
    if unstarted:
        return None, [gaps.SAMPLE_NOT_STARTED.gap(f"It is at {some_of(unstarted)}.")]
    if not any(command.phase.startswith("command ") for command in noted):
        return None, [gaps.NOT_RUN.gap("No command was run in the session.")]
    return Ran("its user ran its commands"), []


def prove_as_version_1(replay: Replay, commands: CommandResults) -> tuple[Ran | None, list[Gap]]:
    """Evidence of version 1 lacks the records that the proof is taken from, and is judged as it was then."""
    found = []
    for started in commands.by_stream.values():
        if started.command.source or started.command.check == "nothing" or not started.exit_code:
            continue
        errors = Errors(started)
        if -started.exit_code in _CRASHES:
            found.append(gaps.CRASHED_SAMPLE.gap(f"It ended with {signal_name(-started.exit_code)}."))
        elif failed := errors.failed_step() or errors.could_not_load():
            found.append(failed)
        elif started.exit_code in (126, 127):
            found.append(gaps.LOAD_FAILED.gap(errors.reason()))
    if not any(task.has_execed for task in replay.processes.all):
        return None, [*found, gaps.NO_TRACE.gap()]
    return Ran("an earlier version saw it start"), found
