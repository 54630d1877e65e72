"""Running tasks in a thread each."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

_LOOK_SECONDS = 0.25


def run_until_one_fails(tasks: Iterable[Callable[[], None]]) -> None:
    """Each task runs for ever, so one that ends has failed. The supervisor then starts the role again."""
    threads = [threading.Thread(target=task, daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    while all(thread.is_alive() for thread in threads):
        time.sleep(1)


class Team:
    """Tasks that stand or fall together. Each must end soon once `has_failed`."""

    def __init__(self, threads: ThreadPoolExecutor, most: int) -> None:
        self._threads = threads
        self._most = most
        self._unfinished: set[Future[None]] = set()
        self.failures: list[BaseException] = []

    def has_failed(self) -> bool:
        return bool(self.failures)

    def _do(self, task: Callable[[], None]) -> None:
        try:
            task()
        except Exception as error:  # noqa: BLE001 - side_by_side raises it
            self.failures.append(error)

    def wait_for_room(self, alone: Callable[[], bool]) -> None:
        """Until there is a thread for another task and, for as long as `alone`, until no other runs."""
        self._unfinished = {one for one in self._unfinished if not one.done()}
        while self._unfinished and (len(self._unfinished) >= self._most or alone()):
            self._unfinished = wait(self._unfinished, _LOOK_SECONDS, FIRST_COMPLETED).not_done

    def add(self, task: Callable[[], None]) -> None:
        self._unfinished.add(self._threads.submit(self._do, task))


@contextlib.contextmanager
def side_by_side(most: int) -> Iterator[Team]:
    """The block ends when all its tasks have. It raises the first failure, be that theirs or its own."""
    with ThreadPoolExecutor(most) as threads:
        team = Team(threads, most)
        try:
            yield team
            team.wait_for_room(alone=lambda: True)
        except BaseException as error:  # noqa: BLE001 - it is raised below, once the tasks have stopped
            team.failures.append(error)
    if team.failures:
        raise team.failures[0]
