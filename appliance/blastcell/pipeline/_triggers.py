"""Starting, once, the cron jobs and services that a sample installs."""

import time
from functools import cache

from blastcell.config._profiles import PROFILES
from blastcell.guest._agent import Agent, number
from blastcell.model._display import to_text
from blastcell.model._evidence import Command
from blastcell.model._frames import Frame, FrameType
from blastcell.model._report import Gap
from blastcell.pipeline._recorder import Recorder

# The guest is asked for its new jobs only if the trace, which the pipeline never decodes, has one of these in it.
_HINTS = (b"cron", b".service", b"init.d", b"rc.local")
_MAX_JOBS, _MAX_ROUNDS, _MAX_LISTING, _LISTING_SECONDS = 16, 8, 1 << 18, 20
_SERVICE_SECONDS = 5
_KINDS = (b"cron job", b"at job", b"boot script", b"service", b"user service")
_ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "SHELL": "/bin/sh"}


@cache
def _lister() -> str:
    return (PROFILES / "chores/triggers.pl").read_text()


class Triggers:
    """The guest lists the jobs. What it says goes nowhere but back into the guest, and into the evidence as text."""

    def __init__(self, agent: Agent, recorder: Recorder, home: str, patience: float) -> None:
        self._agent, self._recorder, self._home, self._patience = agent, recorder, home, patience
        self._hinted_at: float | None = None
        self._listing: tuple[int, float, bytearray] | None = None
        self._started: dict[tuple[bytes, ...], int] = {}
        self._waiting: list[tuple[bytes, ...]] = []
        self._service: tuple[int, float] | None = None
        self._rounds = 0
        self._left_out = False

    def see(self, frame: Frame) -> None:
        if frame.type == FrameType.EVENTS:
            if self._hinted_at is None and self._rounds < _MAX_ROUNDS and any(hint in frame.payload for hint in _HINTS):
                self._hinted_at = time.monotonic()
        elif self._listing and frame.stream == self._listing[0]:
            if frame.type == FrameType.STDOUT and len(self._listing[2]) < _MAX_LISTING:
                self._listing[2].extend(frame.payload)
            elif frame.type == FrameType.EXITED or (frame.type == FrameType.STARTED and number(frame) < 0):
                fields, self._listing = bytes(self._listing[2]).split(b"\0"), None
                self._left_out |= number(frame) != 0
                self._waiting += zip(*[iter(fields)] * 4, strict=False)

    def work(self, *, idle: bool) -> bool:
        """Whether anything is still to come. A sample that keeps running gets some time to finish installing first."""
        now, answers = time.monotonic(), self._recorder.answers
        if self._listing and now > self._listing[1]:
            self._listing, self._left_out = None, True
        if self._hinted_at and not self._listing and (idle or now - self._hinted_at > self._patience):
            argv = ["/usr/bin/perl", "-e", _lister(), str(int(self._recorder.began_at))]
            self._listing = self._agent.run(argv, {}, hidden=True), now + _LISTING_SECONDS, bytearray()
            self._hinted_at, self._rounds = None, self._rounds + 1
        # What systemd starts counts as the latest job's work, so the next job waits until it has forked.
        while self._waiting and not (
            self._service and now < self._service[1] and (FrameType.EXITED, self._service[0]) not in answers
        ):
            self._start(self._waiting.pop(0))
        return bool(self._hinted_at or self._listing or self._waiting) or any(
            (FrameType.EXITED, stream) not in answers and answers.get((FrameType.STARTED, stream), 0) >= 0
            for stream in self._started.values()
        )

    def _start(self, job: tuple[bytes, ...]) -> None:
        kind, uid, source, command = job
        if job in self._started or kind not in _KINDS or not (uid.isdigit() and len(uid) < 10):
            return
        if len(self._started) >= _MAX_JOBS or len(command) > 1 << 16:
            self._left_out = True
            return
        text, by_systemd = command.decode(errors="surrogateescape"), kind == b"service"
        argv = ("/usr/bin/systemctl", "start", "--", text) if by_systemd else ("/bin/sh", "-c", text)
        environment = _ENVIRONMENT | {"HOME": self._home if int(uid) else "/root"}
        stream = self._agent.run(argv, environment, "/", int(uid), hidden=by_systemd, leads=True)
        self._recorder.expect(stream, Command(kind.decode(), (to_text(command),), source=to_text(source[:4096])))
        self._started[job] = stream
        self._service = (stream, time.monotonic() + _SERVICE_SECONDS) if by_systemd else None

    def gaps(self) -> list[Gap]:
        message = f"Not every job of the sample was started. Listing them failed, or it had over {_MAX_JOBS}."
        return [Gap("jobs_not_started", message, True)] if self._left_out else []
