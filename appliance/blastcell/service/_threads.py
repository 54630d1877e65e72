"""Running a role that is one thread for each of its tasks."""

import threading
import time
from collections.abc import Callable, Iterable


def run_until_one_fails(tasks: Iterable[Callable[[], None]]) -> None:
    """Each task runs for ever, so one that ends has failed. The supervisor then starts the role again."""
    threads = [threading.Thread(target=task, daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    while all(thread.is_alive() for thread in threads):
        time.sleep(1)
