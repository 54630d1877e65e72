"""Speaking, once, to each port that a run listens on."""

import socket
import time
from functools import cache

from blastcell.config.profiles import PROFILES
from blastcell.config.settings import Limits
from blastcell.guest.agent import Agent, number
from blastcell.model.evidence import CommandNote
from blastcell.model.guest.frames import Frame, FrameType
from blastcell.running._recorder import Recorder
from blastcell.running.launch_plan import LaunchPlan

_PROTOCOLS: dict[int, str] = {socket.IPPROTO_TCP: "tcp", socket.IPPROTO_UDP: "udp"}
_MAX_PORTS = 8
_OWN_CLIENT_SECONDS = 3  # A run that speaks to its own server goes first.


@cache
def _knocker() -> str:
    return (PROFILES / "chores/knock.pl").read_text()


class Knocks:
    """A knock is not traced. Its note names the place, and its exit code is 0 if an answer came."""

    def __init__(self, agent: Agent, recorder: Recorder, plan: LaunchPlan, limits: Limits) -> None:
        self._agent = agent
        self._recorder = recorder
        self._callers = plan.callers
        self._delay = limits.scaled(_OWN_CLIENT_SECONDS)
        self._known: set[str] = set()
        self._due: dict[str, float] = {}

    def see(self, frame: Frame) -> None:
        if frame.type != FrameType.LISTENING:
            return
        protocol, port = divmod(number(frame), 1 << 16)
        place = f"{_PROTOCOLS.get(protocol)}:{port}"
        if protocol in _PROTOCOLS and place not in self._known and len(self._known) < _MAX_PORTS:
            self._known.add(place)
            self._due[place] = time.monotonic() + (0 if place in self._callers else self._delay)

    def work(self) -> None:
        now = time.monotonic()
        for place in [place for place, due in self._due.items() if due <= now]:
            del self._due[place]
            argv = self._callers.get(place) or ("/usr/bin/perl", "-e", _knocker(), *place.split(":"))
            note = CommandNote("knock", (place,), role="knock", check="nothing")
            self._recorder.expect(self._agent.run(argv, {}, hidden=True), note, output=False)
