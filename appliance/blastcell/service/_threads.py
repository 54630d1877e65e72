"""Running tasks in a thread each."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

_LOOK_SECONDS = 0.25


def run_until_one_fails(tasks: Iterable[Callable[[], None]]) -> None:
    """Run endless tasks in threads, and return as soon as one ends. The supervisor then restarts the role."""
    threads = [threading.Thread(target=task, daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    while all(thread.is_alive() for thread in threads):
        time.sleep(1)


class TaskGroup:
    """A group of tasks that fails if any of them does. Each task must end soon after `has_failed` turns true."""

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
        except Exception as error:  # noqa: BLE001 - task_group raises it
            self.failures.append(error)

    def wait_for_room(self, alone: Callable[[], bool]) -> None:
        """Wait for a free thread. While `alone` returns True, wait until no other task runs."""
        self._unfinished = {one for one in self._unfinished if not one.done()}
        while self._unfinished and (len(self._unfinished) >= self._most or alone()):
            self._unfinished = wait(self._unfinished, _LOOK_SECONDS, FIRST_COMPLETED).not_done

    def add(self, task: Callable[[], None]) -> None:
        self._unfinished.add(self._threads.submit(self._do, task))


@contextlib.contextmanager
def task_group(most: int) -> Iterator[TaskGroup]:
    """Run a group of tasks, wait for all of them at the end of the block, and raise the first failure."""
    with ThreadPoolExecutor(most) as threads:
        tasks = TaskGroup(threads, most)
        try:
            yield tasks
            tasks.wait_for_room(alone=lambda: True)
        except BaseException as error:  # noqa: BLE001 - it is raised below, once the tasks have stopped
            tasks.failures.append(error)
    if tasks.failures:
        raise tasks.failures[0]
