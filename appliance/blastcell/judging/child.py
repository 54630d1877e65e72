"""A confined child that follows one session, for as long as that has a guest. The stages are those of a report."""

import heapq
import socket

import msgspec

from blastcell.behaviour.build import Observer
from blastcell.behaviour.one_phase import one_phase
from blastcell.config.settings import Home, Settings
from blastcell.confinement.confined import read_all, serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.judging.following import Follow, Followed
from blastcell.model.evidence import Event
from blastcell.model.rules import ScanContent
from blastcell.scoring.compile import load_compiled
from blastcell.scoring.content_scan import ContentScanner
from blastcell.scoring.scan import BehaviourScanner, scan_behaviour, seconds_for_a_scan
from blastcell.scoring.sigma_conditions import SigmaRule

_SHOWN_EVENTS = 100
_ROUTINE = {"open", "read", "map_exec", "dup", "fork", "thread", "memory", "socket", "list", "find", "exit"}


def _latest(events: list[Event]) -> tuple[Event, ...]:
    notable = (event for event in reversed(events) if event.action not in _ROUTINE)
    return tuple(reversed(heapq.nlargest(_SHOWN_EVENTS, notable, key=lambda event: event.time)))


class _Memory:
    """The state that the child keeps between requests: what it has read of the session, and what it found."""

    def __init__(self, folder: Folder, compiled: list[int], seconds: int) -> None:
        behaviour_rules, sigma, content_rules = map(read_all, compiled)
        self._seconds = seconds
        self._rules = load_compiled(behaviour_rules)
        self._sigma = msgspec.json.decode(sigma, type=list[SigmaRule])
        self._observer = Observer(folder)
        self._behaviour = BehaviourScanner(self._rules, seconds, self._sigma)
        self._content = ContentScanner(load_compiled(content_rules), folder, seconds)

    def follow(self, job: Follow) -> Followed:
        behaviour, events = self._observer.observe(job.network, job.phase)
        if job.phase:
            behaviour, events = one_phase(behaviour, events, job.phase)
            in_behaviour = scan_behaviour(self._rules, events, self._seconds, self._sigma)
        else:
            in_behaviour = self._behaviour.scan(events, self._observer.settled)
        uploads = {digest: (path, None) for digest, path in job.uploads.items()}
        in_content = self._content.scan(ScanContent(None, uploads | behaviour.kept, behaviour.memory, all_memory=False))
        scans = (in_behaviour, in_content)
        return Followed(scans, _latest(events), behaviour.gaps, behaviour.ran, behaviour.ended, behaviour.whole)


class Work:
    """Answers each request from the state that the earlier ones built."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = seconds_for_a_scan(settings.limits)
        self._memory: _Memory | None = None

    def __call__(self, job: Follow, folder: Folder, files: list[int]) -> Followed:
        if self._memory is None:
            self._memory = _Memory(folder, files, self._seconds)
        return self._memory.follow(job)


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    serve_jobs(channel, uid, settings, Follow, Work(settings))
