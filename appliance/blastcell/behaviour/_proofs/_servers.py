"""Which processes are servers, and whether anything spoke to them."""

from blastcell.behaviour._state.processes import Task
from blastcell.behaviour._state.run_state import RunState
from blastcell.model.evidence import PORT_PROBE


def _udp_port(subject: str) -> str | None:
    """Reduce an endpoint such as udp:192.0.2.1:53 to "udp:53". Return None for port 0, which only clients use."""
    port = subject.rpartition(":")[2]
    return f"udp:{port}" if subject.startswith("udp:") and port != "0" else None


class Servers:
    def __init__(self, state: RunState) -> None:
        self._listeners: dict[str, set[int | None]] = {}
        self._tested: set[str] = set()
        bound: dict[str, int | None] = {}
        senders = set()
        for event in state.log.done("listen", "accept", "bind", "connect", "send"):
            if event.action in ("listen", "accept"):
                self._listeners.setdefault(event.subject, set()).add(event.process)
            if event.action == "accept":
                self._tested.add(event.subject)
            elif event.action == "bind" and (port := _udp_port(event.subject)):
                bound[port] = event.process
            elif event.action in ("connect", "send") and (port := _udp_port(event.subject)):
                self._tested.add(port)
                senders.add(event.process)
        for port, process in bound.items():
            is_a_client = process in senders and port not in self._tested
            if not is_a_client:
                self._listeners[port] = {process}
        self._count_port_probes(state)

    def _count_port_probes(self, state: RunState) -> None:
        """Count a server as tested if it answered our port probe, or if the run itself connected to it."""
        by_the_run = {
            f"{event.subject.partition(':')[0]}:{event.subject.rpartition(':')[2]}"
            for event in state.log.done("connect", "send")
        }
        for stream, command in state.commands.items():
            if command.role == PORT_PROBE and state.results.by_stream[stream].exit_code == 0:
                self._tested.update(command.argv)
            elif command.role == PORT_PROBE:
                self._tested -= set(command.argv) - by_the_run

    def untested(self) -> list[str]:
        return [address for address in self._listeners if address not in self._tested]

    def _addresses(self, task: Task) -> list[str]:
        return [address for address, processes in self._listeners.items() if task.id in processes]

    def was_exercised(self, task: Task) -> bool:
        """Tell whether a process is a server, or a server's worker, that got a request on every port it listens on."""
        worker: Task | None = task
        while worker and not self._addresses(worker) and not worker.has_execed:
            worker = worker.parent
        addresses = self._addresses(worker) if worker else []
        return bool(addresses) and self._tested.issuperset(addresses)
