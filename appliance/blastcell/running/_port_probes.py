"""Sending one test request to each port that a run listens on."""

import socket
import time
from functools import cache

from blastcell.config.profiles import guest_script
from blastcell.config.settings import Limits
from blastcell.guest.agent import Agent, number
from blastcell.guest.launch_plan import LaunchPlan
from blastcell.model.evidence import PORT_PROBE, CommandNote
from blastcell.model.guest.frames import Frame, FrameType
from blastcell.running._recorder import Recorder

_PROTOCOLS: dict[int, str] = {socket.IPPROTO_TCP: "tcp", socket.IPPROTO_UDP: "udp"}
_MAX_PORTS = 8
_OWN_CLIENT_SECONDS = 3  # A run that speaks to its own server goes first.


@cache
def _probe_script() -> str:
    return guest_script("probe_port.pl").read_text()


class PortProbes:
    """Probes ports with untraced commands. A probe's exit code is 0 if the port answered."""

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
        endpoint = f"{_PROTOCOLS.get(protocol)}:{port}"
        if protocol in _PROTOCOLS and endpoint not in self._known and len(self._known) < _MAX_PORTS:
            self._known.add(endpoint)
            self._due[endpoint] = time.monotonic() + (0 if endpoint in self._callers else self._delay)

    def work(self) -> None:
        now = time.monotonic()
        for endpoint in [endpoint for endpoint, due in self._due.items() if due <= now]:
            del self._due[endpoint]
            argv = self._callers.get(endpoint) or ("/usr/bin/perl", "-e", _probe_script(), *endpoint.split(":"))
            note = CommandNote("port probe", (endpoint,), role=PORT_PROBE, check="nothing")
            self._recorder.expect(self._agent.run(argv, {}, hidden=True), note, output=False)
