"""Which processes are servers, and whether anything spoke to them."""

from blastcell.behaviour._processes import Task
from blastcell.behaviour._replay import Replay


def _udp_port(subject: str) -> str | None:
    """From an endpoint such as udp:192.0.2.1:53, as "udp:53". Port 0 is a client's: the kernel picks one."""
    port = subject.rpartition(":")[2]
    return f"udp:{port}" if subject.startswith("udp:") and port != "0" else None


class Servers:
    def __init__(self, replay: Replay) -> None:
        self._listeners: dict[str, set[int | None]] = {}
        self._spoken_to: set[str] = set()
        bound: dict[str, int | None] = {}
        senders = set()
        for event in replay.log.done("listen", "accept", "bind", "connect", "send"):
            if event.action in ("listen", "accept"):
                self._listeners.setdefault(event.subject, set()).add(event.process)
            if event.action == "accept":
                self._spoken_to.add(event.subject)
            elif event.action == "bind" and (port := _udp_port(event.subject)):
                bound[port] = event.process
            elif event.action in ("connect", "send") and (port := _udp_port(event.subject)):
                self._spoken_to.add(port)
                senders.add(event.process)
        for port, process in bound.items():
            is_a_client = process in senders and port not in self._spoken_to
            if not is_a_client:
                self._listeners[port] = {process}
        self._judge_knocks(replay)

    def _judge_knocks(self, replay: Replay) -> None:
        """A server that gave a knock no answer is waiting for something else, which only the run can have said."""
        by_the_run = {
            f"{event.subject.partition(':')[0]}:{event.subject.rpartition(':')[2]}"
            for event in replay.log.done("connect", "send")
        }
        for stream, command in replay.commands.items():
            if command.role == "knock" and stream in replay.answered:
                self._spoken_to.update(command.argv)
            elif command.role == "knock":
                self._spoken_to -= set(command.argv) - by_the_run

    def never_spoken_to(self) -> list[str]:
        return [place for place in self._listeners if place not in self._spoken_to]

    def _places(self, task: Task) -> list[str]:
        return [place for place, processes in self._listeners.items() if task.id in processes]

    def was_exercised(self, task: Task) -> bool:
        """Whether it is a server that was spoken to wherever it listens, or a worker that such a server forked."""
        worker: Task | None = task
        while worker and not self._places(worker) and not worker.has_execed:
            worker = worker.parent
        places = self._places(worker) if worker else []
        return bool(places) and self._spoken_to.issuperset(places)
