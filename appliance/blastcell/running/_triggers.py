"""Starting, once, the jobs, services and hooks that a sample installs, and learning of a scheduled shutdown."""

import time
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from blastcell.config.profiles import guest_script
from blastcell.config.settings import Limits
from blastcell.guest.agent import Agent, number
from blastcell.model.display import some_of, to_text
from blastcell.model.evidence import CommandNote
from blastcell.model.guest.frames import Frame, FrameType
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.running._recorder import Recorder

# The guest is asked for its new jobs only if the trace, which the pipeline never decodes, has one of these in it.
_SYSTEMD_HINTS = (b"/systemd/private", b"system_bus_socket", b"initctl")
_JOB_HINTS = (b"cron", b".service", b".timer", b".socket", b".path", b"init.d", b"rc.local")
_HOOK_HINTS = (
    b"bashrc", b"profile", b".bash_log", b".zsh", b"shrc", b"autostart", b"motd.d", b"if-up.d", b"rules.d",
    b"apt.conf", b".pth\0", b"customize.py\0", b"ld.so.preload",
)  # fmt: skip
_HINTS = (*_JOB_HINTS, *_HOOK_HINTS, *_SYSTEMD_HINTS)
_MAX_JOBS = 16
_MAX_LISTING_BYTES = 1 << 18
_MAX_COMMAND_BYTES = 1 << 16
_LISTING_SECONDS = 20
_SERVICE_SECONDS = 5
_KINDS = (b"cron job", b"at job", b"boot script", b"service", b"user service", b"start-up file", b"hook")
_SHUTDOWNS = {b"reboot": gaps.REBOOT, b"poweroff": gaps.POWEROFF}
_ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "SHELL": "/bin/sh"}


class _Trigger(NamedTuple):
    kind: bytes
    uid: bytes
    source: bytes
    command: bytes


@dataclass
class _JobListing:
    stream: int
    deadline: float
    output: bytearray = field(default_factory=bytearray)


@cache
def _listing_script() -> str:
    return guest_script("triggers.pl").read_text()


class Triggers:
    """Starts the jobs that the guest lists.

    That list is untrusted: it goes only back to the guest, or into evidence.
    """

    def __init__(self, agent: Agent, recorder: Recorder, home: str, patience: float, limits: Limits) -> None:
        self._agent = agent
        self._recorder = recorder
        self._home = home
        self._patience = patience
        self._listing_seconds = limits.scaled(_LISTING_SECONDS)
        self._service_seconds = limits.scaled(_SERVICE_SECONDS)
        self._hinted_at: float | None = None
        self._has_used_systemd = False
        self._listing: _JobListing | None = None
        self._has_failed_to_list = False
        self._is_last_listing = False
        self._started: dict[_Trigger, int] = {}
        self._waiting: list[_Trigger] = []
        self._left_out: list[_Trigger] = []
        self._shutdown: bytes | None = None
        self._service: tuple[int, float] | None = None

    def see(self, frame: Frame) -> None:
        if frame.type == FrameType.EVENTS:
            self._look_for_hints(frame.payload)
        elif self._listing and frame.stream == self._listing.stream:
            if frame.type == FrameType.STDOUT and len(self._listing.output) < _MAX_LISTING_BYTES:
                self._listing.output += frame.payload
            elif frame.type == FrameType.EXITED or (frame.type == FrameType.STARTED and number(frame) < 0):
                self._take_listing(bytes(self._listing.output), number(frame))

    def _look_for_hints(self, events: bytes) -> None:
        if self._hinted_at is None and any(hint in events for hint in _HINTS):
            self._hinted_at = time.monotonic()
        if self._hinted_at and not self._has_used_systemd:
            self._has_used_systemd = any(hint in events for hint in _SYSTEMD_HINTS)

    def _take_listing(self, output: bytes, status: int) -> None:
        self._listing = None
        self._has_failed_to_list |= status != 0 or len(output) >= _MAX_LISTING_BYTES
        for job in map(_Trigger._make, zip(*[iter(output.split(b"\0"))] * len(_Trigger._fields), strict=False)):
            if job.kind in _SHUTDOWNS:
                self._shutdown = job.kind
            elif job not in self._started:
                self._waiting.append(job)

    def _keep_listing(self, *, is_due: bool) -> None:
        now = time.monotonic()
        if self._listing and now > self._listing.deadline:
            self._listing = None
            self._has_failed_to_list = True
        if is_due and self._hinted_at and not self._listing:
            since = str(int(self._recorder.began_at))
            argv = ["/usr/bin/perl", "-e", _listing_script(), since, str(int(self._has_used_systemd))]
            self._listing = _JobListing(self._agent.run(argv, {}, hidden=True), now + self._listing_seconds)
            self._hinted_at = None

    def _is_under_way(self, stream: int) -> bool:
        answers = self._recorder.answers
        return (FrameType.EXITED, stream) not in answers and answers.get((FrameType.STARTED, stream), 0) >= 0

    def _is_starting_a_service(self) -> bool:
        """Tell whether systemd is still starting a service.

        The next job waits, since systemd's work counts as the latest's.
        """
        if self._service is None:
            return False
        stream, deadline = self._service
        return time.monotonic() < deadline and self._is_under_way(stream)

    def work(self, *, idle: bool) -> bool:
        """List and start new jobs, and tell whether any remain.

        A running sample gets some time to finish installing.
        """
        has_waited = self._hinted_at is not None and time.monotonic() - self._hinted_at > self._patience
        self._keep_listing(is_due=idle or has_waited)
        while self._waiting and not self._is_starting_a_service():
            self._start(self._waiting.pop(0))
        is_listing = bool(self._hinted_at or self._listing)
        return is_listing or bool(self._waiting) or any(map(self._is_under_way, self._started.values()))

    def list_once_more(self) -> bool:
        """List the jobs once more at the timeout, to report those that never started.

        Call it until it returns False.
        """
        starts_the_last = not (self._listing or self._is_last_listing)
        self._is_last_listing |= starts_the_last
        self._keep_listing(is_due=starts_the_last)
        return bool(self._listing) or not self._is_last_listing

    def _start(self, job: _Trigger) -> None:
        if job in self._started:
            return
        is_sound = job.kind in _KINDS and job.uid.isdigit() and len(job.uid) < 10
        if not is_sound or len(self._started) >= _MAX_JOBS or len(job.command) > _MAX_COMMAND_BYTES:
            self._left_out.append(job)
            return
        text = job.command.decode(errors="surrogateescape")
        by_systemd = job.kind == b"service"
        argv = ("/usr/bin/systemctl", "start", "--", text) if by_systemd else ("/bin/sh", "-c", text)
        environment = _ENVIRONMENT | {"HOME": self._home if int(job.uid) else "/root"}
        stream = self._agent.run(argv, environment, "/", int(job.uid), hidden=by_systemd, leads=True)
        note = CommandNote(job.kind.decode(), (to_text(job.command),), source=to_text(job.source[:4096]))
        self._recorder.expect(stream, note)
        self._started[job] = stream
        self._service = (stream, time.monotonic() + self._service_seconds) if by_systemd else None

    def gaps(self) -> list[Gap]:
        """Return the gaps for jobs that were not listed or not started."""
        answers = self._recorder.answers
        refused = [job for job, stream in self._started.items() if answers.get((FrameType.STARTED, stream), 0) < 0]
        sources = list(dict.fromkeys(to_text(job.source) for job in (*self._left_out, *self._waiting, *refused)))
        found = []
        if self._has_failed_to_list:
            found.append(gaps.JOBS_NOT_STARTED.gap("Listing them failed."))
        if sources:
            found.append(gaps.JOBS_NOT_STARTED.gap(f"Left out: {some_of(sources)}."))
        return found

    def shutdown_gaps(self) -> list[Gap]:
        """Return a gap if a shutdown was scheduled and the run ended before it."""
        return [_SHUTDOWNS[self._shutdown].gap("systemd had it scheduled.")] if self._shutdown else []
