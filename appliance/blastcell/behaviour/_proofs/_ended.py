"""The proof that all that a run started or scheduled has ended, or was exercised and is idle."""

import re
from collections.abc import Sequence

from blastcell.behaviour._proofs._servers import Servers
from blastcell.behaviour._state.processes import Task
from blastcell.behaviour._state.run_state import RunState
from blastcell.model.display import one_line, some_of
from blastcell.model.evidence import Event
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Ended
from blastcell.model.results.report import Gap
from blastcell.model.results.sentences import sentence

_SHUTDOWN_COMMAND = re.compile(
    r"(\S*/)?(busybox )?((reboot|poweroff|halt|shutdown)( |$)|(tel)?init [06]$"
    r"|systemctl( -\S+)* ((start|isolate)( -\S+)* )?(reboot|poweroff|halt|kexec|ctrl-alt-del)(\.target)?( |$)"
    r"|(dbus-send|busctl|gdbus) .*\b(Reboot|PowerOff|Halt|KExec|ScheduleShutdown)(WithFlags)?\b)"
)
_ONLY_ASKS = re.compile(r" (--help|--version|--show|--dry-run|--wtmp-only|-[cwk])( |$)")
_POWERS_OFF = re.compile(r"(?i:power ?off|halt)|shutdown(?!.* (-r|--reboot))|init 0|SIGUSR")
# What asks systemd, or the init of a smaller system, to go down. 37 is SIGRTMIN+3.
_SIGNALS_TO_INIT = {"SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2", *map(str, (*range(37, 41), *range(47, 51)))}
_JOB_FILE = re.compile(
    r"/etc/(crontab$|cron\.\w+/|rc\.local$|init\.d/)|/var/spool/cron/(crontabs/|atjobs/a)"
    r"|/.*/systemd/(system|user)/[^/]+\.(timer|service)$"
)
_TIMER_COMMAND = re.compile(r"(\S*/)?systemd-run .*--on-")
_TIMER_CALLS = ("alarm", "setitimer", "timer_settime", "timerfd_settime")


def _asks_for_shutdown(event: Event) -> bool:
    if event.action == "exec":
        command = event.details.get("command", "")
        is_a_tool = event.details.get("origin") == "system"
        return is_a_tool and bool(_SHUTDOWN_COMMAND.match(command)) and not _ONLY_ASKS.search(command)
    if event.action == "kill":
        return event.subject == "init" and event.details["signal"] in _SIGNALS_TO_INIT
    if event.action == "reboot":
        return event.subject != "other"
    return event.action == "kexec" or (event.action == "write" and event.subject == "/proc/sysrq-trigger")


def shutdown_gaps(events: Sequence[Event]) -> list[Gap]:
    """Return a gap if the run asked for a reboot or a power-off that did not take place."""
    for event in filter(_asks_for_shutdown, events):
        told = sentence(event)
        return [(gaps.POWEROFF if _POWERS_OFF.search(told) else gaps.REBOOT).gap(f"{told}.")]
    return []


def _unstarted_jobs(state: RunState, events: Sequence[Event]) -> list[str]:
    """List the installed jobs that never started. A service counts as started if systemd started anything later."""
    by_systemd = [task.started for task in state.processes.all if task.started_by == "systemd"]
    last_start = max(by_systemd, default=-1)
    jobs = {}
    for event in events:
        if event.action == "exec" and _TIMER_COMMAND.match(event.details.get("command", "")):
            jobs["a timer of systemd-run"] = event
        is_written = event.action in ("write", "rename") and event.subject in state.files.by_path
        is_a_started_service = event.subject.endswith(".service") and event.time < last_start
        if is_written and _JOB_FILE.match(event.subject) and not is_a_started_service:
            jobs[event.subject] = event
    started = {command.source for command in state.commands.values()}
    return [job for job in jobs if job not in started]


def job_gaps(state: RunState, events: Sequence[Event], *, were_listed: bool) -> list[Gap]:
    """Return a gap for jobs that the guest's own list misses: in a session, or after the clock was set."""
    if were_listed and not any(event.action == "set_clock" and event.result == "ok" for event in events):
        return []
    unstarted = _unstarted_jobs(state, events)
    return [gaps.JOBS_NOT_STARTED.gap(f"Left out: {some_of(unstarted)}.")] if unstarted else []


def _is_at_a_prompt(task: Task) -> bool:
    """Tell whether a process is the session user's interactive shell."""
    on_a_terminal = task.stdin is not None and task.stdin.path.startswith("/dev/pts/")
    is_the_users = task.is_first or task.started_by == "sshd" or bool(task.parent and _is_at_a_prompt(task.parent))
    return on_a_terminal and is_the_users and task.runs_its_input and task.path.endswith("sh")


def _awaits_a_cell(kernel: Task, state: RunState) -> bool:
    """Tell whether a cell interpreter is idle: it runs no cell, and no cell has left a thread behind."""
    cells = (task for task in state.processes.all if task.role == "cell" and task.ended is None)
    has_a_cell = any(state.commands[cell.stream].kernel == kernel.stream for cell in cells)
    if kernel.outcome.is_idle is not None:
        return kernel.outcome.is_idle and not has_a_cell
    is_listening = kernel.runtimes_threads is not None
    return is_listening and kernel.threads.issubset(kernel.runtimes_threads or ()) and not has_a_cell


def unfinished(state: RunState, phase: str | None, *, is_open: bool) -> list[Task]:
    """List the processes that still run, except idle servers that were tested and shells that wait for them.

    What a thread waits for is seen only when a run is ended. While a session `is_open`, a server is taken for idle.
    """
    servers = Servers(state)
    alive = [task for task in state.processes.all if task.is_alive and phase in (None, task.phase)]
    parents = {task.parent for task in alive}

    def is_at_rest(task: Task) -> bool:
        if _is_at_a_prompt(task):
            return task.outcome.is_idle is not False
        has_a_timer = any(task.calls[call] for call in _TIMER_CALLS)
        if task.role == "kernel":
            return _awaits_a_cell(task, state) and not has_a_timer
        is_idle = is_open if task.outcome.is_idle is None else task.outcome.is_idle
        only_wraps = task in parents and task.path.endswith("sh")
        return is_idle and not has_a_timer and (only_wraps or servers.was_exercised(task))

    return [task for task in alive if not is_at_rest(task)]


def names_of(tasks: Sequence[Task]) -> str:
    """List the processes' command lines for a gap's message."""
    return some_of(list(dict.fromkeys(one_line(" ".join(task.argv), 80) for task in tasks)))


def proof_of_ending(found: Sequence[Gap]) -> Ended | None:
    """Return the proof that the run finished, unless the checks in this module found gaps."""
    return None if found else Ended("nothing that it started or scheduled was left waiting")
