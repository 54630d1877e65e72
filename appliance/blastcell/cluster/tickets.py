"""Handing jobs out through RQ. Each worker has a queue of its own, and a job there is only a ticket for a link."""

import contextlib
import logging
import secrets
import threading
from collections.abc import Callable, Iterator

import redis
from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty

from blastcell.cluster.invitation import ANSWER_SECONDS
from blastcell.cluster.link import through_the_broker
from blastcell.cluster.messages import key, own_name

_WANTED_SECONDS = 20
_NO_TIMEOUT = -1  # The main host keeps the deadline.
_REST_SECONDS = 1
_OUT_OF_REACH = (redis.ConnectionError, redis.TimeoutError)


def _queue(broker: Redis, worker: str, job_class: type[Job] = Job) -> Queue:
    return Queue(own_name(worker, "jobs"), broker, job_class=job_class, serializer=JSONSerializer)


@contextlib.contextmanager
def issued(broker: Redis, worker: str) -> Iterator[str]:
    """Put a ticket in a worker's queue. It stays valid until the block ends, as long as it is renewed."""
    ticket = own_name(worker, secrets.token_hex(12))
    try:
        with through_the_broker():
            broker.set(key(ticket, "wanted"), 1, ex=_WANTED_SECONDS)
            _queue(broker, worker).enqueue(
                "blastcell.run",
                job_id=ticket,
                job_timeout=_NO_TIMEOUT,
                ttl=_WANTED_SECONDS,
                result_ttl=0,
                failure_ttl=60,
            )
        yield ticket
    finally:
        with contextlib.suppress(RedisError):
            broker.delete(key(ticket, "wanted"))


def renew(broker: Redis, ticket: str) -> bool:
    """Extend a ticket's life. Return False if the broker has lost it."""
    with through_the_broker():
        return bool(broker.expire(key(ticket, "wanted"), _WANTED_SECONDS))


def is_wanted(broker: Redis, ticket: str) -> bool:
    """Tell whether the main host still wants the job. It does not if it has withdrawn the ticket or died."""
    with through_the_broker():
        return bool(broker.exists(key(ticket, "wanted")))


class _InAThread(SimpleWorker):
    """An RQ worker that runs in a thread of the process which owns the slots, and so must not use signals."""

    death_penalty_class = TimerDeathPenalty
    max_connection_wait_time = 2.0

    @property
    def dequeue_timeout(self) -> int:
        return ANSWER_SECONDS // 2

    def _install_signal_handlers(self) -> None:
        pass

    def subscribe(self) -> None:
        """Ignore RQ's commands. A job is stopped by withdrawing its ticket."""

    def run_maintenance_tasks(self) -> None:
        """Clean up the registries but not RQ's groups, whose keys all workers would share."""
        self.clean_registries()  # type: ignore[no-untyped-call]


def _is_news(record: logging.LogRecord) -> bool:
    """Keep only RQ's unexpected errors in the log. The worker reports an unreachable broker itself."""
    error = record.exc_info[1] if record.exc_info else None
    return error is not None and not isinstance(error, _OUT_OF_REACH)


def take_tickets(broker: Redis, worker: str, work: Callable[[str], None], stopping: threading.Event) -> None:
    """Work on tickets one at a time until `stopping` is set. A function that a job names is never called."""

    class Ticket(Job):
        def perform(self) -> None:
            work(self.id)

    for logger in ("rq.worker", "rq.job"):
        logging.getLogger(logger).addFilter(_is_news)
    while not stopping.is_set():
        with contextlib.suppress(*_OUT_OF_REACH):
            taker = _InAThread(
                [_queue(broker, worker, Ticket)],
                name=own_name(worker, secrets.token_hex(8)),
                connection=broker,
                job_class=Ticket,
                serializer=JSONSerializer,
            )
            taker.redis_workers_keys = f"rq:workers:{own_name(worker, 'all')}"
            taker.work()
        stopping.wait(_REST_SECONDS)
